package planner

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/test/sim"
)

// withPrivateWorkers has cp-1 and work-1, and inner-1 and inner-2 behind the bastion.
func withPrivateWorkers() *sim.File {
	f := sim.Small(sim.Cloud, sim.Plain)
	f.Pools = append(f.Pools, sim.Pool{Name: "inner", Roles: []config.Role{config.Worker}, Count: 2, Private: true})
	return f
}

const newAllowedRange = "location: fsn1, allow: {ssh: [203.0.113.0/24]}"

func TestANodeBehindASilentBastionIsNotTakenForDead(t *testing.T) {
	f := withPrivateWorkers()
	w := created(t, f)
	w.Machine(infra.Bastion).BreakSSH()
	assertRefused(t, w, sim.Replace("inner-1"), "the bastion does not answer")

	f.Pool("inner").Count = 1
	w.SetFile(f.String())
	assertRefused(t, w, sim.Apply(), "whether inner-2 is alive", "the bastion does not answer")
}

func TestApplyRepairsTheWayToNodesThatItCannotReach(t *testing.T) {
	for name, test := range map[string]struct {
		mishap func(*sim.World)
		step   string
	}{
		"this computer's address changed": {func(w *sim.World) {
			w.Edit("location: fsn1", newAllowedRange)
			w.Machine(infra.Bastion).BreakSSH()
		}, "infra/firewall/bastion"},
		"the bastion was deleted": {func(w *sim.World) { w.Machine(infra.Bastion).Delete() }, "machine/bastion"},
		"the bastion was stopped": {func(w *sim.World) { w.Machine(infra.Bastion).Stop() }, "machine/bastion"},
	} {
		t.Run(name, func(t *testing.T) {
			f := withPrivateWorkers()
			w := created(t, f)
			machines := w.Machines()
			// Neither a node that is to come nor one that is to go may be touched unseen.
			f.Pool("work").Count = 2
			f.Pool("inner").Count = 1
			w.SetFile(f.String())
			test.mishap(w)

			// No simulated firewall blocks anything, so sshd stands in for that.
			result := w.Try(w.During(sim.Apply(), "cluster/reopened", func() { w.Machine(infra.Bastion).MendSSH() }))
			assert.ErrorContains(t, result.Err, "there are changes that this plan could not show")
			p := result.Plans[0]
			p.AssertOrder(test.step, "cluster/reopened")
			assert.Check(t, cmp.Contains(warningsOf(p), "inner-1"))
			assert.Check(t, cmp.Len(p.Removes, 0))
			assert.DeepEqual(t, w.Machines(), machines)

			rest := w.Apply()
			assert.Check(t, !rest.Has(test.step))
			assert.DeepEqual(t, rest.Removes, []string{"inner-2"})
			w.AssertSettled()
		})
	}
}

func TestARepairOfAccessIsEnoughIfNothingElseIsDue(t *testing.T) {
	w := created(t, withPrivateWorkers())
	w.Machine(infra.Bastion).Delete()
	w.Apply().AssertOrder("machine/bastion", "cluster/reopened")
	w.AssertSettled()
}

func TestWithNothingLeftToRepairTheNodesAreAtFault(t *testing.T) {
	w := created(t, withPrivateWorkers())
	w.Edit("location: fsn1", newAllowedRange)
	w.Machine("work-1").BreakSSH()
	assert.ErrorContains(t, w.Try(sim.Apply()).Err, "the cloud's part is repaired, but planning the rest failed")
	assertRefused(t, w, sim.Apply(), "preflight failed", "work-1")
}
