package config

import (
	"fmt"
	"time"
)

const shortValidity = 7 * 24 * time.Hour

// Warnings lists what is allowed but probably not meant.
func (c *Cluster) Warnings() []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }

	if c.Provider.Attaches() {
		return nil
	}
	members := c.countWith(Etcd)
	if members%2 == 0 {
		warn("%d etcd members survive no more failures than %d; use an odd number", members, members-1)
	}
	if members > 7 {
		warn("%d etcd members slow every write; 3 or 5 are enough", members)
	}
	if planes := c.countWith(ControlPlane); planes > 1 && members == 1 {
		warn("%d control-plane nodes depend on one etcd member; use 3 members to survive the loss of a node", planes)
	}
	if c.countWith(Worker) == 0 {
		warn("no node has the worker role, so ordinary pods will not be scheduled; add it to a pool")
	}
	if c.PKI.Validity.Duration < shortValidity {
		warn("pki.validity is only %s, and the cluster stops working when its certificates expire", c.PKI.Validity)
	}
	return warnings
}
