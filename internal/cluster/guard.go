package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/pki"
)

// fixedSettings returns the settings that a running cluster cannot change.
func fixedSettings(cfg *config.Cluster) map[string]string {
	return map[string]string{
		"kubernetes.distribution": cfg.Kubernetes.Distribution,
		"kubernetes.api.port":     strconv.Itoa(cfg.Kubernetes.API.Port),
		"network.pods":            cfg.Network.Pods.String(),
		"network.services":        cfg.Network.Services.String(),
		"network.dnsAddress":      cfg.Network.DNSAddress.String(),
		"network.domain":          cfg.Network.Domain,
		"network.cni":             cfg.Network.CNI,
	}
}

func sortedRoles(n config.Node) []config.Role { return slices.Sorted(slices.Values(n.Pool.Roles)) }

// refuseUnsafeEdits compares the file with the record, and reports every edit that cannot be carried out.
// The nodes are the layout's, since only the provider knows what a host is called.
func (c *Cluster) refuseUnsafeEdits(layout *infra.Layout) error {
	if err := c.refuseUnsafeShape(layout); err != nil {
		return err
	}
	return errors.Join(c.refuseVersions(c.wantedVersions()), pki.CheckOwnCAs(c.config.PKI, c.ledger.read().Secrets, c.options.Now()))
}

// refuseUnsafeShape leaves out the CAs, which a rotation may change.
func (c *Cluster) refuseUnsafeShape(layout *infra.Layout) error {
	r := c.ledger.read()
	problems := c.fixedEdits()
	refuse := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }

	gone := writable(r.Nodes)
	var newRoles []string
	for _, n := range layout.Nodes {
		recorded, known := r.Nodes[n.Name]
		delete(gone, n.Name)
		switch {
		case !known && layout.Machines[n.Name].Status == infra.Unusable:
			clear(gone) // it may be any of them, and its own trouble is the thing to report
		case known && !slices.Equal(recorded.Roles, sortedRoles(n)):
			refuse("the roles of %s cannot change from %v to %v, except by slipway replace", n.Name, recorded.Roles, sortedRoles(n))
			newRoles = append(newRoles, n.Name)
		case recorded.Leaving:
			return fail.Refused.Errorf("%s is half removed, and cannot come back as it is", n.Name).
				Then("run slipway replace %s, or take it out of the file", n.Name)
		case !known && n.Has(config.Etcd) && len(r.Nodes) > 0 && !r.holdsData():
			refuse("etcd cannot gain %s before it has first started", n.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if _, stays := c.adopted[name]; stays {
			refuse("%s joined pool %s by itself, so the file needs that pool of workers until the machine and its Node are deleted", name, gone[name].Joined.Pool)
		} else if slices.Contains(gone[name].Roles, config.Etcd) && !r.holdsData() {
			refuse("etcd cannot lose %s before it has first started", name)
		}
	}
	for name := range c.sketch().Machines {
		if _, taken := c.adopted[name]; taken {
			refuse("%s is already the name of a worker that joined by itself", name)
		}
	}
	if len(newRoles) > 0 && len(newRoles) == len(problems) {
		return fail.Refused.Errorf("%w", errors.Join(problems...)).Then("undo the edit, or run %s", replaceCommand(newRoles...))
	}
	return refuseEdits(problems)
}

func (c *Cluster) fixedEdits() (problems []error) {
	fixed, wanted := c.ledger.read().Fixed, fixedSettings(c.config)
	for _, key := range slices.Sorted(maps.Keys(fixed)) {
		if wanted[key] != fixed[key] {
			problems = append(problems, fmt.Errorf("%s cannot change from %s to %s", key, fixed[key], wanted[key]))
		}
	}
	return problems
}

func refuseEdits(problems []error) error {
	if len(problems) == 0 {
		return nil
	}
	return fail.Refused.Errorf("%w", errors.Join(problems...)).Then("undo the edit, or destroy the cluster and apply again")
}

// refuseOldState is for a plan that saves the state and no copy of it. Each save would bring an old state's
// serial number nearer to the copies', until apply took it for the newest.
func (p *planner) refuseOldState() error {
	_, err := p.copyDrift()
	return err
}
