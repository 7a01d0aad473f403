package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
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
	content.Record.Serial, content.Record.Applied = 0, nil
	return json.Marshal(content)
}

func (p *planner) keepers() []*member {
	return slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return !m.Has(config.ControlPlane) || m.Pool.Name == leavingPool })
}

// copyDrift lists the copies that differ from the state. It refuses a state that is older than one of them.
func (p *planner) copyDrift() ([]plan.Change, error) {
	if p.previous != nil || p.stage.restores {
		return nil, nil
	}
	content, err := p.copyOf(p.before)
	var changes []plan.Change
	for _, m := range p.keepers() {
		switch {
		case m.seen == nil || m.seen.Blank() || m.seen.HoldsCopy(content):
		case m.seen.CopySerial() > p.before.Serial:
			return nil, p.outOfDate(m)
		default:
			changes = append(changes, plan.Change{Action: plan.Update, Subject: node.CopyPath, Detail: "on " + m.Name})
		}
	}
	return changes, err
}

func (p *planner) outOfDate(m *member) error {
	return fail.Refused.Errorf("%s is out of date: it has serial number %d, and the copy on %s has %d", p.StateLocation(), p.before.Serial, m.Name, m.seen.CopySerial()).
		Then("fetch the state that the last run wrote, or move this one away and run slipway recover")
}

// withCopies keeps the control planes' copies ahead of the nodes: no node gets a key that recover could not find.
func (p *planner) withCopies(steps []plan.Step) ([]plan.Step, error) {
	drift, err := p.copyDrift()
	if err != nil || len(steps)+len(drift) == 0 {
		return steps, err
	}
	early := p.copyStep(earlyCopyStep, "copy the state to the control planes", plan.Change{Action: plan.Update, Subject: node.CopyPath})
	early.After = []string{recordStep, certificatesStep, infra.MachineStep(infra.Bastion)}
	for _, m := range p.keepers() {
		early.After = append(early.After, infra.MachineStep(m.Name), nodeStep(m.Name, "inspect"), nodeStep(m.Name, "claim"))
	}
	last := -1
	for i := range steps {
		if id := steps[i].ID; id == recordStep || id == certificatesStep {
			last = i
		}
	}
	if last >= 0 {
		// What the copy itself waits for cannot wait for it.
		first := ancestors(steps, early.After)
		for i, step := range steps {
			if strings.HasPrefix(step.ID, "node/") && !first[step.ID] && !prepares(step) {
				steps[i].After = append(slices.Clone(step.After), earlyCopyStep)
			}
		}
		steps = slices.Insert(steps, last+1, early)
	}
	if len(drift) == 0 {
		drift = []plan.Change{{Action: plan.Verify, Subject: node.CopyPath}}
	}
	final := p.finalCopy(drift...)
	final.After = plan.IDs(steps)
	return append(steps, final), nil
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
		Run: func(ctx context.Context) error {
			r := p.ledger.read()
			content, err := p.copyOf(r)
			if err != nil {
				return err
			}
			return each(p.keepers(), func(m *member) error {
				return m.named(p.persisting(ctx, m, func() error { return node.SaveCopy(ctx, p.conn(m.Name), content, r.Serial) }))
			})
		},
	}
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
