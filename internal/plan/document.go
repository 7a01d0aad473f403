package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Format is the version of Document that this program writes and reads.
const Format = 1

// Document is a plan as JSON, for scripts and for review.
type Document struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	// Changes is false when there is nothing to do.
	Changes bool `json:"changes"`
	// Summary holds the lines with which the printed plan opens.
	Summary  []string        `json:"summary,omitempty"`
	Versions []VersionChange `json:"versions,omitempty"`
	Steps    []Step          `json:"steps"`
	Warnings []string        `json:"warnings"`
	Removes  []string        `json:"removes,omitempty"`
	Price    *Price          `json:"monthlyPrice,omitempty"`
	Kept     []string        `json:"kept,omitempty"`
	// Fingerprint covers what the plan was made from and all that it would do, shown or not.
	Fingerprint string `json:"fingerprint"`
}

// Document returns the JSON form of a sealed plan.
func (p *Plan) Document() Document {
	return Document{
		Format:      Format,
		Cluster:     p.Cluster,
		Changes:     !p.Empty(),
		Summary:     p.Summary(),
		Versions:    p.Versions,
		Steps:       append([]Step{}, p.Steps...),
		Warnings:    append([]string{}, p.Warnings...),
		Removes:     p.Removes,
		Price:       p.Price,
		Kept:        p.Kept,
		Fingerprint: p.fingerprint(),
	}
}

// fingerprint leaves out prices, warnings, which count down days, and the order of steps, which is only for display.
func (p *Plan) fingerprint() string {
	steps := make([]string, len(p.Steps))
	for i, s := range p.Steps {
		text := []byte(s.shown())
		for _, c := range s.Changes {
			text = fmt.Appendf(text, " %q", c.Basis)
		}
		steps[i] = fmt.Sprintf("%x", sha256.Sum256(text))
	}
	slices.Sort(steps)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", p.Cluster, p.Basis, steps)))
}

// shown is an unambiguous encoding of what a reviewer sees of the step. It is the same after a trip through JSON.
func (s *Step) shown() string {
	var b strings.Builder
	line := func(fields ...string) {
		for _, f := range fields {
			// The conversion replaces invalid UTF-8 just as encoding/json does.
			fmt.Fprintf(&b, "%q", string([]rune(f)))
		}
		b.WriteByte('\n')
	}
	line(s.ID, s.Node, s.Summary, s.Disruption)
	line(slices.Sorted(slices.Values(s.After))...)
	for _, c := range s.Changes {
		line(string(c.Action), c.Subject, c.Detail, c.Diff)
	}
	return b.String()
}
