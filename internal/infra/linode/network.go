package linode

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const networkStep = "infra/network"

func (d *driver) ownsVPC(vpc linodego.VPC) bool { return strings.Contains(vpc.Description, d.mark()) }

func (d *driver) isSubnet(subnet linodego.VPCSubnet) bool { return subnet.IPv4 == d.network.String() }

// findNetwork refuses nothing, so that destroy works whatever the file says.
func (d *driver) findNetwork(seen *observation) {
	seen.vpc = cloud.First(seen.vpcs, d.ownsVPC)
	if name := d.Config.Provider.Linode.ExistingNetwork; name != "" && seen.vpc == nil {
		seen.vpc = cloud.First(seen.vpcs, func(vpc linodego.VPC) bool { return vpc.Label == name || strconv.Itoa(vpc.ID) == name })
	}
	seen.subnet = cloud.First(cloud.OrZero(seen.vpc).Subnets, d.isSubnet)
	if seen.subnet == nil {
		return
	}
	var ranges []string
	for _, ip := range seen.addresses {
		if ip.SubnetID != seen.subnet.ID {
			continue
		}
		ranges = append(ranges, ptr.Deref(ip.AddressRange, ""))
		holder := cloud.First(seen.instances, func(i linodego.Instance) bool { return i.ID == ip.LinodeID })
		if holder == nil || ptr.Deref(seen.addressOf(holder.ID).Address, "") != ptr.Deref(ip.Address, "") {
			ranges = append(ranges, ptr.Deref(ip.Address, "")+"/32")
		}
	}
	for _, balancer := range seen.subnet.Nodebalancers {
		ranges = append(ranges, balancer.Ipv4Range)
	}
	for _, database := range seen.subnet.Databases {
		ranges = append(ranges, ptr.Deref(database.IPv4Range, ""))
	}
	for _, text := range ranges {
		held, _ := netip.ParsePrefix(text)
		for address := held.Addr(); held.Contains(address) && d.network.Contains(address); address = address.Next() {
			seen.taken = append(seen.taken, address)
		}
	}
}

func (d *driver) checkNetwork() []string {
	seen, existing := d.seen, d.Config.Provider.Linode.ExistingNetwork
	const fixed = "network, existingNetwork and region cannot change on a cluster that exists; put back what the file said"
	for _, instance := range seen.instances {
		at := seen.addressOf(instance.ID)
		if d.owns(instance.Tags) && at.SubnetID != 0 && at.SubnetID != cloud.OrZero(seen.subnet).ID {
			return []string{
				fmt.Sprintf("%s is at %s in VPC %d, and %s", instance.Label, ptr.Deref(at.Address, ""), at.VPCID, fixed),
			}
		}
	}
	switch vpc := seen.vpc; {
	case vpc == nil && existing != "":
		var names []string
		for _, other := range seen.vpcs {
			names = append(names, other.Label)
		}
		return []string{fmt.Sprintf("existingNetwork: the account has no VPC %q; it has %s", existing, listed(names))}
	case vpc == nil && cloud.First(seen.vpcs, func(other linodego.VPC) bool { return other.Label == d.Config.Name }) != nil:
		return foreignNameProblem("VPC", d.Config.Name)
	case vpc == nil:
	case d.ownsVPC(*vpc):
		if existing != "" || vpc.Region != d.region || seen.subnet == nil && len(vpc.Subnets) > 0 {
			return []string{fmt.Sprintf("the cluster has its own VPC in %s with %s, and %s", vpc.Region, subnetsOf(vpc), fixed)}
		}
	case vpc.Region != d.region:
		return []string{
			fmt.Sprintf("existingNetwork: the VPC %s is in %s, not %s; name one in the cluster's region",
				vpc.Label, vpc.Region, d.region),
		}
	case seen.subnet == nil:
		return []string{
			fmt.Sprintf("existingNetwork: the VPC %s has no subnet %s; add it, or set network to one that it has: %s",
				vpc.Label, d.network, subnetsOf(vpc)),
		}
	}
	return nil
}

func subnetsOf(vpc *linodego.VPC) string {
	var ranges []string
	for _, subnet := range vpc.Subnets {
		ranges = append(ranges, subnet.IPv4)
	}
	return listed(ranges)
}

func (d *driver) planNetwork() []plan.Step {
	if d.seen.subnet != nil {
		return nil
	}
	return []plan.Step{cloud.Create(networkStep, "VPC "+d.Config.Name, d.network.String()+" in "+d.region, d.createNetwork)}
}

func (d *driver) createNetwork(ctx context.Context) (err error) {
	vpc, options := d.seen.vpc, linodego.VPCSubnetCreateOptions{Label: "machines", IPv4: d.network.String()}
	if vpc == nil {
		vpc, err = create(ctx, d, (*linodego.Client).ListVPCs, filter{}, d.ownsVPC, func(api *linodego.Client) (*linodego.VPC, error) {
			return api.CreateVPC(ctx, linodego.VPCCreateOptions{
				Label: d.Config.Name, Description: d.mark(), Region: d.region, Subnets: []linodego.VPCSubnetCreateOptions{options},
			})
		})
		if err != nil {
			return err
		}
	}
	subnet := cloud.First(vpc.Subnets, d.isSubnet)
	if subnet == nil {
		subnet, err = create(ctx, d, under((*linodego.Client).ListVPCSubnets, vpc.ID), filter{}, d.isSubnet, func(api *linodego.Client) (*linodego.VPCSubnet, error) {
			return api.CreateVPCSubnet(ctx, options, vpc.ID)
		})
		if err != nil {
			return err
		}
	}
	d.ids.Set(networkStep, subnet.ID)
	return nil
}
