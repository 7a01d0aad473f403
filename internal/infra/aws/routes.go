package aws

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const (
	anyIPv4 = "0.0.0.0/0"
	anyIPv6 = "::/0"
)

func (d *driver) seenTable(part string) types.RouteTable {
	return cloud.OrZero(cloud.First(d.seen.tables, func(t types.RouteTable) bool {
		return ptr.Deref(t.RouteTableId, "") == d.ids.Get(part)
	}))
}

// routesTo reports whether the table sends the destination to that gateway or interface.
func routesTo(table types.RouteTable, destination, target string) bool {
	return target != "" && slices.ContainsFunc(table.Routes, func(r types.Route) bool {
		return (ptr.Deref(r.DestinationCidrBlock, "") == destination || ptr.Deref(r.DestinationIpv6CidrBlock, "") == destination) &&
			(ptr.Deref(r.GatewayId, "") == target || ptr.Deref(r.NetworkInterfaceId, "") == target) &&
			r.State != types.RouteStateBlackhole
	})
}

// routeSteps gives the subnets tables of their own, so that an existing VPC's are left alone.
func (d *driver) routeSteps(subnets []subnet, after []string) (steps []plan.Step) {
	for _, part := range []string{publicRoutes, privateRoutes} {
		table, subject := d.seenTable(part), d.subject(part)
		var changes []plan.Change
		var destinations []string
		var unassociated []subnet
		for _, destination := range []string{anyIPv4, anyIPv6} {
			hasIPv6 := d.seen.vpc == nil || d.owns(d.seen.vpc.Tags) || ipv6Block(*d.seen.vpc).IsValid()
			needed := part == publicRoutes && (destination == anyIPv4 || hasIPv6)
			if needed && !routesTo(table, destination, d.ids.Get(gatewayPart)) {
				destinations = append(destinations, destination)
				changes = append(changes, plan.Change{
					Action: plan.Update, Subject: subject, Detail: "send " + destination + " to the internet gateway",
				})
			}
		}
		for _, s := range subnets {
			if s.routes() == part && !slices.ContainsFunc(table.Associations, func(a types.RouteTableAssociation) bool {
				return a.SubnetId != nil && *a.SubnetId == d.ids.Get(s.part())
			}) {
				unassociated = append(unassociated, s)
				changes = append(changes, plan.Change{
					Action: plan.Update, Subject: subject, Detail: "serve " + d.subject(s.part()),
				})
			}
		}
		run := func(ctx context.Context) error { return d.ensureTable(ctx, part, destinations, unassociated) }
		if table.RouteTableId == nil && changes != nil {
			steps = append(steps, cloud.Create(stepID(part), subject, "", run, after...))
		} else {
			steps = append(steps, cloud.Repair(stepID(part), subject, changes, run, after...)...)
		}
	}
	return steps
}

func (d *driver) ensureTable(ctx context.Context, part string, destinations []string, unassociated []subnet) error {
	if d.ids.Get(part) == "" {
		// A token that outlived this run would bring back a table that has since been deleted.
		in := &ec2.CreateRouteTableInput{
			VpcId:             d.vpcID(),
			ClientToken:       new(rand.Text()),
			TagSpecifications: tagged(d.labelsOf(part), types.ResourceTypeRouteTable),
		}
		err := makePart(ctx, d, part, d.routeTables, func(t types.RouteTable) *string {
			return t.RouteTableId
		}, func() (*string, error) {
			out, err := d.ec2.CreateRouteTable(ctx, in)
			return cloud.OrZero(cloud.OrZero(out).RouteTable).RouteTableId, err
		})
		if err != nil {
			return err
		}
	}
	table := new(d.ids.Get(part))
	for _, destination := range destinations {
		route := &ec2.CreateRouteInput{
			RouteTableId: table, GatewayId: new(d.ids.Get(gatewayPart)), DestinationCidrBlock: &destination,
		}
		if destination == anyIPv6 {
			route.DestinationCidrBlock, route.DestinationIpv6CidrBlock = nil, &destination
		}
		if err := d.setRoute(ctx, route); err != nil {
			return err
		}
	}
	for _, s := range unassociated {
		if err := d.associate(ctx, table, d.ids.Get(s.part())); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) setRoute(ctx context.Context, in *ec2.CreateRouteInput) error {
	if err := request.Change(ctx, d.ec2.CreateRoute, in); !request.HasCode(err, "RouteAlreadyExists") {
		return err
	}
	return request.Change(ctx, d.ec2.ReplaceRoute, &ec2.ReplaceRouteInput{
		RouteTableId: in.RouteTableId, GatewayId: in.GatewayId, NetworkInterfaceId: in.NetworkInterfaceId,
		DestinationCidrBlock: in.DestinationCidrBlock, DestinationIpv6CidrBlock: in.DestinationIpv6CidrBlock,
	})
}

// associate also takes the subnet from another table.
func (d *driver) associate(ctx context.Context, table *string, subnetID string) error {
	refusal := request.Change(ctx, d.ec2.AssociateRouteTable, &ec2.AssociateRouteTableInput{RouteTableId: table, SubnetId: &subnetID})
	if !request.HasCode(refusal, "Resource.AlreadyAssociated") {
		return refusal
	}
	current, err := request.AwaitListed(ctx, func() (*types.RouteTableAssociation, error) {
		tables, err := d.routeTables(ctx, filter("association.subnet-id", subnetID))
		return cloud.First(cloud.OrZero(cloud.First(tables, always)).Associations, func(a types.RouteTableAssociation) bool {
			return ptr.Deref(a.SubnetId, "") == subnetID
		}), err
	})
	switch {
	case err != nil:
		return err
	case current == nil:
		return refusal
	case ptr.Deref(current.RouteTableId, "") == *table:
		return nil
	}
	return request.Change(ctx, d.ec2.ReplaceRouteTableAssociation, &ec2.ReplaceRouteTableAssociationInput{
		AssociationId: current.RouteTableAssociationId, RouteTableId: table,
	})
}

// egressSteps sends the private subnets' traffic through the bastion. Private machines are launched only afterwards.
func (d *driver) egressSteps(bastion *cloud.Machine, subnets []subnet, after []string) []plan.Step {
	if bastion == nil || !slices.ContainsFunc(subnets, func(s subnet) bool { return s.tier == private }) {
		return nil
	}
	instance, staying := cloud.OrZero(d.seen.instance(cloud.OrZero(bastion.Server).ID)), bastion.Boot.ID == ""
	if staying && !ptr.Deref(instance.SourceDestCheck, false) &&
		routesTo(d.seenTable(privateRoutes), anyIPv4, ptr.Deref(primaryInterface(instance).NetworkInterfaceId, "")) {
		return nil
	}
	subject := d.subject(privateRoutes)
	changes := []plan.Change{{Action: plan.Update, Subject: subject, Detail: "send " + anyIPv4 + " through the bastion"}}
	run := func(ctx context.Context) error { return d.routeThroughBastion(ctx, bastion.Slot) }
	return cloud.Repair("infra/exit", subject, changes, run, slices.Concat(after, bastion.ReadyAfter)...)
}

func (d *driver) routeThroughBastion(ctx context.Context, slot string) error {
	bastion, err := request.AwaitListed(ctx, func() (*types.Instance, error) {
		found, err := d.instances(ctx, slices.Concat(d.own(), filter("tag:"+cloud.SlotLabel, slot), filter("instance-state-name", "running")))
		return cloud.First(found, always), err
	})
	if bastion == nil {
		return cmp.Or(err, errors.New("the bastion does not run"))
	}
	forward := &ec2.ModifyInstanceAttributeInput{
		InstanceId: bastion.InstanceId, SourceDestCheck: &types.AttributeBooleanValue{Value: new(false)},
	}
	if err := request.Change(ctx, d.ec2.ModifyInstanceAttribute, forward); err != nil {
		return err
	}
	return d.setRoute(ctx, &ec2.CreateRouteInput{
		RouteTableId:         new(d.ids.Get(privateRoutes)),
		DestinationCidrBlock: new(anyIPv4),
		NetworkInterfaceId:   primaryInterface(*bastion).NetworkInterfaceId,
	})
}
