package infratest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
	"slipway/internal/infra"
)

// Conform runs the cases that hold for every provider that makes machines.
func Conform(t *testing.T, subject Subject) {
	for _, c := range []struct {
		name string
		test func(*Cluster)
	}{
		{"create, plan nothing more, destroy", createAndDestroy},
		{"a plan changes nothing and hides the UID", planOnly},
		{"scale up and down", scale},
		{"a stopped machine is started", stopped},
		{"a deleted machine is noticed and made again", deleted},
		{"a replaced machine is a new one", replaced},
		{"a skipped machine gets no step", skipped},
		{"a later observation does not affect an earlier one", observedTwice},
		{"destroy spares prod-2 and a foreign server", neighbours},
		{"a foreign server with a machine's name is refused", takenName},
		{"lost state is a refusal that names recover", stateLost},
	} {
		t.Run(c.name, func(t *testing.T) {
			subject.Begin(t, func(cluster *Cluster) {
				cluster.Pools = []Pool{ControlPlanes(1), Workers(1)}
				c.test(cluster)
			})
		})
	}
	t.Run("a fault at every call of a create", subject.sweepCreate)
	if subject.Fewer != nil {
		t.Run("a fault at every change of scaling down", subject.sweepScaleDown)
	}
	t.Run("a fault at every change of a destroy", subject.sweepDestroy)
}

// AssertInventory demands that the platform holds just that.
func (c *Cluster) AssertInventory(want []string) {
	c.T.Helper()
	assert.Equal(c.T, strings.Join(c.Platform.Inventory(), "\n"), strings.Join(want, "\n"))
}

// Unchanging runs the function and demands that it makes no call that could change anything, and saves nothing.
func (c *Cluster) Unchanging(do func()) {
	c.T.Helper()
	var changes []string
	record := c.Store.Text()
	c.Platform.Intercept(func(call Call) Fate {
		if call.Changes {
			changes = append(changes, call.Operation)
		}
		return Served
	})
	do()
	c.Platform.Intercept(nil)
	assert.Check(c.T, cmp.Len(changes, 0))
	assert.Equal(c.T, c.Store.Text(), record)
}

// AssertRefused demands that apply changes nothing, and says all those words and what to do. It returns the text.
func (c *Cluster) AssertRefused(words ...string) (text string) {
	c.T.Helper()
	c.Unchanging(func() {
		_, err := c.TryApply()
		assert.Assert(c.T, fail.KindOf(err) == fail.Refused && fail.HasNext(err), "want a refusal with a next action, got: %v", err)
		text = err.Error()
	})
	for _, word := range words {
		assert.Check(c.T, cmp.Contains(text, word))
	}
	return text
}

func (c *Cluster) assertRunning(slots ...string) {
	c.T.Helper()
	for i, slot := range slots {
		slots[i] = c.Name + "-" + slot
	}
	assert.DeepEqual(c.T, slices.Sorted(maps.Keys(c.Platform.Machines())), slots)
}

func createAndDestroy(c *Cluster) {
	c.Apply()
	c.assertRunning("cp-1", "work-1")
	assert.Equal(c.T, c.Store.Read().Machines[c.Node("cp-1")].ID, c.Platform.Machines()[c.Name+"-cp-1"])
	c.Unchanging(func() { c.Apply() })
	c.Destroy()
	c.AssertInventory(nil)
	assert.Check(c.T, c.Destroy().Empty())
}

func planOnly(c *Cluster) {
	c.Unchanging(func() {
		first := c.Plan()
		assert.Equal(c.T, first.Text(), c.Another(c.Name).Plan().Text())
		assert.Equal(c.T, first.Layout.Machines[c.Node("work-1")].Status, infra.Absent)
		assert.Check(c.T, cmp.Contains(first.Text(), infra.MachineStep(c.Node("work-1"))+":"))
		assert.Check(c.T, c.Destroy().Empty())
	})
	c.AssertInventory(nil)
}

func scale(c *Cluster) {
	c.Apply()
	inventory, machines := c.Platform.Inventory(), c.Platform.Machines()
	c.Pools[1].Count = 2
	c.Unchanging(func() { c.Plan() })
	c.Apply()
	c.assertRunning("cp-1", "work-1", "work-2")
	c.Pools[1].Count = 1
	c.Unchanging(func() { c.Plan() })
	c.Apply()
	assert.DeepEqual(c.T, c.Platform.Machines(), machines)
	c.AssertInventory(inventory)
}

func stopped(c *Cluster) {
	c.Apply()
	node, machines, record := c.Node("work-1"), c.Platform.Machines(), c.Store.Text()
	c.Platform.StopMachine(c.Name + "-work-1")
	assert.Equal(c.T, c.Apply().Layout.Machines[node].Status, infra.Stopped)
	assert.DeepEqual(c.T, c.Platform.Machines(), machines)
	assert.Equal(c.T, c.Store.Text(), record)
}

func deleted(c *Cluster) {
	madeAgain(c, func(string) { c.Platform.DeleteMachine(c.Name + "-work-1") })
}

func replaced(c *Cluster) { madeAgain(c, c.Remove) }

func madeAgain(c *Cluster, remove func(node string)) {
	c.Apply()
	node, inventory, before := c.Node("work-1"), c.Platform.Inventory(), c.Store.Read().Machines
	remove(node)
	c.assertRunning("cp-1")
	assert.Equal(c.T, c.Apply().Layout.Machines[node].Status, infra.Absent)
	c.AssertInventory(inventory)
	after := c.Store.Read().Machines
	assert.Check(c.T, after[node].ID != before[node].ID &&
		after[node].HostKey != before[node].HostKey, "still pinned to the old machine")
	assert.Equal(c.T, after[node].PrivateAddress, before[node].PrivateAddress)
	assert.Equal(c.T, after[c.Node("cp-1")], before[c.Node("cp-1")])
}

func skipped(c *Cluster) {
	// With two control planes there is a load balancer, whose targets may wait for their machines.
	c.Pools[0].Count = 2
	c.Skip = []string{c.Node("cp-2")}
	c.must(c.TryApply())
	c.assertRunning("cp-1", "work-1")
	c.Skip = nil
	c.Apply()
	c.assertRunning("cp-1", "cp-2", "work-1")
}

func observedTwice(c *Cluster) {
	c.Apply()
	node := c.Node("work-1")
	c.must(c.command(func(ctx context.Context, first *Planned) error {
		assert.NilError(c.T, c.observe(ctx, first))
		oldConn := first.Observation.Conn(node)

		// The second look finds the machine gone, and its steps make it anew.
		c.Platform.DeleteMachine(c.Name + "-work-1")
		second := &Planned{provider: first.provider}
		assert.NilError(c.T, c.compose(ctx, second))
		assert.Equal(c.T, second.Layout.Machines[node].Status, infra.Absent)
		assert.Equal(c.T, first.Observation.Layout().Machines[node].Status, infra.Running)
		unchanged, err := first.Observation.Plan(ctx, infra.Inputs{})
		assert.NilError(c.T, err)
		assert.Check(c.T, cmp.Len(unchanged.Steps, 0))

		// A third, from an empty record, comes between the second's plan and its run.
		_, err = first.provider.Observe(ctx, infra.Query{})
		assert.NilError(c.T, err)
		assert.NilError(c.T, second.run(ctx))
		assert.Check(c.T, second.Observation.Conn(node) != oldConn, "the new machine has the old one's connection")
		other := c.Node("cp-1")
		assert.Check(c.T, second.Observation.Conn(other) == first.Observation.Conn(other), "a machine has two connections")
		return nil
	}))
	c.AssertSettled()
}

func neighbours(c *Cluster) {
	other := c.Another(c.Name + "-2")
	other.Apply()
	c.Platform.AddForeignMachine(c.Name + "-database")
	inventory, machines := c.Platform.Inventory(), c.Platform.Machines()
	c.Apply()
	c.Destroy()
	c.AssertInventory(inventory)
	assert.DeepEqual(c.T, c.Platform.Machines(), machines)
	other.AssertSettled()
}

func takenName(c *Cluster) {
	c.Platform.AddForeignMachine(c.Name + "-work-1")
	inventory := c.Platform.Inventory()
	c.AssertRefused(c.Name + "-work-1")
	c.Destroy()
	c.AssertInventory(inventory)
}

func stateLost(c *Cluster) {
	c.Apply()
	forgetful := c.Another(c.Name)
	forgetful.AssertRefused("recover")
	forgetful.Unchanging(func() { forgetful.Destroy() })
	c.AssertSettled()
}
