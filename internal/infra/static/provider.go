// Package static is the ssh provider: machines that the user already has.
package static

import (
	"context"
	"slices"
	"sync"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/openssh"
)

// Provider implements infra.Provider. It keeps its connections and the user's answers for as long as it lives,
// so a command logs in to each host once, and asks each question once, however often it observes.
type Provider struct {
	infra.Cluster
	file    *config.SSH
	keyring openssh.Keyring
	answers answers

	mu sync.Mutex
	// hosts holds the endpoints of the machines. One login has several if it was expected to show different host keys.
	hosts map[infra.Login][]*endpoint
	// jumps holds the endpoints of bastions and ProxyJump hosts.
	jumps map[string]*endpoint
}

// New contacts nothing.
func New(cluster infra.Cluster) *Provider {
	p := &Provider{
		Cluster: cluster,
		file:    cluster.Config.Provider.SSH,
		hosts:   map[infra.Login][]*endpoint{},
		jumps:   map[string]*endpoint{},
	}
	p.keyring.Passphrase = p.passphrase
	return p
}

// Sketch implements infra.Provider. A host without a name goes by its address.
// What ssh_config says of a host, such as a ProxyJump, shows only once the host has been dialled.
func (p *Provider) Sketch(record infra.Record) *infra.Layout { return p.list(record, nil).layout() }

// Attach implements infra.Provider. It dials no recorded address, so one host that is down does not delay a shell on another.
// If the file seems to have dropped a node, it looks for that at the file's new addresses.
func (p *Provider) Attach(ctx context.Context) (infra.Connector, error) {
	record := p.Store.Read()
	all := p.list(record, nil)
	if slices.ContainsFunc(all, func(m *machine) bool { return !m.inFile() }) {
		all = p.list(record, p.findMoved(ctx, all, record.Machines))
	}
	return &observed{Provider: p, machines: all}, nil
}

// Teardown implements infra.Provider. The provider made nothing, so it has nothing to remove.
func (p *Provider) Teardown(context.Context) (*infra.Changes, error) { return &infra.Changes{}, nil }

// AddToBundle implements infra.Provider. The provider needs nothing in a bundle.
func (p *Provider) AddToBundle(context.Context, string) error { return nil }

// Close implements infra.Provider.
func (p *Provider) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, endpoints := range p.hosts {
		for _, e := range endpoints {
			e.conn.Close()
		}
	}
	for _, jump := range p.jumps {
		jump.conn.Close()
	}
	p.keyring.Close()
}
