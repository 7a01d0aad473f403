package reconcile

import (
	"context"
	"strings"

	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// missedChanges describes what the stage adds to the record of each skipped node.
func (b *builder) missedChanges() (changes []plan.Change) {
	for _, name := range b.Inventory.SkippedNames() {
		recorded := b.Before.Nodes[name]
		if missed := b.MissedBy(name); missed != recorded.Missed {
			recorded.Missed = missed
			owed := strings.Join(lifecycle.Owed(recorded, b.Draft.Versions), "; ")
			changes = append(changes, plan.Change{Action: plan.Update, Subject: "node " + name, Detail: "left out, and owed " + owed})
		}
	}
	return changes
}

// catchUpChanges describes what the wait for the cluster settles for the nodes that earlier runs left out.
func (b *builder) catchUpChanges() (changes []plan.Change) {
	for _, name := range b.CatchingUp() {
		owed := strings.Join(lifecycle.Owed(b.Before.Nodes[name], b.Draft.Versions), "; ")
		changes = append(changes, plan.Change{Action: plan.Verify, Subject: name + " is up to date", Detail: "it was owed " + owed})
	}
	return changes
}

func (b *builder) loginID(w *model.Work) []string {
	return idIf(!b.Predicted && !b.Before.Nodes[w.Name].OldLogin.IsZero(), NodeStep(w.Name, "login"))
}

// loginStep replaces the old login key on a machine that missed its rotation.
// It comes before any new key is written to the machine, since whoever holds the old one could read that there.
func (b *builder) loginStep(w *model.Work) plan.Step {
	step := UpdateLogin(w.Name, b.run.UpdateLogin)
	step.After = append(b.machineID(w.Name), b.inspectID(w)...)
	return step
}

// UpdateLogin returns the step that finishes the rotations of the login key which a machine has missed.
func UpdateLogin(name string, run func(ctx context.Context, machine string) error) plan.Step {
	return plan.Step{
		ID: NodeStep(name, "login"), Node: name, Summary: "replace the old login key",
		Changes: []plan.Change{{Action: plan.Update, Subject: "authorized key", Detail: "it missed a rotation"}},
		Next:    again("check the machine's free disk space"),
		Run:     func(ctx context.Context) error { return run(ctx, name) },
	}
}

// skipAdvice says how to go on without the recorded nodes that could not be read. It is "" if that cannot be done.
func skipAdvice(s *model.Snapshot, stage model.Stage) string {
	var unread []string
	for _, n := range s.Staying() {
		if n.Trouble != nil && n.Seen == nil && s.Inventory.State.HasNode(n.Name) {
			unread = append(unread, n.Name)
		}
	}
	offer := lifecycle.OfferSkip(s.Inventory, unread)
	if len(unread) == 0 || stage.Restore != nil || offer == "" {
		return ""
	}
	return offer + "; " + lifecycle.IfGoneForGood(s.Inventory, unread)
}
