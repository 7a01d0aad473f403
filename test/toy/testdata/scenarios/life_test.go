// Package scenarios runs only with the overlay that package toy makes.
package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/pki"
	"slipway/test/sim"
)

const toyDistribution = "acme"

// TestWholeLife runs the toys together, and each with what slipway has already. The simulator checks its invariants throughout.
func TestWholeLife(t *testing.T) {
	for _, file := range []*sim.File{
		sim.Small(sim.ToyCloud, toyDistribution),
		sim.Small(sim.ToyCloud, sim.RKE2),
		sim.Small(sim.Hosts, toyDistribution),
	} {
		t.Run(string(file.Provider)+"/"+file.Distribution, func(t *testing.T) {
			t.Parallel()
			live(t, file)
		})
	}
}

func live(t *testing.T, file *sim.File) {
	file.Pool("work").JoinsItself = true
	w := sim.New(t, file.String())
	// do kills the command once, and then runs it to its end.
	do := func(command sim.Command) {
		t.Helper()
		w.SetFile(file.String())
		assert.Assert(t, w.Try(command.KilledAfter(8)).Killed, "%s", command)
		w.Do(command)
		w.Wait(time.Minute)
		w.AssertSettled()
		assert.DeepEqual(t, w.Status().Problems, []string{})
	}
	do(sim.Apply())

	file.Pool("cp").Count = 3
	file.Pool("work").Count = 2
	do(sim.Apply())
	assert.DeepEqual(t, w.EtcdVoters(), []string{"cp-1", "cp-2", "cp-3"})

	file.Version = "1.36"
	do(sim.Apply())
	assert.Assert(t, strings.HasPrefix(w.Machine("work-2").Version("kubelet"), "1.36."))

	do(sim.Replace("cp-1"))
	do(sim.Renew())
	do(sim.Rotate(pki.Encryption))
	do(sim.Restore(w.Backup()))

	file.Pool("work").Count = 1
	do(sim.Apply())
	assert.Assert(t, w.Node("work-2") == nil)

	w.Do(sim.Destroy())
	if file.Provider == sim.ToyCloud {
		assert.Assert(t, len(w.Machines()) == 0, "%v are left", w.Machines())
	}
}

func TestTheToyDistributionsOwnServiceIsOrdered(t *testing.T) {
	w := sim.New(t, sim.Small(sim.Hosts, toyDistribution).String())
	p := w.Apply()
	p.AssertOrder("node/cp-1/kube-apiserver", "node/work-1/acme-agent", "cluster/ready")
	p.AssertOrder("node/work-1/kubelet", "node/work-1/acme-agent")
	assert.Assert(t, strings.HasPrefix(w.Machine("work-1").File("/etc/acme/version"), "1.35."))
}

func TestNothingFallsThroughToAnotherCloud(t *testing.T) {
	file := sim.Small(sim.ToyCloud, sim.Plain)
	file.Extra = "addons: [{name: ccm, preset: ccm}, {name: csi, preset: csi}]\n"
	w := sim.New(t, file.String())
	p := w.Apply()
	assert.Assert(t, strings.Contains(p.Step("addon/ccm").Summary, "acme-controller"), p.Step("addon/ccm").Summary)
	assert.Assert(t, strings.Contains(p.Step("addon/csi").Summary, "acme-storage"), p.Step("addon/csi").Summary)
	assert.Equal(t, p.Price.Currency, "XTS")
	assert.Assert(t, strings.HasPrefix(w.Node("work-1").Spec.ProviderID, "acme://north/"))
	assert.Assert(t, slices.Equal(w.Machines(), []string{"cp-1", "work-1"}))
}
