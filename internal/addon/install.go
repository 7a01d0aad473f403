package addon

import (
	"context"
	"slices"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// planInstalls adds the steps of the items, which are in order, so each finds those of the add-ons that it needs.
func (p *planner) planInstalls(ctx context.Context) {
	for _, it := range p.items {
		p.note(it.Name, it.Comparison)
		steps := p.installSteps(ctx, it)
		if it.Essential {
			p.Essential = append(p.Essential, steps...)
		} else {
			p.Steps = append(p.Steps, steps...)
		}
	}
}

// installSteps returns the item's one step, or none if it is as it should be.
func (p *planner) installSteps(ctx context.Context, it *item) []plan.Step {
	recorded, known := p.recorded[it.Name]
	step := plan.Step{ID: Step(it.Name), Summary: "update " + it.Title, Changes: it.Changes}
	planned := plan.IDs(slices.Concat(p.Essential, p.Steps))
	for _, name := range it.needs {
		// An add-on that is as it should be has no step. No order is lost by that, since needs is transitive.
		if slices.Contains(planned, Step(name)) {
			step.After = append(step.After, Step(name))
		}
	}
	work := func(ctx context.Context, api *kube.Client) error { return p.install(ctx, api, it) }
	listing := []plan.Change{{Action: plan.Update, Subject: "list of add-ons", Detail: "what " + it.Name + " holds and follows"}}
	switch {
	case p.hidden():
		step.Summary = "check " + it.Title + ", and repair it if it differs"
	case len(it.Changes) > 0 && known:
		step.Effect = plan.Effect{Verb: "Updates", Object: "add-on " + it.Name}
		step.Changes = MarkMissing(it.Changes, recorded.Objects)
		step.Itemised = true
	case len(it.Changes) > 0:
		step.Summary = "install " + it.Title
		step.Effect = plan.Effect{Verb: "Installs", Object: "add-on " + it.Name}
	case !known || len(without(kubeobj.Refs(it.objects), recorded.Objects))+len(without(it.releases(), recorded.Releases)) > 0:
		step.Summary = "take on " + it.Title
		step.Changes = listing
	case !recorded.Settled && p.unwell(ctx, it):
		step.Summary = "wait for " + it.Title
		step.Changes = []plan.Change{{
			Action: plan.Verify, Subject: "health of " + it.Name,
			Detail: "it has not been healthy since it was last changed",
		}}
	case !slices.Equal(recorded.After, it.needs) || recorded.KeepShared != it.KeepShared:
		step.Summary = "note the order of " + it.Title
		step.Changes = listing
		work = func(ctx context.Context, api *kube.Client) error {
			return p.edit(ctx, api, it.Name, func(e *entry) bool {
				e.After = it.needs
				e.KeepShared = it.KeepShared
				return true
			})
		}
	default:
		return nil
	}
	return []plan.Step{p.step(step, work)}
}

// MarkMissing sets apart, among the objects that the changes create, those that are listed as installed and have gone.
func MarkMissing(changes []plan.Change, listed []kubeobj.Ref) []plan.Change {
	marked := slices.Clone(changes)
	for i, change := range marked {
		isSubject := func(ref kubeobj.Ref) bool { return ref.Title() == change.Subject }
		if change.Action == plan.Create && slices.ContainsFunc(listed, isSubject) {
			marked[i].Detail = "missing from the cluster"
		}
	}
	return marked
}

func (p *planner) unwell(ctx context.Context, it *item) bool {
	_, err := p.health(ctx, p.API, it.Watcher, it.entry())
	return err != nil
}

func (it *item) entry() entry {
	return entry{Objects: kubeobj.Refs(it.objects), Releases: it.releases()}
}

// install lists everything before it makes anything, so that no kill can leave an object that nothing would remove.
func (p *planner) install(ctx context.Context, api *kube.Client, it *item) error {
	if err := p.awaitEarlier(ctx, api, it); err != nil {
		return err
	}
	objects, err := it.load(ctx, api)
	if err != nil {
		return err
	}
	recorded, err := p.readInventory(ctx, api)
	if err != nil {
		return err
	}
	due, err := withoutSpentJobs(ctx, api, objects, recorded[it.Name])
	if err != nil {
		return err
	}
	if err := p.recheck(ctx, api, it, due); err != nil {
		return err
	}
	err = p.edit(ctx, api, it.Name, func(e *entry) bool {
		*e = entry{
			After: it.needs, KeepShared: it.KeepShared, Ran: e.Ran, Objects: with(e.Objects, kubeobj.Refs(objects)...),
			Releases: with(e.Releases, it.releases()...),
		}
		return true
	})
	if err == nil {
		err = p.guardedApplier(it).Apply(ctx, api, due)
	}
	if err == nil && it.Chart != nil {
		err = it.Chart.Install(ctx, api)
	}
	if err != nil {
		return err
	}
	done := true
	if it.Watcher != nil {
		done, err = it.Watcher.Await(ctx, api, p.tell)
	} else {
		err = wait.ForAll(ctx, it.Name+" to be healthy", wait.Stretched(ctx, HealthLimit), kubeobj.Refs(objects), api.RolledOut)
	}
	if err != nil || !done {
		return err
	}
	return p.edit(ctx, api, it.Name, func(e *entry) bool {
		e.Settled = true
		e.Ran = passingJobs(objects)
		return true
	})
}

// awaitEarlier covers the add-ons that After names and that have no step, which may be unwell all the same.
func (p *planner) awaitEarlier(ctx context.Context, api *kube.Client, it *item) error {
	for _, name := range it.After {
		earlier := p.item(name)
		err := wait.Until(ctx, name+" to be healthy", wait.Stretched(ctx, HealthLimit), func(ctx context.Context) error {
			_, err := p.health(ctx, api, earlier.Watcher, earlier.entry())
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
