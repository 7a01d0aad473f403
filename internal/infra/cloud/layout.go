package cloud

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Sketch implements infra.Provider.
func (p *Provider) Sketch() *infra.Layout { return p.survey(nil).layout() }

// Observe implements infra.Provider.
func (p *Provider) Observe(ctx context.Context) (*infra.Layout, error) {
	if err := p.look(ctx); err != nil {
		return nil, err
	}
	for _, m := range p.seen.machines {
		if m.pool == nil || m.status != infra.Absent && m.outdated == "" {
			continue
		}
		boot, err := p.driver.Resolve(ctx, m.wanted)
		switch {
		case fail.KindOf(err) == fail.Refused:
			p.seen.problems = append(p.seen.problems, err)
		case err != nil:
			return nil, err
		case m.outdated == "" || m.Slot == bastionSlot:
			m.Boot = boot
		default:
			m.newArch = boot.Arch
		}
	}
	return p.seen.layout(), nil
}

// Successor implements infra.Replacer.
func (p *Provider) Successor(name string) infra.Successor {
	if m := p.seen.machine(name); m != nil {
		return infra.Successor{Arch: m.newArch}
	}
	return infra.Successor{}
}

func (p *Provider) look(ctx context.Context) error {
	// In another region nothing of the cluster would be found, and destroy would delete the only copy of its keys.
	if r := p.Ledger.Read(); r.Network.IsValid() && (r.Region != p.file.Region || r.Network != p.file.Network) {
		return fail.Refused.Errorf("the cluster's region and network cannot change from %s to %s", site(r.Region, r.Network.String()), site(p.file.Region, p.file.Network.String())).
			Then("undo the edit; to move the cluster, use slipway backup, destroy and restore")
	}
	sighting, err := p.driver.Observe(ctx)
	// A list can pass over a server while another is deleted, and one that is taken for gone loses its host key.
	if err == nil && slices.ContainsFunc(p.survey(sighting).machines, (*machine).vanished) {
		sighting, err = p.driver.Observe(ctx)
	}
	if err == nil {
		p.seen = p.survey(sighting)
	}
	return err
}

func (m *machine) vanished() bool { return m.Server == nil && m.identity.ID != "" }

func site(region, network string) string {
	if region == "" {
		return network
	}
	return network + " in " + region
}

func (e *estate) layout() *infra.Layout {
	layout := &infra.Layout{Machines: map[string]infra.Machine{}, Fenced: true}
	if e.balanced() {
		layout.Balancer.Outside = e.apiAt(cmp.Or(e.sighting.Balancer, plan.Unknown))
	}
	for _, m := range e.machines {
		if m.Slot == bastionSlot {
			continue
		}
		if m.pool != nil {
			layout.Nodes = append(layout.Nodes, config.Node{Name: m.Node, Pool: m.pool})
		}
		layout.Machines[m.Node] = infra.Machine{
			Status: m.status, Trouble: m.trouble, Outdated: m.outdated, Hidden: m.Private,
			Address: m.Address.String(), PrivateAddress: m.Address.String(), PublicAddress: m.publicAddress(), Expected: e.expected(m),
		}
	}
	return layout
}

func (e *estate) apiAt(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(e.Config.Kubernetes.API.Port))
}

// balanced stays true once it has been, so that kubeconfigs go on working.
func (e *estate) balanced() bool {
	planes := slices.DeleteFunc(slices.Clone(e.machines), func(m *machine) bool { return m.pool == nil || !m.ControlPlane })
	return len(planes) > 1 || e.sighting.Balancer != "" || e.record.Balancer.Outside != ""
}

func (m *machine) publicAddress() string {
	switch {
	case m.Private:
		return ""
	case m.status == infra.Absent || !m.Server.IPv4.IsValid():
		return plan.Unknown
	}
	return m.Server.IPv4.String()
}

// expected errs towards more work, since a run may do less than its plan showed, but never more.
func (e *estate) expected(m *machine) host.Facts {
	facts := host.Typical(cmp.Or(m.Boot.Arch, "amd64"), m.Address.String())
	family := cmp.Or(m.Boot.Family, FamilyOf(m.Image))
	facts.Links[0].MTU, facts.OS = e.traits.MTU, host.OS{Family: cmp.Or(family, host.Debian)}
	facts.Firewalld = family == host.RHEL || family == ""
	facts.NetworkManager = facts.Firewalld
	if family != host.Flatcar {
		facts.Lacks = []string{"nft", "iptables", "conntrack"}
	}
	return facts
}
