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
	"slipway/internal/node"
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
	r := c.ledger.read()
	var problems []error
	refuse := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }

	wanted := fixedSettings(c.config)
	for _, key := range slices.Sorted(maps.Keys(r.Fixed)) {
		if wanted[key] != r.Fixed[key] {
			refuse("%s cannot change from %s to %s", key, r.Fixed[key], wanted[key])
		}
	}
	const unsupported = "is not supported by this version of slipway"
	if versions := c.wantedVersions(); r.holdsData() {
		if versions.Kubernetes != r.Versions.Kubernetes {
			refuse("moving Kubernetes from %s to %s %s", r.Versions.Kubernetes, versions.Kubernetes, unsupported)
		}
		if versions.Etcd != r.Versions.Etcd {
			refuse("moving etcd from %s to %s %s", r.Versions.Etcd, versions.Etcd, unsupported)
		}
	}
	gone := writable(r.Nodes)
	for _, n := range layout.Nodes {
		recorded, known := r.Nodes[n.Name]
		delete(gone, n.Name)
		switch {
		case !known && layout.Machines[n.Name].Status == infra.Unusable:
			clear(gone) // it may be any of them, and its own trouble is the thing to report
		case known && !slices.Equal(recorded.Roles, sortedRoles(n)):
			refuse("the roles of %s cannot change from %v to %v", n.Name, recorded.Roles, sortedRoles(n))
		case !known && n.Has(config.Etcd) && len(r.Nodes) > 0:
			refuse("adding etcd member %s %s", n.Name, unsupported)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if joined := gone[name].Joined; joined == (joinedRecord{}) {
			refuse("removing node %s %s", name, unsupported)
		} else if _, stays := c.adopted[name]; stays {
			refuse("%s joined pool %s by itself, so the file needs that pool of workers until the machine and its Node are deleted", name, joined.Pool)
		}
	}
	for name := range c.provider.Sketch().Machines {
		if _, taken := c.adopted[name]; taken {
			refuse("%s is already the name of a worker that joined by itself", name)
		}
	}
	if len(problems) > 0 {
		return fail.Refused.Errorf("%w", errors.Join(problems...)).Then("undo the edit, or destroy the cluster and apply again")
	}
	return pki.CheckOwnCAs(c.config.PKI, r.Secrets, c.options.Now())
}

// refuseLostData stops etcd from starting empty where it once held data: a blank member breaks
// the others' trust in its votes, and a blank majority would be a new cluster.
func (p *planner) refuseLostData(m *member, services []node.Service, seen *node.Observed) error {
	for i := range services {
		if s := &services[i]; s.Data != "" && p.before.Nodes[m.Name].HoldsData && !seen.HoldsData(s) {
			return fail.Refused.Errorf("the data of %s (%s) is gone, and slipway will not start it empty", s.Name, s.Data).
				Then("put the machine or its data back, or destroy the cluster and apply again")
		}
	}
	return nil
}
