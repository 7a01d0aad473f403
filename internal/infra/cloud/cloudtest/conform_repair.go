package cloudtest

import (
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func repairScenarios() []scenario {
	return []scenario{
		{"a changed rule is repaired in place", changedRule},
		{"a port opened in the console is closed", openedPort},
		{"a label that is new or was removed is set in place", changedLabel},
		{"a deleted load balancer is made again", deletedBalancer},
		{"a changed type or image is reported for replacement", changedShape},
		{"a server whose first boot failed is made anew", failedBoot},
	}
}

// applyInPlace demands a plan that shows those words and only updates, and that the same things exist afterwards.
func (w *World) applyInPlace(words string) {
	w.T.Helper()
	inventory, machines := w.Site.Inventory(), w.Site.Machines()
	w.Unchanging(func() { w.Plan() })
	applied := w.Apply()
	assert.Check(w.T, cmp.Contains(applied.Text(), words))
	for _, step := range applied.Steps {
		for _, change := range step.Changes {
			assert.Check(w.T, change.Action == plan.Update, "%s would %s %s", step.ID, change.Action, change.Subject)
		}
	}
	w.AssertInventory(inventory)
	assert.DeepEqual(w.T, w.Site.Machines(), machines)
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

func deletedBalancer(w *World) {
	w.Pools[0].Count = 3
	w.Apply()
	inventory, machines := w.Site.Inventory(), w.Site.Machines()
	w.Fake.DeleteBalancer(w.Names("load balancer")[0])
	assert.Check(w.T, cmp.Contains(w.Apply().Text(), "warning: the load balancer was deleted"))
	w.AssertInventory(inventory)
	assert.DeepEqual(w.T, w.Site.Machines(), machines)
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
	w.Pools[0].Count, w.site.badBoot = 3, "prod-cp-2"
	_, err := w.TryApply()
	assert.ErrorIs(w.T, err, cloud.ErrFirstBoot)
	broken := w.Guest("cp-2").ID
	w.site.badBoot = ""
	w.Apply()
	assert.Check(w.T, w.Guest("cp-2").ID != broken)
	assert.Check(w.T, cmp.Len(w.Fake.Guests(), 4))
}
