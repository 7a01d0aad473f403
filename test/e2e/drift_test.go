//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/plan"
	"slipway/test/harness"
)

// summarise lists a plan's changes, sorted, without the wait for health that ends every plan.
func summarise(p plan.Document) (lines []string) {
	for _, step := range p.Steps {
		if step.ID == "cluster/ready" || strings.HasPrefix(step.ID, "cluster/copy") {
			continue
		}
		if len(step.Changes) == 0 {
			lines = append(lines, step.ID)
		}
		for _, change := range step.Changes {
			lines = append(lines, fmt.Sprintf("%s: %s %s", step.ID, change.Action, change.Subject))
		}
	}
	slices.Sort(lines)
	return lines
}

func (c *ha) drift(t *testing.T) {
	type command func(*testing.T) string
	on := func(node, line string) command {
		return func(t *testing.T) string { return c.SSH(t, node, line).OK(t) }
	}
	kubectl := func(args ...string) command {
		return func(t *testing.T) string { return c.kubectl.Run(t, append(args, "-n", "kube-system")...).OK(t) }
	}
	for _, test := range []struct {
		name         string
		damage, look command
		changes      []string
		shown        string
	}{{
		name:   "edited file",
		damage: on("work-1", "sed -i 's/^maxPods: 73/maxPods: 9/' /var/lib/kubelet/config.yaml"),
		look:   on("work-1", "cat /var/lib/kubelet/config.yaml"),
		changes: []string{
			"node/work-1/kubelet: restart kubelet.service", "node/work-1/kubelet: update /var/lib/kubelet/config.yaml",
		},
		shown: `(?m)^\s*-maxPods: 9\n\s*\+maxPods: 73$`,
	}, {
		name:   "changed mode",
		damage: on("work-2", "chmod 644 "+pkiDir+"kube-proxy.key"),
		look:   on("work-2", "stat -c %a "+pkiDir+"kube-proxy.key"),
		changes: []string{
			"node/work-2/kube-proxy: restart kube-proxy.service", "node/work-2/kube-proxy: update " + pkiDir + "kube-proxy.key",
		},
		shown: "mode 0644, should be 0600",
	}, {
		name:    "stopped unit",
		damage:  on("cp-3", "systemctl stop kube-scheduler"),
		look:    on("cp-3", "systemctl show --property ActiveState kube-scheduler"),
		changes: []string{"node/cp-3/kube-scheduler: start kube-scheduler.service"},
		shown:   "not running",
	}, {
		// The size and the time stay as they were, so only the content can give it away.
		name: "tampered binary",
		damage: on("work-1", "cd /usr/local/bin && cp -p kube-proxy new && printf tampered | dd of=new bs=1 seek=9999 conv=notrunc"+
			" && touch -r kube-proxy new && mv new kube-proxy"),
		look: on("work-1", "sha256sum /usr/local/bin/kube-proxy"),
		changes: []string{
			"node/work-1/kube-proxy/send: create staged kube-proxy",
			"node/work-1/kube-proxy: restart kube-proxy.service", "node/work-1/kube-proxy: update /usr/local/bin/kube-proxy",
		},
		shown: "/usr/local/bin/kube-proxy",
	}, {
		name:    "edited object",
		damage:  kubectl("scale", "deployment/coredns", "--replicas", "3"),
		look:    kubectl("get", "deployment/coredns", "-o", "jsonpath={.spec}"),
		changes: []string{"addon/coredns: update Deployment kube-system/coredns"},
		shown:   `(?m)^\s*-\s+replicas: 3\n\s*\+\s+replicas: 2$`,
	}} {
		t.Run(test.name, func(t *testing.T) {
			sound := test.look(t)
			test.damage(t)
			assert.Check(t, cmp.DeepEqual(summarise(c.Pending(t)), test.changes))
			assert.Check(t, cmp.Regexp(test.shown, c.Slipway(t, "plan").OK(t)))
			assert.Check(t, test.look(t) != sound, "the damage is gone before apply")
			c.Apply(t)
			assert.Equal(t, test.look(t), sound)
		})
	}
}

func (c *ha) savedPlans(t *testing.T) {
	const path = "/etc/crictl.yaml"
	content := func() string { return c.SSH(t, "work-1", "cat", path).OK(t) }
	sound := content()
	c.SSH(t, "work-1", "echo '# one' >>"+path).OK(t)
	c.Slipway(t, "plan", "--out", "saved.json").OK(t)

	c.SSH(t, "work-1", "echo '# two' >>"+path).OK(t)
	c.Slipway(t, "apply", "--plan", "saved.json").Expect(t, exitRefused, "out of date", "steps changed: node/work-1/tools")

	c.Slipway(t, "plan", "--out", "saved.json").OK(t)
	c.Edit(t, harness.File, "tier: batch", "tier: web")
	c.Slipway(t, "apply", "--plan", "saved.json").Expect(t, exitRefused, "out of date", "steps added: node/work-1/register")
	c.Edit(t, harness.File, "tier: web", "tier: batch")
	assert.Equal(t, content(), sound+"\n# one\n# two")

	c.Slipway(t, "apply", "--plan", "saved.json").OK(t)
	assert.Equal(t, content(), sound)
	c.Slipway(t, "apply", "--plan", "saved.json").Expect(t, exitRefused, "out of date")
	c.ExpectSettled(t)
}
