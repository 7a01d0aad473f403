package cloudtest

import (
	"fmt"
	"net/http"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/infratest"
	"slipway/internal/plan"
)

func repairScenarios() []scenario {
	return []scenario{
		{"a changed rule is repaired in place", changedRule},
		{"a port opened in the console is closed", openedPort},
		{"a label that is new or was removed is set in place", changedLabel},
		{"a changed key of the user's reaches every server", changedKey},
		{"a pool that is taken back after a failed create leaves nothing", takenBack},
		{"a private pool that leaves while the bastion is gone leaves no bastion", bastionGone},
		{"the bastion stays while a leaving machine still needs it", bastionNeeded},
		{"a deleted load balancer is made again", deletedBalancer},
		{"a changed type or image is reported for replacement", changedShape},
		{"a server whose first boot failed is made anew", failedBoot},
		{"a deleted server gets its address back beside a cluster with a longer name", besideSibling},
	}
}

// applyInPlace demands a plan that shows those words and only updates, and that the same things exist afterwards.
func (w *World) applyInPlace(words string) {
	w.T.Helper()
	inventory, machines := w.Platform.Inventory(), w.Platform.Machines()
	w.Unchanging(func() { w.Plan() })
	applied := w.Apply()
	assert.Check(w.T, cmp.Contains(applied.Text(), words))
	for _, step := range applied.Steps {
		for _, change := range step.Changes {
			assert.Check(w.T, change.Action == plan.Update, "%s would %s %s", step.ID, change.Action, change.Subject)
		}
	}
	w.AssertInventory(inventory)
	assert.DeepEqual(w.T, w.Platform.Machines(), machines)
}

func changedRule(w *World) {
	w.Pools = FullPools()
	w.Apply()
	w.Keys = append(w.Keys, allowance)
	w.applyInPlace("203.0.113.0/24")
	w.assertAllowance()
}

func openedPort(w *World) {
	w.Apply()
	w.Fake.OpenPort("prod-work-1", 10250)
	assert.Assert(w.T, opens(w.Guest("work-1"), 10250))
	w.applyInPlace("10250")
	w.assertOpen("work-1", toAll("22/tcp")...)
}

func changedLabel(w *World) {
	w.Pools = FullPools()
	w.Apply()
	w.Keys = append(w.Keys, w.Subject.Label("owner"))
	for range 2 {
		w.applyInPlace("owner")
		for _, guest := range w.Fake.Guests() {
			assert.Check(w.T, cmp.Contains(guest.Labels, "owner"), guest.Name)
		}
		w.Fake.Untag("owner")
	}
}

func changedKey(w *World) {
	old, next := host.KeyLine(w.Another("old").Login.PublicKey()), host.KeyLine(w.Another("next").Login.PublicKey())
	w.Pools = FullPools()
	for _, key := range []string{old, next} {
		w.Keys = []string{w.Subject.Location, fmt.Sprintf("sshKeys: [{key: %q}]", key)}
		w.Apply()
	}
	for _, guest := range w.Fake.Guests() {
		h := w.platform.hosts[guest.ID]
		assert.DeepEqual(w.T, [][]string{h.allowed, h.revoked}, [][]string{{next}, {old}})
	}
	w.Destroy()
	w.AssertInventory(nil)
}

func takenBack(w *World) {
	w.Apply()
	before, machines := w.Pools, w.Platform.Machines()
	w.Pools = FullPools()
	step := infra.MachineStep(w.Plan().Layout.Nodes[4].Name)
	down := false
	w.Transport.Inject(func(call Call) Fault {
		if down {
			return Fault{Status: http.StatusServiceUnavailable}
		}
		down = createsServer(call) && infratest.StepOf(call.Context) == step
		return Fault{Lost: down}
	})
	_, err := w.TryApply()
	assert.Assert(w.T, down && err != nil, "the create did not fail")
	w.Transport.Inject(nil)
	w.Pools = before
	w.Apply()
	assert.DeepEqual(w.T, w.Platform.Machines(), machines)
	assert.Check(w.T, cmp.Len(w.Fake.Guests(), len(machines)))
	w.Destroy()
	w.AssertInventory(nil)
}

// bastionGone needs a new bastion to reach the machine that leaves, and so takes a second apply to remove that.
func bastionGone(w *World) {
	w.Pools = FullPools()
	w.Apply()
	w.Fake.DeleteServer("prod-bastion")
	w.Pools = w.Pools[:2]
	_, err := w.TryApply()
	assert.NilError(w.T, err)
	w.Apply()
	assert.DeepEqual(w.T, w.Names("server"), []string{"prod-cp-1", "prod-cp-2", "prod-cp-3", "prod-work-1"})
}

// bastionNeeded removes the last machine first, as slipway does if that one is dead.
func bastionNeeded(w *World) {
	w.Pools = append(w.Pools, infratest.Pool{Name: "inner", Roles: "worker", Count: 2, Keys: "private: true"})
	w.Apply()
	last := max(w.Node("inner-1"), w.Node("inner-2"))
	w.Pools = w.Pools[:2]
	w.Remove(last)
	assert.Check(w.T, cmp.Contains(w.Names("server"), "prod-bastion"))
	w.Apply()
	assert.DeepEqual(w.T, w.Names("server"), []string{"prod-cp-1", "prod-work-1"})
}

func deletedBalancer(w *World) {
	w.Pools[0].Count = 3
	w.Apply()
	inventory, machines := w.Platform.Inventory(), w.Platform.Machines()
	w.Fake.DeleteBalancer(w.Names("load balancer")[0])
	assert.Check(w.T, cmp.Contains(w.Apply().Text(), "warning: the load balancer was deleted"))
	w.AssertInventory(inventory)
	assert.DeepEqual(w.T, w.Platform.Machines(), machines)
}

func changedShape(w *World) {
	w.Pools[1].Keys = "type: " + w.Subject.Small
	w.Apply()
	for _, change := range []struct{ keys, why, want string }{
		{"type: " + w.Subject.Large, "type from " + w.Subject.Small + " to " + w.Subject.Large, "debian-13"},
		{"type: " + w.Subject.Large + ", image: ubuntu-24.04", "image from debian-13 to ubuntu-24.04", "ubuntu-24.04"},
	} {
		node := w.Node("work-1")
		w.Pools[1].Keys = change.keys
		w.Unchanging(func() {
			machines := w.Apply().Layout.Machines
			assert.Equal(w.T, machines[node].Outdated, change.why)
			assert.Equal(w.T, machines[w.Node("cp-1")].Outdated, "")
		})
		w.Remove(node)
		w.Apply()
		assert.Equal(w.T, w.Guest("work-1").Type+" "+w.Guest("work-1").Image, w.Subject.Large+" "+change.want)
		assert.Equal(w.T, w.Plan().Layout.Machines[w.Node("work-1")].Outdated, "")
	}
}

func failedBoot(w *World) {
	w.Pools[0].Count, w.platform.badBoot = 3, "prod-cp-2"
	_, err := w.TryApply()
	assert.ErrorIs(w.T, err, cloud.ErrFirstBoot)
	broken := w.Guest("cp-2").ID
	w.platform.badBoot = ""
	w.Apply()
	assert.Check(w.T, w.Guest("cp-2").ID != broken)
	assert.Check(w.T, cmp.Len(w.Fake.Guests(), 4))
}

// besideSibling has the same addresses on another network, as a workspace does.
func besideSibling(w *World) {
	w.Apply()
	w.Another("prod-2").Apply()
	address := w.Guest("work-1").Private
	w.Fake.DeleteServer("prod-work-1")
	w.Apply()
	assert.Equal(w.T, w.Guest("work-1").Private, address)
}
