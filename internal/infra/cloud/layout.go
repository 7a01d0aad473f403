package cloud

import (
	"cmp"
	"net"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Layout implements infra.Observation.
func (o *observed) Layout() *infra.Layout {
	layout := o.layout()
	for name, described := range layout.Machines {
		m := o.machine(name)
		described.Removal = o.removalSteps(m)
		described.Successor = infra.Successor{Arch: m.newArch}
		layout.Machines[name] = described
	}
	return layout
}

// layout is the part of Layout that needs no snapshot of the cloud.
func (o *observed) layout() *infra.Layout {
	layout := &infra.Layout{Machines: map[string]infra.Machine{}, HasFirewall: true, UserData: o.maskedUserData}
	if o.needsBalancer() {
		layout.Balancer.Outside = o.apiAt(cmp.Or(o.inventory.Balancer, plan.Unknown))
	}
	for _, m := range o.machines {
		if m.isBastion() {
			continue
		}
		if m.inFile() {
			layout.Nodes = append(layout.Nodes, config.Node{Name: m.Node, Pool: m.pool})
		}
		layout.Machines[m.Node] = infra.Machine{
			Status:         m.status,
			Trouble:        m.trouble,
			Outdated:       m.outdated,
			BehindBastion:  m.Private,
			Address:        m.Address.String(),
			PrivateAddress: m.Address.String(),
			PublicAddress:  m.publicAddress(),
			Expected:       o.expectedFacts(m),
		}
	}
	return layout
}

func (o *observed) apiAt(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(o.Config.Kubernetes.API.Port))
}

// needsBalancer reports whether the API has a load balancer. Several control planes need one,
// and a cluster that ever had one keeps it, so that kubeconfigs go on working.
func (o *observed) needsBalancer() bool {
	controlPlanes := 0
	for _, m := range o.machines {
		if m.inFile() && m.ControlPlane {
			controlPlanes++
		}
	}
	return controlPlanes > 1 || o.inventory.Balancer != "" || o.record.Balancer.Outside != ""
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

// expectedFacts guesses the facts of a machine that cannot be read yet. It errs towards more work,
// since a run may do less than its plan showed, but never more.
func (o *observed) expectedFacts(m *machine) hostinfo.Facts {
	facts := hostinfo.Typical(cmp.Or(m.Boot.Arch, "amd64"), m.Address.String())
	family := cmp.Or(m.Boot.Family, FamilyOf(m.Image))
	facts.Links[0].MTU = o.properties.MTU
	facts.OS = hostinfo.OS{Family: cmp.Or(family, hostinfo.Debian)}
	facts.Firewalld = family == hostinfo.RHEL || family == ""
	facts.NetworkManager = facts.Firewalld
	if family != hostinfo.Flatcar {
		facts.Lacks = []string{"nft", "iptables", "conntrack", "apparmor_parser", "br_netfilter"}
	}
	return facts
}
