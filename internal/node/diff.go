package node

import (
	"strings"

	"slipway/internal/plan"
	"slipway/internal/redact"
)

// WithheldDiff is the detail of a change that has no diff because of what the machine holds now.
const WithheldDiff = "no diff, since the file on the node may hold a secret"

// mayShow reports whether the file on the machine can be shown in a diff against the wanted content.
// What the file is about to become says nothing of what it is, so the evidence is on the machine:
// every release writes a secret for root alone. Whoever has changed the mode by hand is covered by a look at the lines.
func (f fileState) mayShow(wanted string) bool {
	const readableByAll = 0o004
	if f.mode&readableByAll == 0 {
		return false
	}
	for line := range strings.Lines(f.content) {
		if redact.HasLogin(line) && !strings.Contains(wanted, line) {
			return false
		}
	}
	return true
}

// describeContent gives the change its diff, or says why there is none.
// The new content is withheld with the old, since it may repeat the secret.
func describeContent(change *plan.Change, have fileState, wanted File) {
	if change.Action == plan.Update && !have.mayShow(string(wanted.Content)) {
		change.Detail = WithheldDiff
		return
	}
	change.Diff = plan.Diff(have.content, string(wanted.Content))
}
