package helm

import (
	"context"
	"fmt"

	"helm.sh/helm/v4/pkg/release/common"

	"slipway/internal/addon"
	"slipway/internal/kube"
)

// Outcome is what has become of a release that another program installs.
type Outcome struct {
	// Installed is set once any revision has succeeded.
	Installed bool
	// Failure is Helm's own account of the last revision, if that failed.
	Failure string
}

// OutcomeOf reads from the release's history how its last revision ended.
func OutcomeOf(ctx context.Context, api *kube.Client, target addon.Release) (Outcome, error) {
	h, err := readHistory(ctx, api, target, nil)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Installed: h.installed()}
	if h.status() == common.StatusFailed {
		outcome.Failure = fmt.Sprintf("revision %d of %s failed: %s", h.last().Version, target.Title(), h.last().Info.Description)
	}
	return outcome, nil
}

// ForgetFailures deletes the records of the revisions that have failed since the last good one. It touches none of their objects.
func ForgetFailures(ctx context.Context, api *kube.Client, target addon.Release) error {
	h, err := readHistory(ctx, api, target, nil)
	if err != nil {
		return err
	}
	for _, revision := range h.recent {
		if revision.Info.Status != common.StatusFailed {
			continue
		}
		if _, err := h.helm.Releases.Delete(target.Name, revision.Version); err != nil {
			return fmt.Errorf("deleting the record of revision %d of %s: %w", revision.Version, target.Title(), err)
		}
	}
	return nil
}
