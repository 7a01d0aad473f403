package addon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// removal is what one add-on has listed, and no add-on holds any longer.
type removal struct {
	*planner
	name string
	// entry has only those objects and releases.
	entry
	// whole is set where the add-on itself has left the file.
	whole bool
	// doomed are the objects that the plan shows as deleted, and uninstalled the releases.
	doomed      []kubeobj.Ref
	uninstalled []Release
}

// planRemovals follows every installation, so that what takes an object's place is there before it goes.
func (p *planner) planRemovals(ctx context.Context, keepShared bool) error {
	installs := plan.IDs(slices.Concat(p.Essential, p.Steps))
	var removals []*removal
	for _, name := range slices.Sorted(maps.Keys(p.recorded)) {
		r := &removal{planner: p, name: name, entry: p.recorded[name], whole: p.item(name) == nil}
		r.KeepShared = r.KeepShared || keepShared
		if it := p.item(name); it != nil {
			r.After = it.needs
			r.Objects = without(r.Objects, kubeobj.Refs(it.objects))
			r.Releases = without(r.Releases, it.releases())
		}
		if r.whole || len(r.Objects)+len(r.Releases) > 0 {
			removals = append(removals, r)
		}
	}
	// Entries date from different runs, so their orders may contradict each other. Only a later one waits.
	slices.SortStableFunc(removals, func(a, b *removal) int { return len(b.After) - len(a.After) })
	var failures []error
	for i, r := range removals {
		found, err := r.compare(ctx)
		failures = append(failures, named(r.name, err))
		p.note(r.name, found)
		step := plan.Step{ID: r.id(), Summary: "prune what has left add-on " + r.name, After: slices.Clone(installs), Changes: found.Changes}
		step.Effect = plan.Effect{Verb: "Prunes", Object: "add-on " + r.name}
		if r.whole {
			step.Effect.Verb = "Removes"
			step.Summary = "remove add-on " + r.name
			step.Changes = append(step.Changes, plan.Change{Action: plan.Delete, Subject: "add-on " + r.name})
		}
		for _, dependant := range removals[:i] {
			if slices.Contains(dependant.After, r.name) || slices.Contains(p.recorded[dependant.name].After, r.name) {
				step.After = append(step.After, dependant.id())
			}
		}
		p.Steps = append(p.Steps, p.step(step, r.run))
	}
	return errors.Join(failures...)
}

func (r *removal) id() string {
	if r.whole {
		return Step(r.name) + "/remove"
	}
	return Step(r.name) + "/prune"
}

func (r *removal) compare(ctx context.Context) (found Comparison, _ error) {
	left := func(subject, why string) {
		found.Changes = append(found.Changes, plan.Change{Action: plan.Update, Subject: subject, Detail: "only taken off the list: " + why})
	}
	for _, release := range r.Releases {
		if slices.ContainsFunc(r.items, func(it *item) bool { return slices.Contains(it.releases(), release) }) {
			left(release.Title(), "another add-on has it")
			continue
		}
		uninstall, err := r.compareRelease(ctx, release)
		if err != nil {
			return found, err
		}
		found.add(uninstall)
		if len(uninstall.Changes) == 0 {
			left(release.Title(), "it is gone, or slipway did not install it")
		} else {
			r.uninstalled = append(r.uninstalled, release)
		}
	}
	refs := slices.Clone(r.Objects)
	slices.SortStableFunc(refs, func(a, b kubeobj.Ref) int { return int(b.Rank() - a.Rank()) })
	lives := make([]kubeobj.Object, len(refs))
	failures := wait.Each(refs, func(i int, ref kubeobj.Ref) (err error) {
		lives[i], err = r.API.Get(ctx, ref)
		return err
	})
	for i, ref := range refs {
		switch live := lives[i]; {
		case live == nil:
			left(ref.Title(), "it is gone")
		case r.held(ref) || r.held(kubeobj.RefOf(live)):
			left(ref.Title(), "another add-on has it")
		case !r.owns(live):
			left(ref.Title(), "slipway did not create it")
		default:
			failures[i] = r.refuseInUse(live)
			r.doomed = append(r.doomed, ref)
			found.Delete(ref, r.caveat(ref))
		}
	}
	return found, wait.Few(failures)
}

func (r *removal) held(ref kubeobj.Ref) bool {
	return slices.ContainsFunc(r.items, func(it *item) bool { return it.holds(ref) })
}

func (r *removal) compareRelease(ctx context.Context, release Release) (Comparison, error) {
	found, err := r.Target.Releases.Removal(ctx, r.API, release, func(_ context.Context, live kubeobj.Object) (bool, error) {
		if r.held(kubeobj.RefOf(live)) {
			return true, nil
		}
		return false, r.refuseInUse(live)
	})
	for _, ref := range found.Deletes {
		found.Changes[slices.IndexFunc(found.Changes, func(c plan.Change) bool { return c.Subject == ref.Title() })].Detail = r.caveat(ref)
	}
	return found, err
}

func (r *removal) caveat(ref kubeobj.Ref) string {
	switch {
	case !ref.HoldsObjects():
		return ""
	case r.KeepShared:
		return "unless it then holds objects that slipway did not create"
	}
	return "with every object that it holds"
}

func (r *removal) refuseInUse(live kubeobj.Object) error {
	for _, it := range r.items {
		if it.uses(live) {
			return fail.Refused.Errorf("%s has left the file, and deleting it would take a part of add-on %s along",
				kubeobj.RefOf(live).Title(), it.Name).
				Then("put it in that add-on, or remove what is in it too")
		}
	}
	return nil
}

// run deletes custom objects and their kinds while the controllers that hold their finalizers are still there.
func (r *removal) run(ctx context.Context, api *kube.Client) error {
	if err := r.deleteRank(ctx, api, kubeobj.Custom); err != nil {
		return err
	}
	for _, release := range r.uninstalled {
		err := r.Target.Releases.Uninstall(ctx, api, release, func(ctx context.Context, live kubeobj.Object) (bool, error) {
			if r.held(kubeobj.RefOf(live)) {
				return true, nil
			}
			return r.keepIfShared(ctx, api, live, release.Holds)
		})
		if err != nil {
			return err
		}
	}
	for _, rank := range []kubeobj.Rank{kubeobj.Definitions, kubeobj.Extensions, kubeobj.Workloads, kubeobj.Settings, kubeobj.Namespaces} {
		if err := r.deleteRank(ctx, api, rank); err != nil {
			return err
		}
	}
	return r.edit(ctx, api, r.name, func(e *entry) bool {
		e.Objects = without(e.Objects, r.Objects)
		e.Releases = without(e.Releases, r.Releases)
		return !r.whole
	})
}

func (r *removal) deleteRank(ctx context.Context, api *kube.Client, rank kubeobj.Rank) error {
	batch := slices.DeleteFunc(slices.Clone(r.doomed), func(ref kubeobj.Ref) bool { return ref.Rank() != rank })
	err := wait.ForAll(ctx, "the objects to go", HealthLimit, batch, func(ctx context.Context, ref kubeobj.Ref) error {
		return permanentIfFinal(r.delete(ctx, api, ref))
	})
	if kube.Denied(err) {
		return fail.Failed.Errorf("%w", err).Then("check your permissions and the cluster's policies, then run the command again")
	}
	if err != nil {
		return fail.Failed.Errorf("%w", err).
			Then("let the controller that holds a finalizer do its work, or remove the finalizer; then run the command again")
	}
	return nil
}

// delete returns nil once the object is gone, or is to stay.
func (r *removal) delete(ctx context.Context, api *kube.Client, ref kubeobj.Ref) error {
	live, err := api.Get(ctx, ref)
	switch {
	case !r.owns(live):
		return err
	case live.GetDeletionTimestamp() != nil:
		return kube.Lingering(live)
	}
	if kept, err := r.keepIfShared(ctx, api, live, r.owns); kept || err != nil {
		return err
	}
	if patch := r.OrphanPatch(ref); patch != "" {
		if err := api.Patch(ctx, ref, patch); err != nil {
			return err
		}
	}
	if err := api.Delete(ctx, live); err != nil {
		return err
	}
	return api.Gone(ctx, ref)
}

// keepIfShared keeps an object that holds objects which slipway did not make.
// It is then no longer slipway's, so what holds it in turn is kept too.
func (r *removal) keepIfShared(ctx context.Context, api *kube.Client, live kubeobj.Object, going func(kubeobj.Object) bool) (bool, error) {
	ref := kubeobj.RefOf(live)
	if !r.KeepShared || !ref.HoldsObjects() {
		return false, nil
	}
	occupants, err := api.Occupants(ctx, live)
	if err != nil {
		return false, fmt.Errorf("looking into %s: %w", ref.Title(), err)
	}
	i := slices.IndexFunc(occupants, func(occupant kubeobj.Object) bool { return !r.owns(occupant) && !going(occupant) })
	if i < 0 {
		return false, nil
	}
	r.tell(fmt.Sprintf("%s is kept, because it holds %s.", ref.Title(), kubeobj.RefOf(occupants[i]).Title()))
	return true, api.Patch(ctx, ref, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, kubeobj.Owner))
}
