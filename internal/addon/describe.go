package addon

import (
	"maps"
	"slices"

	"slipway/internal/plan"
)

// Describe adds to a plan what the user must know of the work, beyond its steps.
func (w *Work) Describe(p *plan.Plan) {
	p.Warnings = append(p.Warnings, w.Warnings...)
	p.Versions = append(p.Versions, w.Versions...)
	p.Removes = append(p.Removes, slices.Sorted(maps.Keys(w.Removes))...)
	p.Groups = w.Removes
	p.Takeovers = w.Takeovers
	p.Notes = w.Notes
}
