package helm

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"slipway/internal/addon"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// Releases implements addon.Releases.
type Releases struct{ UID string }

// Health implements addon.Releases.
func (Releases) Health(ctx context.Context, api *kube.Client, target addon.Release) error {
	h, err := readHistory(ctx, api, target, nil)
	if err != nil {
		return err
	}
	if h.status() != common.StatusDeployed {
		return fmt.Errorf("%s is %s", target.Title(), h.status())
	}
	objects, err := h.objectsOf(h.last())
	if err == nil {
		err = wait.Few(wait.Each(kubeobj.Refs(objects), func(_ int, ref kubeobj.Ref) error { return api.ObjectReady(ctx, ref) }))
	}
	return h.mask().Error(err)
}

func (h history) mask() kubeobj.Mask { return kubeobj.Mask{Secrets: formerSecrets(h.recent, nil)} }

func (r Releases) owns(h history) bool {
	return h.last() != nil && h.last().Labels[ownerLabel] == r.UID
}

// Removal implements addon.Releases.
func (r Releases) Removal(ctx context.Context, api *kube.Client, target addon.Release, stays addon.Stays) (found addon.Comparison, _ error) {
	h, err := readHistory(ctx, api, target, stays)
	if err != nil || !r.owns(h) {
		return found, err
	}
	found.Changes = []plan.Change{{Action: plan.Delete, Subject: target.Title()}}
	if h.status() != common.StatusUninstalled {
		found.Changes = append(found.Changes, hookChanges(h.last().Hooks, release.HookPreDelete, release.HookPostDelete)...)
	}
	leftovers, err := h.leftovers(ctx, nil)
	for _, live := range leftovers {
		found.Delete(kubeobj.RefOf(live), "")
	}
	return found, err
}

// Uninstall removes the release.
// It keeps the history until the last object has gone, so that a run which is cut short finds them again.
func (r Releases) Uninstall(ctx context.Context, api *kube.Client, target addon.Release, stays addon.Stays) error {
	// Helm's waits keep the context that the history is read with, so their mask must come before the history does.
	var h history
	ctx = wait.WithMask(ctx, func(seen string) string { return h.mask().Replacer().Replace(seen) })
	h, err := readHistory(ctx, api, target, stays)
	if err != nil || !r.owns(h) {
		return err
	}
	if h.status() != common.StatusUninstalled {
		if err := h.uninstall(ctx); err != nil {
			return h.mask().Error(err)
		}
	}
	leftovers, err := h.leftovers(ctx, nil)
	if err == nil {
		err = deleteAll(ctx, api, leftovers)
	}
	if err != nil {
		return err
	}
	// Helm only forgets a release that is uninstalled already. The namespace that held it may have gone with it.
	forget := action.NewUninstall(h.helm)
	forget.IgnoreNotFound = true
	_, err = forget.Run(h.Name)
	return err
}

func (h history) uninstall(ctx context.Context) error {
	// Helm would also give up on a manifest with a kind that has gone.
	leftovers, err := h.leftovers(ctx, nil)
	if err == nil {
		err = h.narrow(h.last(), func(ref kubeobj.Ref) bool { return slices.Contains(kubeobj.Refs(leftovers), ref) })
	}
	if err != nil {
		return err
	}
	uninstall := action.NewUninstall(h.helm)
	uninstall.KeepHistory = true
	uninstall.WaitStrategy = helmkube.StatusWatcherStrategy
	uninstall.Timeout = addon.HealthLimit
	_, err = uninstall.Run(h.Name)
	return err
}
