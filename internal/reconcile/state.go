package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/record"
)

func (b *builder) stateID() []string { return idIf(len(b.stateChanges()) > 0, StateStep) }

// stateSteps saves the stage's choices.
func (b *builder) stateSteps() []plan.Step {
	changes := b.stateChanges()
	if len(changes) == 0 {
		return nil
	}
	step := SaveState(b.Spec, changes, b.run.SaveStage)
	step.Itemised = !b.Inventory.New
	return []plan.Step{step}
}

// SaveState returns the step with which a plan saves the state.
func SaveState(spec *model.Spec, changes []plan.Change, run func(context.Context) error) plan.Step {
	return plan.Step{
		ID: StateStep, Summary: "save the encrypted state", Phase: plan.Saving, Changes: changes, Itemised: true,
		Next: CheckWritable(spec.StateLocation), Run: run,
	}
}

// stateChanges describes what model.Transition.Record changes.
func (b *builder) stateChanges() []plan.Change {
	changes := slices.Clone(b.Stage.Patch.Changes)
	note := func(action plan.Action, subject, detail string) {
		changes = append(changes, plan.Change{Action: action, Subject: subject, Detail: detail})
	}
	if b.Inventory.New {
		note(plan.Create, "cluster identity and login key", "")
	}
	switch b.Before.Versions {
	case b.Draft.Versions:
	case artifact.Versions{}:
		note(plan.Create, "versions", lifecycle.DescribeVersions(b.Draft.Versions))
	default:
		note(plan.Update, "versions", lifecycle.DescribeVersions(b.Draft.Versions))
	}
	switch b.Before.Ingress {
	case b.Draft.Ingress:
	case "":
		note(plan.Create, "choice of ingress controller", b.Draft.Ingress+"; kubernetes.ingress changes it")
	default:
		note(plan.Update, "choice of ingress controller", b.Before.Ingress+" to "+b.Draft.Ingress)
	}
	for _, n := range b.Nodes {
		recorded, known := b.Before.Nodes[n.Name]
		switch joined := b.Inventory.SelfJoined[n.Name]; {
		case joined != recorded.Joined:
			note(plan.Create, "node "+n.Name, fmt.Sprintf("adopted into pool %s: %s, %s", joined.Pool, joined.Address, joined.HostKey))
		case !known:
			note(plan.Create, "node "+n.Name, fmt.Sprint(record.RolesOf(n.Node.Node)))
		case !maps.Equal(recorded.InitialCluster.Members, n.Etcd.Members) && !b.Move(n).Private():
			note(plan.Update, "node "+n.Name, "the etcd members that it joins")
		}
	}
	for _, name := range b.Departed() {
		note(plan.Delete, "node "+name, "it joined by itself; its Node is deleted and it no longer answers")
	}
	return slices.Concat(changes, b.moveChanges(), b.missedChanges(), b.StoreChanges)
}

// copiesUnread reports whether no copy of the state could be read, because the control planes are stopped.
// Once one runs, it may show the state to be out of date.
func (b *builder) copiesUnread() bool {
	replicas := b.StateReplicas()
	hasCopy := func(n *model.Node) bool { return n.Seen != nil && n.Seen.CopyRevision().Serial > 0 }
	return !slices.ContainsFunc(replicas, hasCopy) && slices.ContainsFunc(replicas, (*model.Node).Unread)
}

// copySteps gives the control planes the state once it is saved, or as soon as they run if they could not be read.
func (b *builder) copySteps(saving []plan.Step) []plan.Step {
	if len(saving) == 0 && !b.copiesUnread() {
		return nil
	}
	step := CopyState(CopyStep, "copy the state to the control planes", b.run.CopyState)
	step.After = slices.Concat(plan.IDs(saving), b.machineID(infra.Bastion))
	for _, n := range b.StateReplicas() {
		w := b.WorkOn(n.Name)
		step.After = slices.Concat(step.After, b.machineID(w.Name), b.inspectID(w), b.loginID(w), b.claimID(w))
	}
	return []plan.Step{step}
}

// CopyState returns a step that gives the control planes the state as it is by then.
func CopyState(id, summary string, run func(context.Context) error) plan.Step {
	return plan.Step{
		ID: id, Summary: summary, Phase: plan.Saving, Plumbing: true,
		Changes: []plan.Change{{Action: plan.Update, Subject: node.CopyPath}},
		Next:    again("check the control plane's free disk space"),
		Run:     run,
	}
}

// finalCopySteps follows all of a stage's steps, which may have saved more. It also repairs a copy that differs.
func (b *builder) finalCopySteps(steps []plan.Step) ([]plan.Step, error) {
	var drift []plan.Change
	if !b.Predicted && b.Stage.Restore == nil {
		var err error
		if drift, err = b.CopyDrift(); err != nil {
			return nil, err
		}
	}
	if len(steps) == 0 && len(drift) == 0 {
		return nil, nil
	}
	return plan.After(plan.IDs(steps), FinalCopy(drift, b.run.CopyState)), nil
}

// FinalCopy returns the step that a stage ends with. drift describes the copies that are known to differ.
func FinalCopy(drift []plan.Change, run func(context.Context) error) plan.Step {
	step := CopyState(FinalCopyStep, "bring the control planes' copies of the state up to date", run)
	step.Phase = plan.Verifying
	step.Next = "check the control plane's free disk space, then run slipway apply"
	step.Changes = drift
	step.Plumbing = len(drift) == 0
	if len(drift) == 0 {
		step.Changes = []plan.Change{{Action: plan.Verify, Subject: node.CopyPath}}
	}
	return step
}
