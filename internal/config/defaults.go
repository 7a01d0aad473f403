package config

import (
	"net/netip"
	"time"
)

func (c *Cluster) fillDefaults(r *report) {
	fill(&c.Kubernetes.Distribution, "plain")
	fill(&c.Kubernetes.API.Port, 6443)

	fill(&c.Network.Pods, netip.MustParsePrefix("10.244.0.0/16"))
	fill(&c.Network.Services, netip.MustParsePrefix("10.96.0.0/16"))
	fill(&c.Network.DNSAddress, c.Network.defaultDNSAddress())
	fill(&c.Network.Domain, "cluster.local")
	if c.Kubernetes.Distribution == RKE2 {
		fill(&c.Network.CNI, "canal")
	}
	fill(&c.Network.CNI, CNIBuiltin)

	fill(&c.PKI.Algorithm, "ecdsa-p256")
	if !r.given("pki.validity") { // a written 0s is a mistake, not a request for the default
		c.PKI.Validity.Duration = 8760 * time.Hour
	}

	if len(c.Pools) == 0 {
		c.Pools = []Pool{{Name: "node", Roles: []Role{ControlPlane, Etcd, Worker}}}
	}
	for i := range c.Pools {
		fill(&c.Pools[i].Count, new(1))
	}

	fill(&c.Updates.MaxUnavailable, 1)
	if !r.given("updates.drainTimeout") {
		c.Updates.DrainTimeout.Duration = 10 * time.Minute
	}

	c.Snapshots.fillDefaults(r)
	fill(&c.State.Path, ".slipway")
}

func fill[T comparable](value *T, fallback T) {
	var zero T
	if *value == zero {
		*value = fallback
	}
}
