package helm

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"

	"slipway/internal/addon"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// keptRevisions is stock helm's default.
const keptRevisions = 10

// Install implements addon.Chart.
func (c *Chart) Install(ctx context.Context, api *kube.Client) error {
	in, err := c.intend(ctx, api)
	if err != nil {
		return err
	}
	ctx = wait.WithMask(ctx, in.mask.Replacer().Replace)
	if in.current() {
		return in.repair(ctx)
	}
	if in.needsConsent() && !c.takesOver {
		return in.takeover().Unplanned()
	}
	if err = c.prepare(ctx, in); err == nil {
		err = c.revise(ctx, in)
	}
	return in.mask.Error(err)
}

// repair applies the revision's own objects. A new one would run hooks, and might render otherwise than the plan showed.
func (in intent) repair(ctx context.Context) error {
	objects, err := in.deployed()
	if err == nil {
		err = in.applier().Apply(ctx, in.api, objects)
	}
	if err != nil {
		return err
	}
	return in.mask.Error(wait.ForAll(ctx, "the release to be healthy", addon.HealthLimit, kubeobj.Refs(objects), in.api.RolledOut))
}

// prepare clears up after revisions that failed or were cut short, which Helm does not do.
func (c *Chart) prepare(ctx context.Context, in intent) error {
	next, err := c.render(ctx, in.history)
	if err != nil {
		return err
	}
	leftovers, err := in.leftovers(ctx, kubeobj.Refs(slices.Concat(next.definitions, next.objects)))
	if err != nil {
		return err
	}
	for _, ref := range kubeobj.Refs(leftovers) {
		if ref.HoldsData() && !slices.Contains(c.shown, ref) {
			return fail.Failed.Errorf("the next revision would delete %s, which the plan could not show", ref.Title()).Then("apply again")
		}
	}
	if in.installed() {
		// Helm deletes those of the last good revision itself, once the new objects are there.
		good, err := in.objectsOf(in.recent[0])
		if err != nil {
			return err
		}
		known := slices.Concat(kubeobj.Refs(next.objects), kubeobj.Refs(leftovers))
		if err := in.narrow(in.recent[0], func(ref kubeobj.Ref) bool { return slices.Contains(known, ref) }); err != nil {
			return err
		}
		leftovers = slices.DeleteFunc(leftovers, func(live kubeobj.Object) bool {
			return slices.Contains(kubeobj.Refs(good), kubeobj.RefOf(live))
		})
	}
	if err := deleteAll(ctx, in.api, leftovers); err != nil {
		return err
	}
	if err := in.makeMissing(ctx, next); err != nil || !in.cutShort() {
		return err
	}
	in.last().SetStatus(common.StatusFailed, fmt.Sprintf("Left %s by a run that was cut short", in.status()))
	return in.helm.Releases.Update(in.last())
}

func (in intent) makeMissing(ctx context.Context, next *rendering) error {
	missing, err := in.missing(ctx, next, nil)
	if err != nil {
		return err
	}
	applier := addon.Applier{Manager: manager, Claim: func(_, _ kubeobj.Object) error { return nil }}
	err = applier.Apply(ctx, in.api, missing)
	if err != nil {
		return err
	}
	// Helm cannot save a release in a namespace that only the release would make.
	own := slices.DeleteFunc(slices.Clone(next.objects), func(object kubeobj.Object) bool {
		return kubeobj.RefOf(object) != kubeobj.Namespace(in.Namespace)
	})
	return in.applier().Apply(ctx, in.api, own)
}

func (c *Chart) revise(ctx context.Context, in intent) error {
	loaded, err := c.load(ctx)
	if err != nil {
		return err
	}
	// The one that read the history may not know the kinds that have been made since.
	helm, err := configure(ctx, in.api, in.Namespace)
	if err != nil {
		return err
	}
	// Helm returns at once when its context ends, which would lose what the wait last saw. The waits end with ours.
	unending := context.WithoutCancel(ctx)
	if in.installed() {
		up := action.NewUpgrade(helm)
		up.Namespace = in.Namespace
		up.Description = in.description
		up.Labels = in.labels
		up.PostRenderer = c.postRenderer()
		up.ServerSideApply = "true"
		up.ForceConflicts = true
		up.ResetValues = true
		up.MaxHistory = keptRevisions
		up.WaitStrategy = helmkube.StatusWatcherStrategy
		up.Timeout = addon.HealthLimit
		up.DisableOpenAPIValidation = true
		_, err = up.RunWithContext(unending, in.Name, loaded, in.values)
		return err
	}
	first := action.NewInstall(helm)
	first.ReleaseName = in.Name
	first.Namespace = in.Namespace
	first.Description = in.description
	first.Labels = in.labels
	first.PostRenderer = c.postRenderer()
	first.Replace = true
	first.ForceConflicts = true
	first.SkipCRDs = true
	first.WaitStrategy = helmkube.StatusWatcherStrategy
	first.Timeout = addon.HealthLimit
	first.DisableOpenAPIValidation = true
	_, err = first.RunWithContext(unending, loaded, in.values)
	return err
}

func deleteAll(ctx context.Context, api *kube.Client, lives []kubeobj.Object) error {
	for _, live := range lives {
		if err := api.Delete(ctx, live); err != nil {
			return err
		}
	}
	return wait.ForAll(ctx, "the objects to go", addon.HealthLimit, kubeobj.Refs(lives), api.Gone)
}
