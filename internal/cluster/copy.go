package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

const (
	earlyCopyStep = "cluster/copy"
	finalCopyStep = "cluster/copy/final"
	copyFormat    = 1
)

// stateCopy is what each control plane holds for recover.
type stateCopy struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Record  record `json:"record"`
}

func (c *Cluster) copyOf(r *record) ([]byte, error) {
	content := stateCopy{copyFormat, c.Name(), *r}
	content.Record.Serial, content.Record.Applied, content.Record.Supersedes = 0, nil, false
	return json.Marshal(content)
}

func (p *planner) keepers() []*member {
	return slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return !m.Has(config.ControlPlane) || m.Pool.Name == leavingPool })
}

// copyDrift lists the copies that differ from the state. It refuses a state that does not descend from all of them.
func (p *planner) copyDrift() ([]plan.Change, error) {
	if p.previous != nil || p.stage.restores {
		return nil, nil
	}
	content, err := p.copyOf(p.before)
	if err != nil {
		return nil, err
	}
	var changes []plan.Change
	for _, m := range p.keepers() {
		if m.seen == nil {
			continue
		}
		if err := p.compareRevision(m.Name, m.seen.CopyRevision()); err != nil {
			return nil, err
		}
		if !m.seen.Blank() && !m.seen.HoldsCopy(content) {
			changes = append(changes, plan.Change{Action: plan.Update, Subject: node.CopyPath, Detail: "on " + m.Name})
		}
	}
	return changes, nil
}

// withCopies keeps the control planes' copies ahead of the nodes: no node gets a key that recover could not find.
func (p *planner) withCopies(steps []plan.Step) ([]plan.Step, error) {
	drift, err := p.copyDrift()
	if err != nil || len(steps)+len(drift) == 0 {
		return steps, err
	}
	steps = p.withEarlyCopy(steps)
	if len(drift) == 0 {
		drift = []plan.Change{{Action: plan.Verify, Subject: node.CopyPath}}
	}
	final := p.finalCopy(drift...)
	final.After = plan.IDs(steps)
	return append(steps, final), nil
}

// withEarlyCopy has the nodes' steps wait for the copies. It is needed where the record changes, and where
// the control planes are stopped, so that the run could not begin by swapping their copies.
func (p *planner) withEarlyCopy(steps []plan.Step) []plan.Step {
	lastSave := -1
	for i, step := range steps {
		if step.ID == recordStep || step.ID == certificatesStep {
			lastSave = i
		}
	}
	hasCopy := func(m *member) bool { return m.seen != nil && m.seen.CopyRevision().Serial > 0 }
	stopped := func(m *member) bool { return m.unseen() }
	// Once such a control plane runs, it may show the state to be out of date.
	unchecked := p.previous == nil && !slices.ContainsFunc(p.keepers(), hasCopy) && slices.ContainsFunc(p.keepers(), stopped)
	if lastSave < 0 && !unchecked {
		return steps
	}
	early := p.copyStep(earlyCopyStep, "copy the state to the control planes", plan.Change{Action: plan.Update, Subject: node.CopyPath})
	early.After = []string{recordStep, certificatesStep, infra.MachineStep(infra.Bastion)}
	for _, m := range p.keepers() {
		early.After = append(early.After, infra.MachineStep(m.Name), nodeStep(m.Name, "inspect"), nodeStep(m.Name, "claim"))
	}
	// What the copy itself waits for cannot wait for it.
	first := ancestors(steps, early.After)
	for i, step := range steps {
		changesNode := strings.HasPrefix(step.ID, "node/") && !prepares(step)
		if !first[step.ID] && (changesNode || unchecked) {
			steps[i].After = append(slices.Clone(step.After), earlyCopyStep)
		}
	}
	return slices.Insert(steps, lastSave+1, early)
}

func (p *planner) finalCopy(changes ...plan.Change) plan.Step {
	return p.copyStep(finalCopyStep, "bring the control planes' copies of the state up to date", changes...)
}

// prepares reports whether a node's step leaves all that runs there as it is.
func prepares(step plan.Step) bool {
	return slices.ContainsFunc([]string{"/inspect", "/claim", "/packages", "/send"}, func(end string) bool { return strings.HasSuffix(step.ID, end) })
}

// ancestors returns the IDs, and all that their steps wait for.
func ancestors(steps []plan.Step, ids []string) map[string]bool {
	after, found := map[string][]string{}, map[string]bool{}
	for _, step := range steps {
		after[step.ID] = step.After
	}
	for queue := slices.Clone(ids); len(queue) > 0; queue = queue[1:] {
		if !found[queue[0]] {
			found[queue[0]], queue = true, append(queue, after[queue[0]]...)
		}
	}
	return found
}

func (p *planner) copyStep(id, summary string, changes ...plan.Change) plan.Step {
	return plan.Step{
		ID: id, Summary: summary, Changes: changes,
		Next: "check the control plane's free disk space, then run the command again",
		Run:  p.copyState,
	}
}

// copyState swaps every control plane's copy for the state as it is now.
func (p *planner) copyState(ctx context.Context) error {
	keepers := slices.SortedFunc(slices.Values(p.keepers()), func(a, b *member) int { return strings.Compare(a.Name, b.Name) })
	failures := firstThenRest(keepers, func(m *member) error {
		return m.named(p.persisting(ctx, m, func() error { return p.swapCopy(ctx, p.copyOn(m.Name)) }))
	})
	if err := errors.Join(failures...); err != nil || !p.ledger.read().Supersedes {
		return err
	}
	return p.ledger.write(ctx, func(r *record) { r.Supersedes = false })
}

// persisting repeats work on a machine whose link breaks.
func (p *planner) persisting(ctx context.Context, m *member, work func() error) error {
	for attempt := 1; ; attempt++ {
		err := p.awaitLogin(ctx, m.Name, bootLoginLimit)
		if err == nil {
			err = work()
		}
		if !errors.Is(err, host.ErrBroken) || attempt == linkAttempts {
			return err
		}
		m.interrupted.Store(true)
	}
}
