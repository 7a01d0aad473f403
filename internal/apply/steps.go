package apply

import (
	"slices"

	"slipway/internal/fail"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/rollout"
)

// steps puts the plan together: the stages, then the replacements, then the add-ons. It does no I/O on the cluster.
func steps(
	env *ops.Env, survey *model.Survey, c *reconcile.Comparison, found addonComparison, run *rollout.Runner, request Request,
) (*plan.Plan, error) {
	inputs := reconcile.Inputs{Machines: survey.Machines}
	replaced := request.replaced(survey)
	var err error
	inputs.Replacements, err = reconcile.ReplacementSteps(c, replaced, request.Replace)
	if err != nil {
		return nil, err
	}
	if found.work != nil {
		inputs.Addons = reconcile.Addons{Essential: found.work.Essential, Others: found.work.Steps}
	}
	p, err := env.Steps(c, run, inputs)
	if err != nil {
		return nil, err
	}

	p.Warnings = slices.Concat(p.Warnings, lifecycle.Warnings(survey, c.First().Draft), replaced.Claims.Warnings)
	p.Removes = slices.Concat(survey.Removals.Removes(), replaced.Live, replaced.Claims.Names())
	switch {
	case found.err != nil && found.canWait && !p.Empty() && !c.NeedsCloudController():
		// A chart's repository that is down must not keep a cluster from being repaired.
		p.Warnings = append(p.Warnings, "the add-ons are left for another apply: "+fail.Headline(found.err))
		p.Partial = true
	case found.err != nil:
		return nil, found.err
	case found.work != nil:
		found.work.Describe(p)
	}
	adviseOnKubeconfigs(p, env, survey.Inventory)
	return p, nil
}
