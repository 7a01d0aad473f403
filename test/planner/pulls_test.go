package planner

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

func TestAnUpgradePullsItsImagesBeforeItChangesAnything(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Kubeadm)
	f.Version = "1.36.8"
	w := created(t, f)
	before := w.SavedState()
	f.Version = "1.37.3"
	w.SetFile(f.String())

	upgrade := w.Plan()
	for _, node := range []string{"cp-1", "cp-2", "cp-3"} {
		upgrade.AssertOrder("node/"+node+"/pull", reconcile.StateStep, "node/cp-1/kube-apiserver")
	}
	assert.Check(t, slices.ContainsFunc(upgrade.Step("node/cp-2/pull").Changes, func(change plan.Change) bool {
		return change.Subject == "image registry.k8s.io/kube-apiserver:v1.37.3"
	}))

	w.SetRegistryDown(true)
	assert.ErrorContains(t, w.Try(sim.Apply()).Err, "pull registry.k8s.io/")
	assert.Check(t, cmp.DeepEqual(w.SavedState().Versions, before.Versions))
	assert.Check(t, !w.SavedState().Upgrading())
	assert.Check(t, cmp.Len(w.Status().Problems, 0))

	w.SetRegistryDown(false)
	w.Apply()
	w.AssertSettled()
}

func TestAChangeOfFlagsNeedsNoRegistry(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.Kubeadm))
	w.SetRegistryDown(true)
	w.Edit("distribution: kubeadm", "distribution: kubeadm\n  featureGates: {MutatingAdmissionPolicy: true}")
	steps := strings.Join(plan.IDs(w.Apply().Steps), " ")
	assert.Check(t, cmp.Contains(steps, "node/cp-1/kube-apiserver"))
	assert.Check(t, !strings.Contains(steps, "/pull"), steps)
}
