package planner

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
	"slipway/test/sim"
)

func TestAReadyNodeWithoutSSHIsDrainedAfterTheRollingUpdate(t *testing.T) {
	file := sim.HighlyAvailable(sim.Cloud, sim.Plain)
	file.Pool("work").Count = 3
	w := sim.New(t, file.String())
	w.Apply()
	w.Machine("work-3").BreakSSH()
	file.Pool("work").Count = 2
	file.Version = "1.36"
	w.SetFile(file.String())
	w.Apply().AssertOrder("node/work-2/uncordon", "node/work-3/drain")
}

func TestAnRKE2ServerThatWouldJoinAgainIsNotRemoved(t *testing.T) {
	file := sim.HighlyAvailable(sim.Hosts, sim.RKE2)
	w := sim.New(t, file.String())
	w.Apply()
	w.Machine("cp-3").BreakSSH()
	file.Pool("cp").Count = 2
	w.SetFile(file.String())
	_, err := w.TryPlan()
	assert.ErrorContains(t, err, "would join etcd again")
	assert.ErrorContains(t, err, "power the machine off")
	assert.Equal(t, fail.KindOf(err), fail.Refused)

	w.Machine("cp-3").Stop()
	w.Apply()
	assert.DeepEqual(t, w.EtcdVoters(), []string{"cp-1", "cp-2"})
}

func TestOneOfTwoRKE2ServersIsNotToBePoweredOff(t *testing.T) {
	file := sim.Small(sim.Hosts, sim.RKE2)
	file.Pool("cp").Count = 2
	w := sim.New(t, file.String())
	w.Apply()
	w.Machine("cp-2").BreakSSH()
	file.Pool("cp").Count = 1
	w.SetFile(file.String())
	_, err := w.TryPlan()
	assert.ErrorContains(t, err, "leave the machine on, since etcd has no quorum without it")
}
