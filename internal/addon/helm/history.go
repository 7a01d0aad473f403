package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"

	"slipway/internal/addon"
	"slipway/internal/addon/manifest"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

// ownerLabel is on a release that slipway has installed, and not on one that it has taken on.
const ownerLabel = "slipway-owner"

// history is a release as the cluster has it.
type history struct {
	addon.Release
	api  *kube.Client
	helm *action.Configuration
	// recent are the revisions whose objects may exist, oldest first: the last that succeeded, and those since.
	recent []*release.Release
	// all are those that Helm has kept, oldest first.
	all   []*release.Release
	stays addon.Stays
}

// readHistory is empty without an API.
func readHistory(ctx context.Context, api *kube.Client, target addon.Release, stays addon.Stays) (h history, err error) {
	h = history{Release: target, api: api, stays: stays}
	if api == nil {
		return h, nil
	}
	if h.helm, err = configure(ctx, api, target.Namespace); err != nil {
		return h, err
	}
	stored, err := h.helm.Releases.History(target.Name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return h, fmt.Errorf("reading %s: %w", target.Title(), err)
	}
	for _, revision := range stored {
		h.recent = append(h.recent, revision.(*release.Release))
	}
	slices.SortFunc(h.recent, func(a, b *release.Release) int { return a.Version - b.Version })
	h.all = h.recent
	for i, revision := range slices.Backward(h.recent) {
		if succeeded(revision) {
			h.recent = h.recent[i:]
			break
		}
	}
	return h, nil
}

func succeeded(r *release.Release) bool {
	return r.Info.Status == common.StatusDeployed || r.Info.Status == common.StatusSuperseded
}

// last is nil if there is no release.
func (h history) last() *release.Release {
	if len(h.recent) == 0 {
		return nil
	}
	return h.recent[len(h.recent)-1]
}

func (h history) status() common.Status {
	if h.last() == nil {
		return common.StatusUninstalled
	}
	return h.last().Info.Status
}

// installed reports whether the release has ever been whole, so that its next revision is an upgrade.
func (h history) installed() bool {
	return h.status() != common.StatusUninstalled && h.status() != common.StatusUninstalling && succeeded(h.recent[0])
}

// cutShort reports whether Helm would take the release to be in the middle of somebody's work.
func (h history) cutShort() bool {
	return h.status().IsPending() || h.status() == common.StatusUninstalling
}

func (h history) objectsOf(r *release.Release) ([]kubeobj.Object, error) {
	objects, err := manifest.Parse([]byte(r.Manifest))
	if err != nil {
		return nil, fmt.Errorf("revision %d of %s: %w", r.Version, h.Title(), err)
	}
	return addon.Place(h.api, objects, h.Namespace), nil
}

// leftovers returns the release's live objects, but for those that are to stay and those that ask to be kept.
func (h history) leftovers(ctx context.Context, staying []kubeobj.Ref) (lives []kubeobj.Object, _ error) {
	seen := slices.Clone(staying)
	for _, revision := range slices.Backward(h.recent) {
		objects, err := h.objectsOf(revision)
		if err != nil {
			return nil, err
		}
		for _, object := range slices.Backward(objects) {
			ref := kubeobj.RefOf(object)
			if slices.Contains(seen, ref) {
				continue
			}
			seen = append(seen, ref)
			live, err := h.api.Get(ctx, ref)
			stays := !h.Holds(live) || live.GetAnnotations()[helmkube.ResourcePolicyAnno] == helmkube.KeepPolicy
			if !stays && h.stays != nil {
				stays, err = h.stays(ctx, live)
			}
			if err != nil {
				return nil, err
			}
			if !stays {
				lives = append(lives, live)
			}
		}
	}
	return lives, nil
}

// narrow leaves in a revision only the objects that pass, since Helm deletes whatever a revision names, whoever has it now.
func (h history) narrow(revision *release.Release, passes func(kubeobj.Ref) bool) error {
	objects, err := h.objectsOf(revision)
	if err != nil {
		return err
	}
	remaining := slices.DeleteFunc(slices.Clone(objects), func(object kubeobj.Object) bool { return !passes(kubeobj.RefOf(object)) })
	if len(remaining) == len(objects) {
		return nil
	}
	text, err := encodeAll(remaining)
	if err != nil {
		return err
	}
	// With another description, the revision no longer passes for the file's.
	revision.Manifest = text.String()
	revision.Info.Description = descriptionStart + "that it no longer matches"
	return h.helm.Releases.Update(revision)
}
