package apply

import (
	"context"

	"slipway/internal/addon"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/record"
)

// addonComparison is the outcome of comparing the file's add-ons with the cluster. It is zero if the plan does not cover them.
type addonComparison struct {
	work *addon.Work
	err  error
	// canWait is set if err is a failure that may pass, and the cluster already exists.
	canWait bool
}

func observeAddons(
	ctx context.Context, env *ops.Env, survey *model.Survey, snapshot *model.Snapshot, git *record.GitAccess,
) addonComparison {
	if git == nil {
		return addonComparison{}
	}
	// Without an API, each add-on is compared during the run.
	api, _ := env.Observer().API(survey.Inventory)
	target := env.AddonTarget(api)
	for _, m := range snapshot.Manifests {
		target.Reserved = append(target.Reserved, kubeobj.Refs(m.Objects)...)
	}
	work, err := env.Addons.Planner.Plan(ctx, target, env.Addons.List(survey.Versions.Kubernetes, *git))
	if err != nil {
		return addonComparison{err: err, canWait: fail.KindOf(err) == fail.Failed && ctx.Err() == nil && !target.Empty}
	}
	return addonComparison{work: work}
}
