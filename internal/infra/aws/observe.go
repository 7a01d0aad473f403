package aws

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

// observation is what Observe saw. Nothing changes it afterwards.
type observation struct {
	// resources are the cluster's own in EC2, machines aside.
	resources []resource
	// vpc is the one that holds the cluster's resources, or else the user's that is to hold them.
	vpc *types.Vpc
	// existing are those that match existingNetwork.
	existing []types.Vpc
	// These are all in vpc, whoever owns them.
	subnets    []types.Subnet
	groups     []types.SecurityGroup
	interfaces []types.NetworkInterface
	gateway    *types.InternetGateway
	// placements are all that have a name like the cluster's.
	placements []types.PlacementGroup
	tables     []types.RouteTable
	instances  []types.Instance
	balancer   balancerState
	profiles   [len(profileKindNames)]profileState
}

type resource struct {
	part, id string
	labels   map[string]string
}

func (o *observation) instance(id string) *types.Instance {
	return cloud.First(o.instances, func(i types.Instance) bool { return ptr.Deref(i.InstanceId, "") == id })
}

func (d *driver) Observe(ctx context.Context) (cloud.Snapshot, error) {
	if err := d.connect(ctx); err != nil {
		return nil, err
	}
	// The first request goes alone, so that bad credentials are tried once.
	instances, err := d.instances(ctx, filter("instance-state-name", "pending", "running", "stopping", "stopped"))
	if err != nil {
		return nil, d.blameRegion(err)
	}
	seen := &observation{instances: instances}
	group, inner := wait.WithContext(ctx)
	group.Go(func() error { return d.observeNetwork(inner, seen) })
	group.Go(func() (err error) { seen.balancer, err = d.observeBalancer(inner); return err })
	group.Go(func() error { return d.observeProfiles(inner, seen) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	snapshot := &driver{client: d.client, seen: seen}
	snapshot.noteObservedIDs()
	return snapshot, nil
}

func (d *driver) noteObservedIDs() {
	seen := d.seen
	for _, t := range slices.Backward(seen.resources) {
		d.ids.Set(t.part, t.id)
	}
	// What is in use wins over a duplicate that a killed run left.
	if seen.vpc != nil {
		d.ids.Set(networkPart, ptr.Deref(seen.vpc.VpcId, ""))
	}
	if seen.gateway != nil {
		d.ids.Set(gatewayPart, ptr.Deref(seen.gateway.InternetGatewayId, ""))
	}
	d.ids.Set(balancerAddress, seen.balancer.address())
}

// gather lists one kind of resource, unless an earlier list failed, and notes those that are the cluster's.
func gather[T any](
	ctx context.Context, d *driver, seen *observation, failure *error,
	list lister[T], filters []types.Filter, identify func(T) (*string, []types.Tag),
) (items []T) {
	if *failure != nil {
		return nil
	}
	items, *failure = list(ctx, filters)
	for _, item := range items {
		id, tags := identify(item)
		known := slices.ContainsFunc(seen.resources, func(t resource) bool { return t.id == ptr.Deref(id, "") })
		if labels := ec2Labels(tags); d.owns(tags) && !known && strings.Contains(labels[partLabel], "/") {
			seen.resources = append(seen.resources, resource{labels[partLabel], ptr.Deref(id, ""), labels})
		}
	}
	return items
}

func (d *driver) observeNetwork(ctx context.Context, seen *observation) (err error) {
	vpc := func(v types.Vpc) (*string, []types.Tag) { return v.VpcId, v.Tags }
	subnet := func(s types.Subnet) (*string, []types.Tag) { return s.SubnetId, s.Tags }
	group := func(g types.SecurityGroup) (*string, []types.Tag) { return g.GroupId, g.Tags }
	gateway := func(g types.InternetGateway) (*string, []types.Tag) { return g.InternetGatewayId, g.Tags }

	vpcs := gather(ctx, d, seen, &err, d.vpcs, d.own(), vpc)
	subnets := gather(ctx, d, seen, &err, d.subnets, d.own(), subnet)
	groups := gather(ctx, d, seen, &err, d.securityGroups, d.own(), group)
	gather(ctx, d, seen, &err, d.gateways, d.own(), gateway)
	gather(ctx, d, seen, &err, d.keyPairs, d.own(), func(k types.KeyPairInfo) (*string, []types.Tag) { return k.KeyPairId, k.Tags })
	seen.tables = gather(ctx, d, seen, &err, d.routeTables, d.own(), func(t types.RouteTable) (*string, []types.Tag) {
		return t.RouteTableId, t.Tags
	})
	ourNames := filter("group-name", d.Name("*"))
	seen.placements = gather(ctx, d, seen, &err, d.placementGroups, ourNames, func(g types.PlacementGroup) (*string, []types.Tag) {
		if g.State == types.PlacementGroupStateDeleted || g.State == types.PlacementGroupStateDeleting {
			return nil, nil
		}
		return g.GroupId, g.Tags
	})
	if name := d.file.ExistingNetwork; name != "" {
		seen.existing = gather(ctx, d, seen, &err, d.vpcs, vpcFilter(name), vpc)
	}

	var home string
	for _, candidate := range []*string{
		cloud.OrZero(cloud.First(subnets, always)).VpcId,
		cloud.OrZero(cloud.First(groups, always)).VpcId,
		cloud.OrZero(cloud.First(seen.tables, always)).VpcId,
		cloud.OrZero(cloud.First(vpcs, always)).VpcId, cloud.OrZero(cloud.First(seen.existing, always)).VpcId,
	} {
		home = cmp.Or(home, ptr.Deref(candidate, ""))
	}
	if home == "" {
		return err
	}
	inside := filter("vpc-id", home)
	seen.vpc = cloud.First(slices.Concat(vpcs, seen.existing), func(v types.Vpc) bool { return ptr.Deref(v.VpcId, "") == home })
	if seen.vpc == nil {
		seen.vpc = cloud.First(gather(ctx, d, seen, &err, d.vpcs, inside, vpc), always)
	}
	seen.subnets = gather(ctx, d, seen, &err, d.subnets, inside, subnet)
	seen.groups = gather(ctx, d, seen, &err, d.securityGroups, inside, group)
	seen.gateway = cloud.First(gather(ctx, d, seen, &err, d.gateways, filter("attachment.vpc-id", home), gateway), always)
	if err == nil {
		seen.interfaces, err = d.interfaces(ctx, inside)
	}
	return err
}

func always[T any](T) bool { return true }

func (d *driver) Inventory() *cloud.Inventory {
	inventory := &cloud.Inventory{Balancer: d.seen.balancer.address()}
	for _, instance := range d.seen.instances {
		server := serverOf(instance)
		near := d.seen.vpc != nil && ptr.Deref(instance.VpcId, "") == ptr.Deref(d.seen.vpc.VpcId, "") &&
			d.file.Network.Contains(server.Address)
		related := near || server.UID == d.UID || server.Cluster == d.Config.Name
		if !related {
			server.Address = netip.Addr{}
		}
		if related || strings.HasPrefix(server.Name, d.Name("")) {
			inventory.Servers = append(inventory.Servers, server)
		}
	}
	for _, nic := range d.seen.interfaces {
		attachment := cloud.OrZero(nic.Attachment)
		ofServer := ptr.Deref(attachment.InstanceId, "") != "" && ptr.Deref(attachment.DeviceIndex, 0) == 0
		for _, held := range nic.PrivateIpAddresses {
			taken := address(held.PrivateIpAddress)
			if d.file.Network.Contains(taken) && (!ofServer || !ptr.Deref(held.Primary, false)) {
				inventory.Taken = append(inventory.Taken, taken)
			}
		}
	}
	return inventory
}

func serverOf(instance types.Instance) cloud.Server {
	labels := ec2Labels(instance.Tags)
	server := cloud.Server{
		ID: ptr.Deref(instance.InstanceId, ""), Name: cmp.Or(labels["Name"], ptr.Deref(instance.InstanceId, "")),
		UID: labels[cloud.UIDLabel], Cluster: labels[cloud.ClusterLabel], Slot: labels[cloud.SlotLabel],
		Type: string(instance.InstanceType), Location: ptr.Deref(cloud.OrZero(instance.Placement).AvailabilityZone, ""),
		Address: address(instance.PrivateIpAddress), IPv4: address(instance.PublicIpAddress),
		Running: stateOf(instance) == types.InstanceStateNameRunning,
	}
	if held := primaryInterface(instance).Ipv6Addresses; len(held) > 0 {
		server.IPv6 = address(held[0].Ipv6Address)
	}
	return server
}

func stateOf(instance types.Instance) types.InstanceStateName {
	return cloud.OrZero(instance.State).Name
}

func primaryInterface(instance types.Instance) types.InstanceNetworkInterface {
	return cloud.OrZero(cloud.First(instance.NetworkInterfaces, func(nic types.InstanceNetworkInterface) bool {
		return ptr.Deref(cloud.OrZero(nic.Attachment).DeviceIndex, 0) == 0
	}))
}
