package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
)

const (
	networkStep = "infra/network"
	keepNetwork = "put provider.hetzner.%s back as it was; to change it, then run slipway destroy, make the edit again and apply"
)

// clusterNetwork stands for the cluster's network in a request, once that exists.
func (d *driver) clusterNetwork() *hcloud.Network {
	return &hcloud.Network{ID: d.ids.Get(ref{networkKind, d.Config.Name})}
}

// planNetwork returns the ID of the step that it adds, if any.
func (d *driver) planNetwork(p *draft, zone hcloud.NetworkZone) []string {
	p.refuse(d.checkRoom(p.Desired))
	if p.refuse(d.checkNetwork(zone)) {
		return nil
	}
	name := d.Config.Name
	if network := d.seen.network; network != nil {
		d.ids.Set(ref{networkKind, name}, network.ID)
		if !d.owns(network.Labels) {
			return nil
		}
		return p.add(d.labelStep(networkStep, d.network(network))...)
	}
	if _, err := named(d, d.seen.networks, d.network, name); p.refuse(err) {
		return nil
	}
	detail := d.file.Network.String() + " in " + string(zone)
	return p.add(cloud.Create(networkStep, networkKind+" "+name, detail, func(ctx context.Context) error {
		_, err := create(ctx, d, networkKind, name, d.network, d.api.Network.GetByName, func() (*hcloud.Network, error) {
			return bare(d.api.Network.Create(ctx, hcloud.NetworkCreateOpts{
				Name: name, Labels: d.labels(), IPRange: ipNetOf(d.file.Network),
				Subnets: []hcloud.NetworkSubnet{
					{Type: hcloud.NetworkSubnetTypeCloud, IPRange: ipNetOf(d.file.Network), NetworkZone: zone},
				},
			}))
		})
		return err
	}))
}

func (d *driver) checkNetwork(zone hcloud.NetworkZone) error {
	network, want, existing := d.seen.network, d.file.Network, d.file.ExistingNetwork
	switch own := network != nil && d.owns(network.Labels); {
	case own && existing != "":
		return fail.Refused.Errorf("the cluster has a network of its own, and cannot move to the existing network %q", existing).
			Then(keepNetwork, "existingNetwork")
	case own && prefixOf(network.IPRange).Bits() >= want.Bits() && prefixOf(network.IPRange) != want:
		return fail.Refused.Errorf("the cluster's network is %s, and cannot become %s", network.IPRange, want).
			Then(keepNetwork, "network")
	case network == nil && existing != "":
		known := "make it in Hetzner's console, or remove provider.hetzner.existingNetwork"
		if names := networkNames(d.seen.networks); names != nil {
			known = "set provider.hetzner.existingNetwork to one of " + listed(names)
		}
		return fail.Refused.Errorf("the project has no network %q", existing).Then("%s", known)
	}
	for _, s := range d.seen.servers {
		switch address := addressOn(s, d.seen.networkID()); {
		case !d.owns(s.Labels) || len(s.PrivateNet) == 0:
		case !address.IsValid():
			return fail.Refused.Errorf("server %s is on another network than the file's, and a cluster cannot move", s.Name).
				Then(keepNetwork, "existingNetwork")
		case !want.Contains(address):
			return fail.Refused.Errorf("server %s has the address %s, so the cluster's network cannot become %s",
				s.Name, address, want).
				Then(keepNetwork, "network")
		}
	}
	if network == nil {
		return nil
	}
	return d.checkSubnet(network, zone)
}

func networkNames(networks []*hcloud.Network) (names []string) {
	for _, network := range networks {
		names = append(names, network.Name)
	}
	return names
}

func (d *driver) checkSubnet(network *hcloud.Network, zone hcloud.NetworkZone) error {
	want := d.file.Network
	var ranges []string
	for _, subnet := range network.Subnets {
		have := prefixOf(subnet.IPRange)
		switch {
		case subnet.Type == hcloud.NetworkSubnetTypeVSwitch:
		case have.Bits() > want.Bits() || !have.Contains(want.Addr()):
			ranges = append(ranges, have.String())
		case subnet.NetworkZone != zone:
			return fail.Refused.Errorf("network %s is in the zone %s, and location %s is in %s",
				network.Name, subnet.NetworkZone, d.file.Location, zone).
				Then("set provider.hetzner.location to one in %s", subnet.NetworkZone)
		case have != want && d.owns(network.Labels):
			return fail.Refused.Errorf("the cluster's network is %s, and cannot become %s", have, want).Then(keepNetwork, "network")
		default:
			return nil
		}
	}
	problem := fail.Refused.Errorf("network %s has no cloud subnet that holds %s", network.Name, want)
	if ranges == nil {
		return problem.Then("add that subnet in Hetzner's console")
	}
	return problem.Then("add that subnet in Hetzner's console, or set provider.hetzner.network within %s", listed(ranges))
}

func (d *driver) checkRoom(desired *cloud.Desired) error {
	count := len(desired.Machines)
	for _, s := range d.seen.servers {
		planned := slices.ContainsFunc(desired.Machines, func(m *cloud.Machine) bool {
			return m.Server != nil && m.Server.ID == idText(s.ID)
		})
		if !planned && addressOn(s, d.seen.networkID()).IsValid() {
			count++
		}
	}
	if count > networkServers && slices.ContainsFunc(desired.Machines, toBeMade) {
		return fail.Refused.Errorf("the network would hold %d servers, and Hetzner allows %d", count, networkServers).
			Then("use fewer and larger machines")
	}
	return nil
}
