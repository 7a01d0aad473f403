// Package hetzner is the driver for Hetzner Cloud.
package hetzner

import (
	"net/netip"
	"sync"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/config"
	"slipway/internal/infra/cloud"
)

// Hetzner's limits.
const (
	groupSize      = 10
	networkServers = 100
	firewallRules  = 50
	ruleSources    = 100
	longestName    = 63
)

// client is what all the snapshots of one driver share.
type client struct {
	cloud.Account
	file *config.Hetzner

	// connect sets api, once.
	connect func() error
	api     *hcloud.Client
	actions poller
	// attaching lets one request at a time change the network, since Hetzner answers overlapping ones with conflicts.
	attaching chan struct{}
	catalogue catalogue
}

// driver implements cloud.Driver and cloud.Snapshot. The one from New has seen nothing, and each Observe returns another.
type driver struct {
	*client
	seen *project
	// ids holds the ID of each resource that the cluster needs, whether Plan found it or a step made it.
	ids cloud.Table[ref, int64]
	// keyNames, set by Plan, names the SSH keys that every server is given.
	keyNames []string
}

// New contacts nothing.
func New(account cloud.Account) cloud.Driver {
	c := &client{Account: account, file: account.Config.Provider.Hetzner, attaching: make(chan struct{}, 1)}
	c.connect = sync.OnceValue(func() (err error) {
		c.api, err = newClient(account.HTTP)
		return err
	})
	return &driver{client: c, seen: &project{}}
}

func (d *driver) Properties() cloud.Properties {
	return cloud.Properties{
		GroupSize: groupSize,
		MTU:       1450,
		Range:     func(string, bool) netip.Prefix { return d.file.Network },
		Gateway:   func(netip.Addr) netip.Addr { return d.gateway() },
		Resolvers: []netip.Addr{netip.MustParseAddr("185.12.64.1"), netip.MustParseAddr("185.12.64.2")},
	}
}

// gateway is the router that applies the network's routes. An existing network may begin before the cluster's range.
func (d *driver) gateway() netip.Addr {
	if network := d.seen.network; network != nil {
		return prefixOf(network.IPRange).Addr().Next()
	}
	return d.file.Network.Addr().Next()
}
