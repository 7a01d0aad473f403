package attach

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"slipway/internal/addon"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
)

// Plan returns the steps that bring the add-ons in line with the file. patch saves the login to Git.
func (c *Cluster) Plan(ctx context.Context, git record.GitAccess, patch record.Patch) (*plan.Plan, error) {
	session, err := c.LogIn(ctx)
	if err != nil {
		return nil, err
	}
	work, err := c.Addons.Planner.Plan(ctx, c.Target(session), c.Addons.List(session.Kubernetes, git))
	if err != nil {
		return nil, err
	}

	st, changes := c.Store.Read(), slices.Clone(patch.Changes)
	if st.Attached.ID == "" {
		detail := "Kubernetes " + session.Kubernetes + " at " + session.Endpoint
		changes = append(changes, plan.Change{Action: plan.Create, Subject: "record of the cluster", Detail: detail})
	}
	changes = append(changes, c.Store.PendingChanges()...)

	p := &plan.Plan{Cluster: c.Spec.Config.Name}
	if len(changes) > 0 {
		p.Add(c.saveStep(changes, func(st *record.State) {
			st.Attached = session.Attachment
			patch.Apply(st)
		}))
	}
	p.AddStage("", slices.Concat(work.Essential, work.Steps)...)
	work.Describe(p)
	p.Basis, err = model.Basis(c.Spec.Config, nil, session.ID, st)
	return p, cmp.Or(err, p.Seal())
}

func (c *Cluster) saveStep(changes []plan.Change, edit func(*record.State)) plan.Step {
	return reconcile.SaveState(c.Spec, changes, func(ctx context.Context) error { return c.Store.Commit(ctx, edit) })
}

// PlanRemoval returns the steps that remove what slipway has installed, and nothing else.
func (c *Cluster) PlanRemoval(ctx context.Context) (*addon.Work, error) {
	session, err := c.LogIn(ctx)
	if refusal, ok := errors.AsType[*fail.Error](err); ok && session.ID == "" {
		return nil, refusal.Then("%s; if the cluster is gone for good, delete %s", refusal.Next, c.Store.Location())
	}
	if err != nil {
		return nil, err
	}
	return addon.PlanRemoval(ctx, c.Target(session))
}

// PlanRecovery returns the step that writes a lost state again. The cluster says under which UID its add-ons were installed.
func (c *Cluster) PlanRecovery(ctx context.Context) (*plan.Plan, error) {
	name := c.Spec.Config.Name
	session, err := c.LogIn(ctx)
	if err != nil {
		return nil, err
	}
	uid, err := addon.Owner(ctx, session.Client, name)
	if err != nil {
		return nil, err
	}
	if uid == "" {
		return nil, fail.Refused.Errorf("the cluster at %s has no add-ons under the name %s", session.Endpoint, name).
			Then("check -f and --workspace, or run `slipway apply`, which makes a new state")
	}
	held, err := revisionHolder{c.Target(session)}.Read(ctx)
	if err != nil {
		return nil, err
	}

	p := &plan.Plan{Cluster: name}
	if c.Addons.GeneratesDeployKey() {
		p.Warnings = []string{"the deploy key is not recovered; the next apply makes another, which the Git server must be given"}
	}
	p.Add(c.saveStep([]plan.Change{{Action: plan.Create, Subject: c.Store.Location(), Detail: "UID " + uid}}, func(st *record.State) {
		st.UID = uid
		st.Attached = session.Attachment
		st.Overrule(held.Revision)
	}))
	return p, p.Seal()
}
