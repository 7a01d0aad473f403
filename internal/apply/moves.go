package apply

import (
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/plan"
)

// adviseOnKubeconfigs says what a control plane's new address means for users: in the plan, and again when the run ends.
func adviseOnKubeconfigs(p *plan.Plan, env *ops.Env, inv *model.Inventory) {
	advice := lifecycle.KubeconfigAdvice(env.Spec, inv)
	if advice == "" {
		return
	}
	p.Warnings = append(p.Warnings, advice)
	others := p.Notes
	p.Notes = func() (notes []string) {
		if others != nil {
			notes = others()
		}
		return append(notes, "Note that "+advice+".")
	}
}
