// Package static is the ssh provider: machines that the user already has.
package static

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/openssh"
	"slipway/internal/plan"
)

// Provider implements infra.Provider.
type Provider struct {
	infra.Cluster
	file    *config.SSH
	keyring openssh.Keyring
	answers answers

	mu sync.Mutex
	// machines are the file's, in its order, and then those that only the record has.
	machines []*machine
	jumps    map[string]*endpoint
}

// machine is one host, with what the file, the record and the host itself say about it.
type machine struct {
	*endpoint
	// name is empty until it is known.
	name string
	// listed is zero for a machine that is not in the file.
	listed config.Node
	// recorded is zero for a new machine.
	recorded infra.Identity

	// Observe sets the rest.
	seen    *sighting
	private string
	trouble error
}

// New contacts nothing.
func New(cluster infra.Cluster) *Provider {
	p := &Provider{Cluster: cluster, file: cluster.Config.Provider.SSH, jumps: map[string]*endpoint{}}
	p.keyring.Passphrase = p.passphrase
	p.machines = p.list()
	return p
}

// list pairs the file's hosts with their records: by name, and failing that by where they are.
func (p *Provider) list() (machines []*machine) {
	left := maps.Clone(p.Ledger.Read().Machines)
	for _, n := range p.Config.Nodes() {
		machines = append(machines, &machine{name: n.Name, listed: n, recorded: left[n.Name]})
		delete(left, n.Name)
	}
	for _, m := range machines {
		h := m.listed.Host
		login := infra.Login{Address: h.Address, User: cmp.Or(h.User, p.file.User), Port: cmp.Or(h.Port, p.file.Port), Key: cmp.Or(h.Key, p.file.Key)}
		for name, identity := range left {
			if !m.known() && samePlace(identity.Login, login) {
				m.name, m.recorded = name, identity
				delete(left, name)
			}
		}
		pin := m.recorded.HostKey
		for _, cleaned := range p.Ledger.Read().Cleaned {
			if pin == "" && samePlace(cleaned.Login, login) {
				pin = cleaned.HostKey
			}
		}
		m.endpoint = p.nodeEndpoint(cmp.Or(m.name, h.Address), login, h.HostKey, pin)
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		machines = append(machines, p.unlisted(name, left[name]))
	}
	return machines
}

func samePlace(a, b infra.Login) bool {
	return strings.EqualFold(a.Address, b.Address) && a.Port == b.Port
}

// unlisted is a host that has left the file.
func (p *Provider) unlisted(name string, identity infra.Identity) *machine {
	m := &machine{name: name, recorded: identity}
	login := identity.Login
	if _, err := os.Stat(login.Key); err != nil { // the path may be on a colleague's computer
		login.Key = p.file.Key
	}
	m.endpoint = p.nodeEndpoint(name, login, "", identity.HostKey)
	return m
}

func (m *machine) known() bool { return m.recorded.HostKey != "" }

// Sketch implements infra.Provider. A host without a name goes by its address.
func (p *Provider) Sketch() *infra.Layout {
	p.mu.Lock()
	defer p.mu.Unlock()
	layout := &infra.Layout{Machines: map[string]infra.Machine{}, Borrowed: true}
	for i, m := range p.machines {
		name := m.name
		if _, taken := layout.Machines[name]; taken || name == "" {
			name = m.standIn(layout)
		}
		if n := m.listed; n.Host != nil {
			n.Name = name
			layout.Nodes = append(layout.Nodes, n)
		}
		machine := infra.Machine{
			Status: infra.Unpinned, Trouble: m.trouble, Hidden: m.hidden(),
			Address: cmp.Or(m.hostName(), m.recorded.Address, m.login.Address), PrivateAddress: m.likelyPrivate(i),
		}
		switch {
		case m.trouble != nil:
			machine.Status = infra.Unusable
		case m.seen != nil, m.known():
			machine.Status = infra.Running
		}
		machine.Expected = host.Typical("amd64", machine.PrivateAddress)
		layout.Machines[name] = machine
	}
	return layout
}

func (m *machine) standIn(layout *infra.Layout) string {
	base := strings.ToLower(strings.ReplaceAll(m.login.Address, ":", "-"))
	if m.login.Port != 0 && m.login.Port != 22 {
		base = fmt.Sprintf("%s-%d", base, m.login.Port)
	}
	name := base
	for n := 2; layout.Machines[name].Status != ""; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// likelyPrivate falls back on an address from the range for benchmarks, which serves only for rendering.
func (m *machine) likelyPrivate(index int) string {
	if private := cmp.Or(m.recorded.PrivateAddress, m.private, m.statedPrivate()); private != "" {
		return private
	}
	if address, err := netip.ParseAddr(m.login.Address); err == nil && address.Is4() && address.IsGlobalUnicast() {
		return address.String()
	}
	return netip.AddrFrom4([4]byte{198, 18, byte(index / 250), byte(index%250 + 1)}).String()
}

func (m *machine) statedPrivate() string {
	if h := m.listed.Host; h != nil && h.PrivateAddress.IsValid() {
		return h.PrivateAddress.String()
	}
	return ""
}

// Conn implements infra.Provider. It serves any machine in the record, observed or not.
func (p *Provider) Conn(name string) *host.SSH {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.machines {
		if m.name == name {
			return m.conn
		}
	}
	return host.NewSSH(func(context.Context) (host.Target, error) {
		return host.Target{}, fmt.Errorf("no host is known as %s", name)
	}, p.Log)
}

// Successor implements infra.Replacer.
func (p *Provider) Successor(name string) infra.Successor {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.machines {
		if m.name == name && m.known() && m.seen != nil {
			return infra.Successor{Pin: infra.Identity{HostKey: *m.trusted.Load(), Login: m.login}}
		}
	}
	return infra.Successor{}
}

// Attach implements infra.Provider. One host that is down does not delay a shell on another.
func (p *Provider) Attach(context.Context) error { return nil }

// Close implements infra.Provider.
func (p *Provider) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.machines {
		m.conn.Close()
	}
	for _, jump := range p.jumps {
		jump.conn.Close()
	}
	p.keyring.Close()
}

// Teardown implements infra.Provider. The provider made nothing, so it has nothing to remove.
func (p *Provider) Teardown(context.Context) ([]plan.Step, error) { return nil, nil }

// Remove implements infra.Provider. The host is the user's, and stays.
func (p *Provider) Remove(string) []plan.Step { return nil }
