package commands

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/kubeobj"
	"slipway/internal/report"
	"slipway/test/sim"
)

// expectCauses fails unless the status has exactly one problem for each pattern, in order.
func expectCauses(t *testing.T, status *report.Status, patterns ...string) {
	t.Helper()
	assert.Assert(t, cmp.Len(status.Problems, len(patterns)), strings.Join(status.Problems, "\n"))
	for i, pattern := range patterns {
		assert.Check(t, cmp.Regexp("(?s)^"+pattern, status.Problems[i]))
	}
}

func nodeIn(t *testing.T, status *report.Status, name string) report.NodeStatus {
	t.Helper()
	i := slices.IndexFunc(status.Nodes, func(n report.NodeStatus) bool { return n.Name == name })
	assert.Assert(t, i >= 0, "the status has no node %s", name)
	return status.Nodes[i]
}

func TestStatusGivesTheCauseAndNotItsConsequences(t *testing.T) {
	const apply = ".*next: run `slipway apply`"
	for name, test := range map[string]struct {
		file   func(sim.Provider, string) *sim.File
		damage func(*sim.World)
		want   []string
	}{
		"the only etcd stops": {sim.Small, func(w *sim.World) { w.Machine("cp-1").StopService("etcd") }, []string{"cp-1: .*etcd" + apply}},
		"etcd loses its quorum": {sim.HighlyAvailable, func(w *sim.World) {
			w.Machine("cp-1").StopService("etcd")
			w.Machine("cp-3").Stop()
		}, []string{"cp-1: .*etcd" + apply, "cp-3: the machine is stopped" + apply}},
		"the runtime stops, and the kubelet with it": {sim.Small, func(w *sim.World) {
			w.Machine("work-1").StopService("containerd")
			w.Machine("work-1").Crash("kubelet")
		}, []string{"work-1: containerd.service is inactive" + apply}},
		"an edit ends the kubelet": {sim.Small, func(w *sim.World) {
			w.Machine("work-1").AppendToFile("/var/lib/kubelet/config.yaml", "}")
			w.Machine("work-1").Crash("kubelet")
		}, []string{"work-1: kubelet.service does not stay up.*config.yaml is not what apply writes\nlog: it has crashed" + apply}},
		"a run leaves its cordon": {sim.Small, func(w *sim.World) { w.Cordon("work-1") }, []string{"work-1: a run of slipway has cordoned" + apply}},
		"the scheduler crashes": {sim.Small, func(w *sim.World) { w.Machine("cp-1").Crash("kube-scheduler") },
			[]string{"cp-1: kube-scheduler.* does not stay up.*\nlog: it has crashed\n"}},
	} {
		for _, distribution := range []string{sim.Plain, sim.Kubeadm} {
			t.Run(name+"/"+distribution, func(t *testing.T) {
				t.Parallel()
				w := created(t, test.file(sim.Local, distribution))
				test.damage(w)
				w.Wait(2 * time.Minute)
				expectCauses(t, w.Status(), test.want...)

				w.Apply()
				w.Wait(20 * time.Second)
				expectCauses(t, w.Status())
			})
		}
	}
}

func TestStatusBlamesAFullDiskForWhatCrashesOnIt(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	w.Machine("cp-1").FillDisk()
	w.Machine("cp-1").Crash("etcd")
	w.Wait(time.Minute)
	expectCauses(t, w.Status(), "cp-1: the disk at / is full")
}

func TestNodesAreUnknownWhileTheAPIIsDown(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	w.Machine("cp-1").StopService("kube-apiserver")

	status := w.Status()
	expectCauses(t, status, "cp-1: kube-apiserver.service is inactive")
	expectText(t, "the API does not answer", status.Warnings...)
	assert.Equal(t, nodeIn(t, status, "work-1").Readiness, report.Unknown)
}

func TestACordonIsAProblemOnceNoWorkerTakesPods(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	f.Pool("work").Count = 2
	w := created(t, f)
	w.CordonByHand("work-1")
	status := w.Status()
	expectCauses(t, status)
	expectText(t, "kubectl uncordon work-1", status.Warnings...)
	assert.Check(t, nodeIn(t, status, "work-1").Cordoned)

	w.CordonByHand("work-2")
	expectCauses(t, w.Status(), "work-1: its Node is cordoned.*`kubectl uncordon work-1`", "work-2: ")
}

func TestARemovedWorkerThatComesBackTakesNoPods(t *testing.T) {
	f := sim.Small(sim.Hosts, sim.Plain)
	f.Pool("work").Count = 2
	w := created(t, f)
	gone := w.Machine("work-2")
	gone.Stop()
	f.Pool("work").Count = 1
	w.SetFile(f.String())
	w.Apply()
	assert.Assert(t, w.Node("work-2") == nil)

	gone.Start()
	w.Wait(time.Minute)
	assert.Check(t, kubeobj.Tainted(w.Node("work-2"), kubeobj.UnregisteredTaint))
	expectCauses(t, w.Status(), "work-2: it was removed from the cluster.*`kubectl delete node work-2`")
}
