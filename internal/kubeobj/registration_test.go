package kubeobj

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/config"
	"slipway/internal/plan"
)

func batchNode() Registration {
	return Registration{
		Name: "work-1", PodRange: "10.244.1.0/24", Labels: map[string]string{"tier": "batch"},
		Taints: []config.Taint{{Key: "dedicated", Value: "batch", Effect: "NoSchedule"}},
	}
}

func changedLines(changes []plan.Change) string {
	var lines []string
	for _, change := range changes {
		for line := range strings.SplitSeq(change.Diff, "\n") {
			if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-") {
				lines = append(lines, line)
			}
		}
	}
	return strings.Join(lines, "; ")
}

func TestMissingNodeIsCreated(t *testing.T) {
	changes := batchNode().Changes(nil)
	assert.Equal(t, changedLines(changes), "+label tier=batch; +pods 10.244.1.0/24; +taint dedicated=batch:NoSchedule")
	assert.Equal(t, changes[0].Action, plan.Create)
}

func TestRegistrationChangesOnlyItsOwn(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*Registration, *Node)
		want string
	}{
		"nothing":               {func(*Registration, *Node) {}, ""},
		"label edited by hand":  {func(_ *Registration, n *Node) { n.Labels["tier"] = "web" }, "-label tier=web; +label tier=batch"},
		"label removed by hand": {func(_ *Registration, n *Node) { delete(n.Labels, "tier") }, "+label tier=batch"},
		"taint removed by hand": {func(_ *Registration, n *Node) { n.Spec.Taints = n.Spec.Taints[:1] }, "+taint dedicated=batch:NoSchedule"},
		"label leaves the file": {func(r *Registration, _ *Node) { r.Labels = nil }, "-label tier=batch"},
		"taint leaves the file": {func(r *Registration, _ *Node) { r.Taints = nil }, "-taint dedicated=batch:NoSchedule"},
		"made by its kubelet": {func(_ *Registration, n *Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: UnregisteredTaint, Effect: corev1.TaintEffectNoSchedule})
		}, "-taint slipway/unregistered:NoSchedule"},
		"range cannot change": {func(r *Registration, _ *Node) { r.PodRange = "10.244.2.0/24" }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			theirs := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoExecute}
			r, live := batchNode(), &Node{}
			live.Labels, live.Spec.Taints = map[string]string{"theirs": "kept"}, []corev1.Taint{theirs}
			live = r.Onto(live)
			test.edit(&r, live)
			assert.Equal(t, changedLines(r.Changes(live)), test.want)

			after := r.Onto(live)
			assert.Equal(t, len(r.Changes(after)), 0)
			assert.Equal(t, after.Labels["theirs"], "kept")
			assert.Equal(t, after.Labels["tier"], r.Labels["tier"])
			assert.Equal(t, after.Spec.Taints[0], theirs)
			assert.Equal(t, len(after.Spec.Taints), 1+len(r.Taints))
		})
	}
}
