package cluster

import (
	"slipway/internal/plan"
	"slipway/internal/state"
)

// recipientChanges are those to who can read the state.
func (c *Cluster) recipientChanges() (changes []plan.Change) {
	readers := c.ledger.store.ReaderChanges()
	for _, reader := range readers.Added {
		changes = append(changes, plan.Change{Action: plan.Create, Subject: "recipient " + reader.Key, Detail: reader.Name})
	}
	for _, reader := range readers.Removed {
		changes = append(changes, plan.Change{Action: plan.Delete, Subject: "recipient " + reader.Key, Detail: reader.Name})
	}
	return changes
}

// recipientWarnings says what a removed key's holder keeps, and what ends that.
func (c *Cluster) recipientWarnings(p *plan.Plan) (warnings []string) {
	readers := c.ledger.store.ReaderChanges()
	if readers.Unlisted != "" && followsFile(p) {
		warnings = append(warnings, "your own key "+readers.Unlisted+" is not in state.recipients, so the next apply by anyone else removes it")
	}
	if p.Empty() || c.options.LeavesCluster || c.destroying {
		return warnings
	}
	for _, reader := range readers.Removed {
		warnings = append(warnings, describeReader(reader)+" will not open later states or backups, but "+c.leaverKeeps())
	}
	for _, reader := range readers.Returning {
		if followsFile(p) {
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

func (c *Cluster) leaverKeeps() string {
	if c.Attached() {
		return "its holder has seen any generated deploy key, so replace that"
	}
	// Whoever can log in to a control plane can read each new key there, so their access ends first.
	const first = "its holder has seen the cluster's keys, so a rotation must follow: " +
		"take away their own access to the machines, then run slipway rotate login-key"
	if c.distro.PKI().IssuesCertificates() {
		return first + " and rotate encryption-key; only a new cluster replaces this distribution's CAs and tokens"
	}
	return first + ", rotate ca, rotate service-account and rotate encryption-key, in that order"
}
