package reconcile

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// These steps come before all else on a machine.

func (b *builder) inspectID(w *model.Work) []string {
	return idIf(w.Seen == nil, NodeStep(w.Name, "inspect"))
}

func (b *builder) claimID(w *model.Work) []string {
	unclaimed := !b.Predicted && w.Seen != nil && w.UserOwned && w.Facts.Cluster == ""
	return idIf(unclaimed, NodeStep(w.Name, "claim"))
}

func (b *builder) packagesID(w *model.Work) []string {
	return idIf(len(b.Packages(w.Node)) > 0, NodeStep(w.Name, "packages"))
}

// preparedID names all the steps after which the machine can be given files.
func (b *builder) preparedID(w *model.Work) []string {
	return slices.Concat(b.machineID(w.Name), b.inspectID(w), b.loginID(w), b.claimID(w), b.packagesID(w))
}

func (b *builder) prepareSteps(w *model.Work) []plan.Step {
	var steps []plan.Step
	if b.inspectID(w) != nil {
		steps = append(steps, b.inspectStep(w))
	}
	if b.loginID(w) != nil {
		steps = append(steps, b.loginStep(w))
	}
	if b.claimID(w) != nil {
		steps = append(steps, b.claimStep(w))
	}
	if b.packagesID(w) != nil {
		steps = append(steps, b.packagesStep(w))
	}
	return plan.InPhase(plan.Preparing, steps...)
}

// inspectStep waits for the certificates, because the files that it compares hold them.
func (b *builder) inspectStep(w *model.Work) plan.Step {
	return plan.Step{
		ID: NodeStep(w.Name, "inspect"), Node: w.Name, Summary: "log in and read the machine", Plumbing: true,
		After:   slices.Concat(b.machineID(w.Name), b.certificatesID()),
		Changes: []plan.Change{{Action: plan.Verify, Subject: "host key"}},
		Next:    again("check that the machine boots and runs sshd"),
		Run:     func(ctx context.Context) error { return b.run.Inspect(ctx, w) },
	}
}

// claimStep waits until the host key is saved, so that destroy finds every host that was claimed.
func (b *builder) claimStep(w *model.Work) plan.Step {
	return plan.Step{
		ID: NodeStep(w.Name, "claim"), Node: w.Name, Summary: "mark the host as this cluster's",
		After:   slices.Concat(b.machineID(w.Name), b.earlierClaimID(w)),
		Changes: []plan.Change{{Action: plan.Create, Subject: node.Marker}},
		Next:    again("check that no other run is using the host"),
		Run:     func(ctx context.Context) error { return b.run.Claim(ctx, w) },
	}
}

// earlierClaimID names the claim that this host's claim waits for: in a new cluster, that of the host with the first name.
// Two runs with no state that race for the same hosts would otherwise get some each.
func (b *builder) earlierClaimID(w *model.Work) []string {
	first := w
	for _, other := range b.Work {
		if b.claimID(other) != nil && other.Name < first.Name {
			first = other
		}
	}
	if first == w || b.Before.HoldsData() {
		return nil
	}
	return b.claimID(first)
}

func (b *builder) packagesStep(w *model.Work) plan.Step {
	packages := b.Packages(w.Node)
	step := plan.Step{
		ID: NodeStep(w.Name, "packages"), Node: w.Name, Summary: "install the system's packages",
		After: slices.Concat(b.machineID(w.Name), b.inspectID(w), b.claimID(w)),
		Next:  again("let the host reach its package sources, or set proxy, or install " + strings.Join(packages, " ") + " there yourself"),
		Run:   func(ctx context.Context) error { return b.run.InstallPackages(ctx, w) },
	}
	if w.Seen == nil {
		step.Summary += ", if it lacks them"
	}
	for _, name := range packages {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "package " + name})
	}
	return step
}
