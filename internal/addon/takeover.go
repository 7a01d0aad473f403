package addon

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// Guard protects an installation that somebody else made under the add-on's names.
type Guard interface {
	// Check refuses a cluster in which another manager would fight over the add-on.
	Check(ctx context.Context, api *kube.Client) error
	// Harm says what applying wanted would do to somebody else's object. It returns "" if that is harmless.
	Harm(wanted, live kubeobj.Object) string
}

// Takeover is a change to what somebody else installed. It needs the user's consent, since it can delete data.
type Takeover struct {
	// Name is what --allow-remove takes.
	Name string
	// Harm is a sentence for the plan.
	Harm string
}

// Unplanned is the error for a takeover that the plan did not show, and that nobody has agreed to.
func (t Takeover) Unplanned() error {
	return fail.Refused.Errorf("the plan did not show this, so it was not done: %s", t.Harm).
		Then("run slipway plan; to take it over, pass --allow-remove %s to apply", t.Name)
}

// takeover reports whether applying the object would harm what is somebody else's. live may be nil.
func (p *planner) takeover(it *item, object, live kubeobj.Object) (Takeover, bool) {
	if it.Guard == nil || live == nil || p.owns(live) {
		return Takeover{}, false
	}
	// The inventory alone proves nothing, because an object is listed before it is applied.
	listed := slices.Contains(p.recorded[it.Name].Objects, kubeobj.RefOf(live))
	applied := slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == fieldManager })
	harm := it.Guard.Harm(object, live)
	if harm == "" || listed && applied {
		return Takeover{}, false
	}
	ref := kubeobj.RefOf(live)
	return Takeover{Name: ref.String(), Harm: ref.Title() + " is not slipway's, and " + harm}, true
}

// refuseUnplanned refuses a takeover that the plan did not show.
func (p *planner) refuseUnplanned(it *item, object, live kubeobj.Object) error {
	found, takes := p.takeover(it, object, live)
	if !takes || slices.Contains(it.Takeovers, found) {
		return nil
	}
	return found.Unplanned()
}

// recheck looks at all of a guarded add-on's objects before the first is applied, since some may have appeared after the plan.
func (p *planner) recheck(ctx context.Context, api *kube.Client, it *item, objects []kubeobj.Object) error {
	if it.Guard == nil {
		return nil
	}
	return wait.Until(ctx, "a look at what is installed", ApplyLimit, func(ctx context.Context) error {
		if err := it.Guard.Check(ctx, api); err != nil {
			return permanentIfFinal(err)
		}
		return permanentIfFinal(wait.Few(wait.Each(objects, func(_ int, object kubeobj.Object) error {
			live, err := api.Live(ctx, object)
			if err != nil && !kube.UnknownKind(err) {
				return err
			}
			return p.refuseUnplanned(it, object, live)
		})))
	})
}

// guardedApplier looks once more at each object, just before it is sent.
func (p *planner) guardedApplier(it *item) Applier {
	applier := p.applier()
	claim := applier.Claim
	applier.Claim = func(object, live kubeobj.Object) error {
		if err := p.refuseUnplanned(it, object, live); err != nil {
			return err
		}
		return claim(object, live)
	}
	return applier
}
