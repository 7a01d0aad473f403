package addon

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// Work is the add-ons' part of a plan.
type Work struct {
	// Essential are the steps of those add-ons, and Steps all the rest, pruning and removal included.
	// An essential step waits only for others of them, and the rest only for steps of either list.
	Essential, Steps []plan.Step
	// Removes gives the add-on's step for each namespace, CRD and volume that would be deleted.
	Removes map[string]string
	// Takeovers names those of them that are not deleted, but taken from somebody else.
	Takeovers []string
	Warnings  []string
	Versions  []plan.VersionChange

	telling sync.Mutex
	notes   []string
}

// Notes returns what the steps that have run have to tell the user.
func (w *Work) Notes() []string {
	w.telling.Lock()
	defer w.telling.Unlock()
	return slices.Clone(w.notes)
}

func (w *Work) tell(note string) {
	w.telling.Lock()
	defer w.telling.Unlock()
	w.notes = with(w.notes, note)
}

func (w *Work) note(name string, c Comparison) {
	w.Versions = append(w.Versions, c.Versions...)
	for _, ref := range c.Deletes {
		w.Removes[ref.String()] = Step(name)
	}
	for _, takeover := range c.Takeovers {
		w.Removes[takeover.Name] = Step(name)
		w.Takeovers = append(w.Takeovers, takeover.Name)
		w.Warnings = append(w.Warnings, "add-on "+name+": "+takeover.Harm)
	}
	for _, warning := range c.Warnings {
		w.Warnings = append(w.Warnings, "add-on "+name+": "+warning)
	}
}

type planner struct {
	inventoryWriter
	*Work
	items    []*item
	recorded inventory
}

func newPlanner(ctx context.Context, target Target) (p *planner, err error) {
	p = &planner{inventoryWriter: inventoryWriter{Target: target}, Work: &Work{Removes: map[string]string{}}}
	p.recorded, err = target.readInventory(ctx, target.API)
	return p, err
}

// Plan returns the steps between what the cluster holds and the add-ons. It changes nothing.
func Plan(ctx context.Context, target Target, addons []Addon) (*Work, error) {
	p, err := newPlanner(ctx, target)
	if err != nil {
		return nil, err
	}
	p.items = make([]*item, len(addons))
	err = errors.Join(wait.Each(addons, func(i int, a Addon) (err error) {
		p.items[i] = &item{Addon: a}
		p.items[i].objects, err = a.load(ctx, target.API)
		return named(a.Name, err)
	})...)
	if err != nil {
		return nil, err
	}
	order(p.items)
	p.learnSecrets(ctx)
	var failures []error
	for _, it := range p.items {
		failures = append(failures, named(it.Name, p.compare(ctx, it)))
	}
	if err := errors.Join(append(failures, p.refuseOverlaps())...); err != nil {
		return nil, err
	}
	p.planInstalls(ctx)
	return p.Work, p.planRemovals(ctx, false)
}

// PlanRemoval returns the steps that take out all that slipway has installed. The target must have an API.
func PlanRemoval(ctx context.Context, target Target) (*Work, error) {
	p, err := newPlanner(ctx, target)
	if err != nil {
		return nil, err
	}
	if err := p.planRemovals(ctx, true); err != nil {
		return nil, err
	}
	p.Steps = append(p.Steps, p.step(plan.Step{
		ID: "cluster/addons", Summary: "delete the list of add-ons", After: plan.IDs(p.Steps),
		Changes: []plan.Change{{Action: plan.Delete, Subject: inventoryRef(target.Name).Title()}},
	}, p.discard))
	return p.Work, nil
}

func (a Addon) load(ctx context.Context, api *kube.Client) ([]kubeobj.Object, error) {
	if a.Objects == nil {
		return nil, nil
	}
	objects, err := a.Objects(ctx)
	placed := Place(api, objects, a.Namespace)
	if err == nil && api != nil && a.Fit != nil {
		err = a.Fit(ctx, api, placed)
	}
	return placed, err
}

func (p *planner) item(name string) *item {
	if i := slices.IndexFunc(p.items, func(it *item) bool { return it.Name == name }); i >= 0 {
		return p.items[i]
	}
	return nil
}

func (p *planner) view(it *item) View {
	view := View{API: p.API, Secrets: p.Secrets, Stays: func(_ context.Context, live kubeobj.Object) (bool, error) {
		return slices.ContainsFunc(p.items, func(other *item) bool {
			return slices.Contains(kubeobj.Refs(other.objects), kubeobj.RefOf(live))
		}), nil
	}}
	for _, name := range it.needs {
		// Every add-on comes after the essential ones, so that alone excuses nothing.
		earlier := p.item(name)
		if len(earlier.Changes) > 0 && (!earlier.Essential || slices.Contains(it.After, name)) {
			view.EarlierAddonChanges = true
		}
	}
	return view
}

func (p *planner) compare(ctx context.Context, it *item) error {
	// The digest lets a saved plan notice an edit to what is masked, or cannot be compared.
	encoded, err := json.Marshal(it.objects)
	if err != nil {
		return err
	}
	defer func() {
		if len(it.Changes) > 0 {
			it.Changes[0].Basis += fmt.Sprintf(" %x", sha256.Sum256(encoded))
		}
	}()
	if p.hidden() {
		it.Changes = []plan.Change{{Action: plan.Verify, Subject: it.Title, Detail: "the API does not answer now"}}
		if it.Chart != nil {
			it.Changes[0].Basis, err = it.Chart.Values()
		}
		return err
	}
	if it.Guard != nil && p.API != nil {
		if err := it.Guard.Check(ctx, p.API); err != nil {
			return err
		}
	}
	view := p.view(it)
	due, err := withoutSpentJobs(ctx, p.API, it.objects, p.recorded[it.Name])
	if err != nil {
		return err
	}
	changes, lives, err := p.applier().Compare(ctx, view, due)
	if err != nil {
		return err
	}
	it.Changes = changes
	var foreign []error
	for i, live := range lives {
		if takeover, takes := p.takeover(it, due[i], live); takes {
			it.Takeovers = append(it.Takeovers, takeover)
		}
		if ref := kubeobj.RefOf(due[i]); live != nil && !p.owns(live) && !slices.Contains(p.recorded[it.Name].Objects, ref) {
			foreign = append(foreign, errors.New(ref.Title()))
		}
	}
	if foreign != nil {
		it.Warnings = []string{"slipway will update, and never delete, what is there already: " +
			strings.ReplaceAll(wait.Few(foreign).Error(), "\n", ", ")}
	}
	if it.Chart == nil {
		return nil
	}
	isDefinition := func(object kubeobj.Object) bool { return kubeobj.RefOf(object).Rank() == kubeobj.Definitions }
	if len(changes) > 0 && slices.ContainsFunc(it.objects, isDefinition) {
		view.EarlierAddonChanges = true
	}
	for _, ref := range kubeobj.Refs(it.objects) {
		if ref.Rank() == kubeobj.Namespaces {
			view.Namespaces = append(view.Namespaces, ref.Name)
		}
	}
	release, err := it.Chart.Compare(ctx, view)
	it.add(release)
	return err
}

// refuseOverlaps allows the same object twice only if it is the same in every field, since each would undo the other.
func (p *planner) refuseOverlaps() error {
	type holding struct {
		holder string
		object kubeobj.Object
	}
	held := map[kubeobj.Ref]holding{inventoryRef(p.Name): {holder: "slipway itself"}}
	released := map[Release]string{}
	for _, ref := range p.Reserved {
		held[ref] = holding{holder: "slipway itself"}
	}
	var problems []error
	for _, it := range p.items {
		for i, ref := range it.refs() {
			now := holding{holder: "add-on " + it.Name}
			if i < len(it.objects) {
				now.object = it.objects[i]
			}
			earlier, taken := held[ref]
			held[ref] = now
			if !taken || earlier.holder == now.holder && now.object == nil && earlier.object == nil {
				continue
			}
			if earlier.object == nil || now.object == nil || (kubeobj.Mask{}).Changes(earlier.object, now.object) != nil {
				problems = append(problems, fmt.Errorf("%s is in %s, and differently in %s", ref.Title(), now.holder, earlier.holder))
			}
		}
		for _, release := range it.releases() {
			if other, taken := released[release]; taken {
				problems = append(problems, fmt.Errorf("%s is in add-on %s, and in add-on %s", release.Title(), it.Name, other))
			}
			released[release] = it.Name
		}
	}
	if problems == nil {
		return nil
	}
	return fail.Invalid.Errorf("%w", wait.Few(problems)).Then("keep each in one place")
}

// step completes one that works through the API.
func (p *planner) step(step plan.Step, work func(context.Context, *kube.Client) error) plan.Step {
	step.Next = "fix the cause, then run the command again"
	step.Run = func(ctx context.Context) error {
		api, err := p.Connect(ctx)
		if err != nil {
			return err
		}
		return work(ctx, api)
	}
	return step
}
