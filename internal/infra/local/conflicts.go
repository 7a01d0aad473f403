package local

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/fail"
)

// refuseConflicts stops a run that would need another owner's names, or a setting that cannot change.
func (p *Provider) refuseConflicts() error {
	var taken []string
	owner := ""
	// A restore brings the UID back without the record of what was made with it.
	recorded := p.Ledger.Read().Network.IsValid()
	for _, machine := range p.containerSuffixes() {
		if c, exists := p.found[p.containerName(machine)]; exists && (!recorded || !p.owns(c.Config.Labels)) {
			taken, owner = append(taken, "container "+c.Name), c.Config.Labels[uidLabel]
		}
	}
	if n, exists := p.network(); exists && (!recorded || !p.owns(n.Labels)) {
		taken, owner = append(taken, "network "+n.Name), n.Labels[uidLabel]
	}
	if len(taken) > 0 {
		next := "choose another name or --workspace"
		if owner != "" {
			next = fmt.Sprintf("use the state folder that made them, or run slipway recover if that is lost, or %s; to discard them, remove all that has the label %s=%s", next, uidLabel, owner)
		}
		return fail.Refused.Errorf("these exist and are not in this cluster's state: %s", strings.Join(taken, ", ")).Then("%s", next)
	}

	settings := p.Config.Provider.Local
	var changed []error
	if settings.Engine != "" && settings.Engine != p.wanted.Engine {
		changed = append(changed, fmt.Errorf("provider.local.engine cannot change from %s to %s", p.wanted.Engine, settings.Engine))
	}
	if settings.Subnet.IsValid() && settings.Subnet != p.wanted.Network {
		changed = append(changed, fmt.Errorf("provider.local.subnet cannot change from %s to %s", p.wanted.Network, settings.Subnet))
	}
	if settings.PublishPorts && !p.publishesPorts() {
		changed = append(changed, errors.New("provider.local.publishPorts cannot be turned on for a cluster that exists"))
	}
	if n, exists := p.network(); exists && settings.Isolated != (n.Labels[isolatedLabel] != "") {
		changed = append(changed, errors.New("provider.local.isolated cannot change for a cluster that exists"))
	}
	if len(changed) > 0 {
		return fail.Refused.Errorf("%w", errors.Join(changed...)).Then("put the old value back, or destroy the cluster first")
	}
	return nil
}

// containerSuffixes names every container that the file asks for, without the cluster's name.
func (p *Provider) containerSuffixes() []string {
	suffixes := []string{balancerSuffix}
	for _, n := range p.Config.Nodes() {
		suffixes = append(suffixes, n.Name)
	}
	return suffixes
}

func (p *Provider) createsContainers() bool {
	return slices.ContainsFunc(p.containerSuffixes(), func(suffix string) bool {
		return !p.found[p.containerName(suffix)].hasRun()
	})
}
