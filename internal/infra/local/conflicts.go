package local

import (
	"errors"
	"fmt"
	"strings"

	"slipway/internal/fail"
)

// refuseTakenNames refuses if a container or the network that the cluster needs exists and is not in its state.
func (o *observed) refuseTakenNames() error {
	var taken []string
	var owner string
	note := func(subject string, labels map[string]string) {
		// A restore brings the UID back without the record of what was made with it.
		if !o.record.Network.IsValid() || !o.owns(labels) {
			taken = append(taken, subject)
			owner = labels[uidLabel]
		}
	}
	for _, machine := range o.containerSuffixes() {
		if c, exists := o.containers[o.containerName(machine)]; exists {
			note("container "+c.Name, c.Config.Labels)
		}
	}
	if n, exists := o.network(); exists {
		note("network "+n.Name, n.Labels)
	}
	if len(taken) == 0 {
		return nil
	}
	refusal := fail.Refused.Errorf("these exist and are not in this cluster's state: %s", strings.Join(taken, ", "))
	if owner == "" {
		return refusal.Then("choose another name or --workspace")
	}
	return refusal.Then("use the state folder that made them, or run slipway recover if that is lost, "+
		"or choose another name or --workspace; to discard them, remove all that has the label %s=%s", uidLabel, owner)
}

// refuseFixedEdits refuses an edit of a setting that cannot change once the cluster exists.
func (o *observed) refuseFixedEdits() error {
	settings := o.Config.Provider.Local
	var changed []error
	if settings.Engine != "" && settings.Engine != o.wanted.Engine {
		changed = append(changed, fmt.Errorf("provider.local.engine cannot change from %s to %s", o.wanted.Engine, settings.Engine))
	}
	if settings.Subnet.IsValid() && settings.Subnet != o.wanted.Network {
		changed = append(changed, fmt.Errorf("provider.local.subnet cannot change from %s to %s",
			o.wanted.Network, settings.Subnet))
	}
	if settings.PublishPorts && !o.publishesPorts() {
		changed = append(changed, errors.New("provider.local.publishPorts cannot be turned on for a cluster that exists"))
	}
	n, exists := o.network()
	isolated := n.Labels[isolatedLabel] != ""
	if exists && settings.Isolated != isolated {
		changed = append(changed, errors.New("provider.local.isolated cannot change for a cluster that exists"))
	}
	if len(changed) == 0 {
		return nil
	}
	return fail.Refused.Errorf("%w", errors.Join(changed...)).Then("put the old value back; to change it, then run slipway destroy, make the edit again and apply")
}
