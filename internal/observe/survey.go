package observe

import (
	"context"
	"slices"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/supply"
)

// SurveyRequest says what a survey is for.
type SurveyRequest struct {
	Query
	// SecurityUpgrades raises versions to their floors, which only plan and apply may do.
	SecurityUpgrades bool
	// Join is for the provider's steps. It returns what a machine that joins by itself needs in its user data.
	Join func(machine string) infra.JoinConfig
}

// Survey finds out all that the stages depend on. It refuses an edit that cannot be carried out as soon as that shows.
func (o *Observer) Survey(ctx context.Context, request SurveyRequest) (*model.Survey, error) {
	look, err := o.Inventory(ctx, request.Query)
	if err != nil {
		return nil, err
	}
	o.SkipIfAsked(ctx, look.Inventory)
	survey := &model.Survey{Inventory: look.Inventory}
	survey.Replacements, err = lifecycle.Replacements(look.Inventory)
	if err != nil {
		return nil, err
	}
	layout := lifecycle.Without(look.Layout(o.Spec), survey.Replacements.Dead)
	if err := lifecycle.CheckEdits(o.Spec, look.Inventory, layout); err != nil {
		return nil, err
	}
	if err := o.chooseVersions(ctx, survey, request.SecurityUpgrades); err != nil {
		return nil, err
	}

	skip := slices.Concat(survey.Replacements.Dead, look.Waiting, look.SkippedNames())
	survey.Machines, err = look.Provider.Plan(ctx, infra.Inputs{Skip: skip, Join: request.Join})
	if err != nil {
		return nil, err
	}
	// Blocked access is found first, because the checks below would take an unreachable node for dead.
	survey.Blocked = o.Remote.Unreachable(ctx, survey.Machines.AccessRepair.Behind)
	if len(survey.Blocked) > 0 {
		return survey, nil
	}

	if err := o.checkReplacements(ctx, survey); err != nil {
		return nil, err
	}
	survey.Removals, err = o.Removals(ctx, look.Inventory, layout, lifecycle.Removed(look.State, layout))
	if err != nil {
		return nil, err
	}
	if look.State.HoldsData() {
		survey.Waypoint, err = o.Supply.Waypoint(ctx, look.State, survey.Versions)
	}
	return survey, err
}

func (o *Observer) chooseVersions(ctx context.Context, survey *model.Survey, securityUpgrades bool) error {
	versions, err := o.Supply.Resolve(ctx, survey.State)
	if err != nil {
		return err
	}
	chosen := supply.SecurityUpgrades{Versions: versions}
	// Nobody has asked for these upgrades, so they wait for a skipped server and do not hold up the rest of the plan.
	skipsServer := len(survey.SkippedWith(config.ControlPlane, config.Etcd)) > 0
	if securityUpgrades && !skipsServer && !o.etcdNeedsRoomFirst(ctx, survey.Inventory, versions) {
		chosen = o.Supply.PlanSecurityUpgrades(ctx, survey.Inventory, versions)
	}
	survey.Versions = chosen.Versions
	survey.VersionWarnings = o.Supply.Warnings(survey.State, chosen)
	return lifecycle.CheckVersions(o.Spec, survey.State, survey.Versions)
}

// checkReplacements finds the claims that the replacements lose, and refuses if the new machines' artifacts are not available.
func (o *Observer) checkReplacements(ctx context.Context, survey *model.Survey) error {
	names := survey.Replacements.All()
	if len(names) == 0 {
		return nil
	}
	survey.Replacements.Claims = o.claims(ctx, survey.Inventory, survey.Replacements.Live)
	refs, err := lifecycle.ArtifactsForRemaking(o.Spec, survey.Inventory, survey.Versions, names)
	if err != nil {
		return err
	}
	return o.Supply.Check(ctx, refs)
}
