package planner

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

// These cover the step with which apply replaces a machine that differs from the file.

func replaceStep(name string) string { return "replace:node/" + name + "/replace" }

// withNewType makes the cluster, and then gives a pool another type in the file.
func withNewType(t *testing.T, f *sim.File, pool string) *sim.World {
	t.Helper()
	w := created(t, f)
	f.Pool(pool).Type = "cx33"
	w.SetFile(f.String())
	return w
}

func TestReplacementsComeLastAndOneAtATime(t *testing.T) {
	f := sim.Small(sim.Cloud, sim.Plain)
	f.Pool("work").Count = 3
	f.Pools = append(f.Pools, sim.Pool{Name: "kept", Roles: []config.Role{config.Worker}, Count: 1})
	w := created(t, f)
	killIn(t, w, sim.Replace("work-3"), "machine/work-3/remove")
	stop(w, "work-2")
	f.Pool("work").Type = "cx33"
	w.SetFile(f.String())

	p := w.Apply()
	p.AssertOrder("node/work-2/forget", reconcile.ReadyStep)
	p.AssertOrder("node/work-3/forget", reconcile.ReadyStep, replaceStep("work-2"), replaceStep("work-3"), replaceStep("work-1"))
	assert.Check(t, !p.Has(replaceStep("kept-1")))
	assert.DeepEqual(t, p.Removes, []string{"work-2", "work-3", "work-1"})
	w.AssertSettled()

	f.Pool("cp").Type = "cx33"
	w.SetFile(f.String())
	assertRefused(t, w, sim.Apply(), "cp-1 would have to be replaced (type from cx23 to cx33), and it is the only etcd node")
}

func TestReplacingEveryStoppedControlPlaneIsRefused(t *testing.T) {
	f := sim.SeparateEtcd(sim.Cloud, sim.Plain)
	w := withNewType(t, f, "cp")
	stop(w, w.Machines()...)
	assertRefused(t, w, sim.Apply(), "no control plane is in service, and each would have to be replaced: cp-1 (type from")

	// This is the refusal's advice.
	f.Pool("cp").Type = ""
	w.SetFile(f.String())
	assert.Check(t, cmp.Len(w.Apply().Removes, 0))
}

func TestAMachineIsNotReplacedByOneThatCannotGetItsPrograms(t *testing.T) {
	f := sim.Small(sim.Cloud, sim.Plain)
	w := created(t, f)
	f.Pool("work").Type = "cax11"
	w.SetFile(f.String())
	assertRefused(t, w, withoutARM(sim.Apply()), "the mirror lacks")

	stop(w, "cp-1", "work-1")
	assertRefused(t, w, withoutARM(sim.Apply()), "the mirror lacks")
}

// restartsShownBy lists the subjects of the step's restarts.
func restartsShownBy(step plan.Step) (subjects []string) {
	for _, change := range step.Changes {
		if change.Action == plan.Restart {
			subjects = append(subjects, change.Subject)
		}
	}
	return subjects
}

func TestAReplacementShowsTheRestartsOfTheOtherAPIServers(t *testing.T) {
	for _, distribution := range distributions {
		t.Run(distribution, func(t *testing.T) {
			t.Parallel()
			f := sim.HighlyAvailable(sim.Cloud, distribution)
			w := withNewType(t, f, "cp")
			// The simulator fails a run that changes a service which the step has not shown.
			p := w.Apply()
			for _, replaced := range nodesWith(f, config.ControlPlane) {
				shown := restartsShownBy(p.Step(replaceStep(replaced.name)))
				for _, other := range nodesWith(f, config.ControlPlane) {
					restarts := slices.Contains(shown, other.service(distro.APIServer)+" on "+other.name)
					assert.Check(t, restarts == (other.name != replaced.name), "%s: %v", replaced.name, shown)
					assert.Check(t, !slices.Contains(shown, "etcd on "+other.name))
				}
			}
			w.AssertSettled()
		})
	}
}

func TestAWorkersReplacementRestartsNoAPIServer(t *testing.T) {
	for _, distribution := range distributions {
		f := sim.Small(sim.Cloud, distribution)
		shown := restartsShownBy(withNewType(t, f, "work").Plan().Step(replaceStep("work-1")))
		assert.Check(t, !slices.Contains(shown, nodesOf(f)[0].service(distro.APIServer)+" on cp-1"), distribution)
	}
}

func TestAReplacementStopsBeforeWorkThatThePlanDidNotShow(t *testing.T) {
	f := sim.HighlyAvailable(sim.Cloud, sim.Plain)
	w := withNewType(t, f, "work")
	const path, edit = "/var/lib/kubelet/config.yaml", "# edited by hand\n"
	second := w.Machine("work-2").ID()

	result := w.Try(w.During(sim.Apply(), replaceStep("work-1"), func() { w.Machine("cp-2").AppendToFile(path, edit) }))
	assert.ErrorContains(t, result.Err, "now needs steps that it did not show: node/cp-2/kubelet\n")
	assert.ErrorContains(t, result.Err, "run slipway apply again")
	assert.Check(t, strings.HasSuffix(w.Machine("cp-2").File(path), edit), "the edit was undone unseen")
	assert.Equal(t, w.Machine("work-2").ID(), second, "the run went on to the next machine")

	assert.Check(t, w.Apply().Has("node/cp-2/kubelet"))
	assert.Check(t, !strings.HasSuffix(w.Machine("cp-2").File(path), edit))
	w.AssertSettled()
}

func TestAReplacementAdoptsNoWorkerThatJoinsMeanwhile(t *testing.T) {
	f := sim.HighlyAvailable(sim.Cloud, sim.Plain)
	f.Pools = append(f.Pools, sim.Pool{Name: "extra", Roles: []config.Role{config.Worker}})
	w := withNewType(t, f, "work")
	userData := userDataFor(w, "extra")

	w.Do(w.During(sim.Apply(), replaceStep("work-1"), func() { w.BootWorker("newcomer", "10.0.200.9", userData) }))
	assert.Equal(t, w.Node("newcomer").Annotations[distro.PoolAnnotation], "extra")
	assert.Check(t, !w.SavedState().HasNode("newcomer"))

	assert.Check(t, w.Apply().Has("node/newcomer/admit"))
	assert.Check(t, w.SavedState().Nodes["newcomer"].IsSelfJoined())
}

func TestTheBastionGoesWithTheLastPrivateMachine(t *testing.T) {
	f := sim.HighlyAvailable(sim.Cloud, sim.Plain)
	f.Pool("work").Private = true
	w := created(t, f)
	f.Pool("work").Private = false
	w.SetFile(f.String())
	w.Apply()
	assert.Equal(t, w.SavedState().Infra.Bastion.ID, "")
	w.AssertSettled()
}
