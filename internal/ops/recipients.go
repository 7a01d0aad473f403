package ops

import (
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/state"
)

// RecipientWarnings warns of changes to who can read the state. For a removed key, it says what its holder has seen, and what to rotate.
// savesState is false for a command that leaves the recipients as they are.
func (e *Env) RecipientWarnings(p *plan.Plan, savesState bool) (warnings []string) {
	readers := e.Store.File.ReaderChanges()
	if readers.Unlisted != "" && p.FollowsFile() {
		warnings = append(warnings,
			"your own key "+readers.Unlisted+" is not in state.recipients, so the next apply by anyone else removes it")
	}
	if p.Empty() || !savesState || p.Purpose == plan.Destroy {
		return warnings
	}
	for _, reader := range readers.Removed {
		warnings = append(warnings, describeReader(reader)+" will not open later states or backups, but "+e.formerReaderKeeps())
	}
	for _, reader := range readers.Returning {
		if p.FollowsFile() {
			warnings = append(warnings, describeReader(reader)+" was removed earlier, and this plan lets it read the state again")
		}
	}
	return warnings
}

func describeReader(reader state.Reader) string {
	if reader.Name == "" {
		return "the key " + reader.Key
	}
	return "the key " + reader.Key + " (" + reader.Name + ")"
}

func (e *Env) formerReaderKeeps() string {
	if e.Attached != nil {
		return "its holder has seen any generated deploy key, so replace that"
	}
	// Whoever can log in to a control plane can read each new key there, so their access ends first.
	const first = "its holder has seen the cluster's keys, so a rotation must follow: " +
		"take away their own access to the machines, then run slipway rotate login-key"
	if e.Spec.Distro.PKI().CanRotate(pki.CAs) != nil {
		return first + " and rotate encryption-key; only a new cluster replaces this distribution's CAs and tokens"
	}
	return first + ", rotate ca, rotate service-account and rotate encryption-key, in that order"
}
