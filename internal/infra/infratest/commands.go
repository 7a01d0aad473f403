package infratest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// commandTimeout bounds a command, so that an endless wait fails the test.
const commandTimeout = 2 * time.Hour

// Planned is what a provider would do.
type Planned struct {
	plan.Plan
	Layout *infra.Layout
	// Observation is nil for a teardown.
	Observation  infra.Observation
	AccessRepair infra.AccessRepair

	provider infra.Provider
}

// Text is all that the plan shows.
func (p *Planned) Text() string {
	var b strings.Builder
	for _, step := range p.Steps {
		fmt.Fprintf(&b, "%s: %s %s (after %v)\n", step.ID, step.Summary, step.Disruption, step.After)
		for _, change := range step.Changes {
			fmt.Fprintf(&b, "  %s %s %s\n%s", change.Action, change.Subject, change.Detail, change.Diff)
		}
	}
	for _, warning := range p.Warnings {
		fmt.Fprintln(&b, "warning:", warning)
	}
	for _, kept := range p.Kept {
		fmt.Fprintln(&b, "kept:", kept)
	}
	return b.String()
}

// observe looks at the platform, and demands that each machine's removal waits for no absent step.
func (c *Cluster) observe(ctx context.Context, p *Planned) (err error) {
	p.Observation, err = p.provider.Observe(ctx, infra.Query{Record: c.Store.Read()})
	if err != nil {
		return err
	}
	p.Layout = p.Observation.Layout()
	for name, machine := range p.Layout.Machines {
		assert.Check(c.T, plan.CheckComplete(machine.Removal), "the removal of %s", name)
	}
	return nil
}

// take makes the changes the plan's, and demands that none of their steps waits for an absent one.
func (c *Cluster) take(p *Planned, changes *infra.Changes) {
	assert.Check(c.T, plan.CheckComplete(changes.Steps))
	assert.Check(c.T, plan.CheckComplete(changes.AccessRepair.Steps), "the access repair")
	p.Steps = changes.Steps
	p.AccessRepair = changes.AccessRepair
	p.Price = changes.Price
	p.Warnings = changes.Warnings
	p.Kept = changes.Kept
}

// command gives the function a new provider, and adds what comes of it to the transcript.
func (c *Cluster) command(do func(context.Context, *Planned) error) (*Planned, error) {
	c.T.Helper()
	ctx, stop := context.WithTimeout(c.T.Context(), commandTimeout)
	defer stop()
	c.stop = stop
	defer c.Store.freeze(false)
	p := &Planned{provider: c.Open()}
	defer p.provider.Close()
	err := do(ctx, p)
	_, _ = fmt.Fprintln(c.Transcript, p.Text(), err)
	assert.Assert(c.T, ctx.Err() != context.DeadlineExceeded, "the command did not end by itself: %v", err)
	return p, err
}

// compose plans as slipway does: the provider's steps, then the removal of each machine that has left the file.
func (c *Cluster) compose(ctx context.Context, p *Planned) error {
	if err := c.observe(ctx, p); err != nil {
		return err
	}
	changes, err := p.Observation.Plan(ctx, infra.Inputs{Skip: c.Skip})
	if err != nil {
		return err
	}
	c.take(p, changes)
	for _, name := range slices.Sorted(maps.Keys(p.Layout.Machines)) {
		if !p.Layout.Has(name) {
			c.addRemoval(p, name)
		}
	}
	return p.Seal()
}

func (c *Cluster) addRemoval(p *Planned, machine string) {
	p.AddStage("", p.Layout.Machines[machine].Removal...)
	p.AddStage("", plan.Step{ID: "forget/" + machine, Run: func(ctx context.Context) error {
		return c.Store.Write(ctx, func(r *infra.Record) { delete(r.Machines, machine) })
	}})
}

func (p *Planned) run(ctx context.Context) error {
	for i, step := range p.Steps {
		p.Steps[i].Run = func(ctx context.Context) error { return step.Run(context.WithValue(ctx, stepKey{}, step.ID)) }
	}
	return plan.Run(ctx, &p.Plan, nil)
}

// TryPlan observes and plans.
func (c *Cluster) TryPlan() (*Planned, error) { return c.command(c.compose) }

// TryApply plans and runs the steps.
func (c *Cluster) TryApply() (*Planned, error) {
	return c.command(func(ctx context.Context, p *Planned) error {
		if err := c.compose(ctx, p); err != nil {
			return err
		}
		return p.run(ctx)
	})
}

// TryDestroy runs the teardown. The state stays, for a second attempt.
func (c *Cluster) TryDestroy() (*Planned, error) {
	return c.command(func(ctx context.Context, p *Planned) error {
		changes, err := p.provider.Teardown(ctx)
		if err != nil {
			return err
		}
		c.take(p, changes)
		return p.run(ctx)
	})
}

func (c *Cluster) must(p *Planned, err error) *Planned {
	c.T.Helper()
	assert.NilError(c.T, err, p.Text())
	return p
}

// Plan must succeed.
func (c *Cluster) Plan() *Planned {
	c.T.Helper()
	return c.must(c.TryPlan())
}

// Apply must succeed and leave nothing to do.
func (c *Cluster) Apply() *Planned {
	c.T.Helper()
	applied := c.must(c.TryApply())
	c.AssertSettled()
	return applied
}

// Destroy must succeed.
func (c *Cluster) Destroy() *Planned {
	c.T.Helper()
	return c.must(c.TryDestroy())
}

// Remove deletes one machine and does nothing else, as the first half of a replacement does.
func (c *Cluster) Remove(machine string) {
	c.T.Helper()
	c.must(c.command(func(ctx context.Context, p *Planned) error {
		if err := c.observe(ctx, p); err != nil {
			return err
		}
		c.addRemoval(p, machine)
		return p.run(ctx)
	}))
}

// AssertSettled demands an empty plan, and that each node runs, pinned, at an address of its own.
func (c *Cluster) AssertSettled() {
	c.T.Helper()
	p := c.Plan()
	record := c.Store.Read()
	holders := map[string]string{}
	assert.Assert(c.T, p.Empty(), "a second apply would do this:\n%s", p.Text())
	for _, n := range p.Layout.Nodes {
		machine, identity := p.Layout.Machines[n.Name], record.Machines[n.Name]
		assert.Equal(c.T, machine.Status, infra.Running, n.Name)
		assert.Assert(c.T, identity.ID != "" && identity.HostKey != "" &&
			machine.PrivateAddress != "", "%s is recorded as %+v", n.Name, identity)
		assert.Equal(c.T, holders[machine.PrivateAddress], "", "%s has the same address", n.Name)
		holders[machine.PrivateAddress] = n.Name
	}
}

// Node returns the name of the node in a slot, such as work-1. The two differ where the cloud names the nodes.
func (c *Cluster) Node(slot string) string {
	c.T.Helper()
	i := slices.IndexFunc(c.Config().Nodes(), func(n config.Node) bool { return n.Name == slot })
	assert.Assert(c.T, i >= 0, "the file has no %s", slot)
	provider := c.Open()
	defer provider.Close()
	return provider.Sketch(c.Store.Read()).Nodes[i].Name
}
