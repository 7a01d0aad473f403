package plan

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/redact"
)

const (
	maxSavedMiB = 64
	maxListed   = 5
	planAgain   = "run `slipway plan --out FILE` again, review it, and run `slipway apply --plan FILE`"
)

// Save writes the plan's Document, in one Write. It is redacted, since a saved plan is passed round
// for review; the fingerprint still covers what is hidden.
func (p *Plan) Save(w io.Writer) error {
	enc := json.NewEncoder(redact.Writer(w))
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(p.Document())
}

// ReadSaved reads what Save wrote.
func ReadSaved(r io.Reader) (*Document, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSavedMiB<<20+1))
	if err != nil {
		return nil, fail.Invalid.Errorf("reading the saved plan: %w", err).Then(planAgain)
	}
	if len(data) > maxSavedMiB<<20 {
		return nil, fail.Invalid.Errorf("not a saved plan: larger than %d MiB", maxSavedMiB).Then(planAgain)
	}
	var doc Document
	err = json.Unmarshal(data, &doc)
	switch {
	// First, because another format may not fit these types.
	case doc.Format != 0 && doc.Format != Format:
		return nil, fail.Invalid.Errorf("the saved plan has format %d, and this slipway reads format %d", doc.Format, Format).Then(planAgain)
	case err != nil:
		return nil, fail.Invalid.Errorf("not a saved plan: %w", err).Then(planAgain)
	case doc.Format == 0 || doc.Cluster == "" || doc.Steps == nil || doc.Fingerprint == "":
		return nil, fail.Invalid.Errorf("not a saved plan: it needs format, cluster, steps and fingerprint").Then(planAgain)
	}
	return &doc, nil
}

// Matches refuses unless p is still the plan that was saved.
func (p *Plan) Matches(saved *Document) error {
	if saved.Cluster != p.Cluster {
		return fail.Refused.Errorf("the saved plan is for cluster %q, not %q", saved.Cluster, p.Cluster).
			Then("check -f and --workspace, or %s", planAgain)
	}
	// What was reviewed is the steps, so a matching fingerprint alone is not enough.
	differences := compareSteps(saved.Steps, p.Steps)
	current := saved.Fingerprint == p.fingerprint()
	switch {
	case current && differences == "" && saved.Changes != p.Empty():
		return nil
	case current:
		return fail.Refused.Errorf("the saved plan was edited after it was made%s", differences).Then(planAgain)
	case differences != "":
		return fail.Refused.Errorf("the saved plan is out of date%s", differences).Then(planAgain)
	}
	return fail.Refused.Errorf("the saved plan is out of date: the file or the state has changed since it was made").Then(planAgain)
}

// compareSteps returns an indented line, newline first, for each kind of difference.
func compareSteps(saved, now []Step) string {
	unmatched := make(map[string]*Step, len(now))
	for i := range now {
		unmatched[now[i].ID] = &now[i]
	}
	var added, gone, changed []string
	for _, was := range saved {
		switch is, ok := unmatched[was.ID]; {
		case !ok:
			gone = append(gone, was.ID)
		case redact.Text(is.shown()) != redact.Text(was.shown()):
			changed = append(changed, was.ID)
		}
		delete(unmatched, was.ID)
	}
	for _, s := range now {
		if unmatched[s.ID] != nil {
			added = append(added, s.ID)
		}
	}
	return listSteps("added", added) + listSteps("gone", gone) + listSteps("changed", changed)
}

func listSteps(label string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	line := fmt.Sprintf("\n  steps %s: %s", label, strings.Join(ids[:min(len(ids), maxListed)], ", "))
	if len(ids) > maxListed {
		line += fmt.Sprintf(" and %d more", len(ids)-maxListed)
	}
	return line
}
