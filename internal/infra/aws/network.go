package aws

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const subnetsStep = "infra/subnets"

// vpcSteps returns at most one step, which creates the VPC or turns its DNS hostnames back on.
func (d *driver) vpcSteps(ctx context.Context) ([]plan.Step, error) {
	id, subject := stepID(networkPart), d.subject(networkPart)
	if d.seen.vpc == nil {
		return []plan.Step{cloud.Create(id, subject, d.file.Network.String(), d.makeVPC)}, nil
	}
	if !d.owns(d.seen.vpc.Tags) {
		return nil, nil
	}
	on, err := d.vpcHas(ctx, types.VpcAttributeNameEnableDnsHostnames)
	if on || err != nil {
		return nil, err
	}
	changes := []plan.Change{{Action: plan.Update, Subject: subject, Detail: "turn DNS hostnames on"}}
	return cloud.Repair(id, subject, changes, d.enableHostnames), nil
}

func (d *driver) gatewaySteps(after []string) []plan.Step {
	if d.seen.gateway != nil {
		return nil
	}
	return []plan.Step{cloud.Create(stepID(gatewayPart), d.subject(gatewayPart), "", d.makeGateway, after...)}
}

// subnetSteps returns at most one step, which creates all the subnets that are missing.
func (d *driver) subnetSteps(subnets []subnet, after []string) []plan.Step {
	absent := slices.DeleteFunc(slices.Clone(subnets), func(s subnet) bool { return d.ids.Get(s.part()) != "" })
	if len(absent) == 0 {
		return nil
	}
	step := cloud.Create(subnetsStep, "subnets", "", func(ctx context.Context) error {
		return d.makeSubnets(ctx, absent)
	}, after...)
	step.Changes = nil
	for _, s := range absent {
		step.Changes = append(step.Changes, plan.Change{
			Action: plan.Create, Subject: d.subject(s.part()), Detail: d.rangeOf(s).String(),
		})
	}
	return []plan.Step{step}
}

func (d *driver) vpcID() *string { return new(d.ids.Get(networkPart)) }

// makeVPC always asks for IPv6, which is free, so that publicNet.ipv6 can be turned on later.
func (d *driver) makeVPC(ctx context.Context) error {
	err := makePart(ctx, d, networkPart, d.vpcs, func(v types.Vpc) *string { return v.VpcId }, func() (*string, error) {
		out, err := d.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{
			CidrBlock: new(d.file.Network.String()), AmazonProvidedIpv6CidrBlock: new(true),
			TagSpecifications: tagged(d.labelsOf(networkPart), types.ResourceTypeVpc),
		})
		return cloud.OrZero(cloud.OrZero(out).Vpc).VpcId, err
	})
	if err != nil {
		return err
	}
	return d.enableHostnames(ctx)
}

func (d *driver) enableHostnames(ctx context.Context) error {
	return request.Change(ctx, d.ec2.ModifyVpcAttribute, &ec2.ModifyVpcAttributeInput{
		VpcId: d.vpcID(), EnableDnsHostnames: &types.AttributeBooleanValue{Value: new(true)},
	})
}

func (d *driver) makeGateway(ctx context.Context) error {
	if d.ids.Get(gatewayPart) == "" {
		err := makePart(ctx, d, gatewayPart, d.gateways, func(g types.InternetGateway) *string {
			return g.InternetGatewayId
		}, func() (*string, error) {
			out, err := d.ec2.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{
				TagSpecifications: tagged(d.labelsOf(gatewayPart), types.ResourceTypeInternetGateway),
			})
			return cloud.OrZero(cloud.OrZero(out).InternetGateway).InternetGatewayId, err
		})
		if err != nil {
			return err
		}
	}
	in := &ec2.AttachInternetGatewayInput{InternetGatewayId: new(d.ids.Get(gatewayPart)), VpcId: d.vpcID()}
	return request.Change(ctx, d.ec2.AttachInternetGateway, in, "Resource.AlreadyAssociated")
}

func ipv6Block(vpc types.Vpc) netip.Prefix {
	return prefix(cloud.OrZero(cloud.First(vpc.Ipv6CidrBlockAssociationSet, func(block types.VpcIpv6CidrBlockAssociation) bool {
		return cloud.OrZero(block.Ipv6CidrBlockState).State == types.VpcCidrBlockStateCodeAssociated
	})).Ipv6CidrBlock)
}

func ipv6Ranges(subnets ...types.Subnet) (ranges []netip.Prefix) {
	for _, s := range subnets {
		for _, block := range s.Ipv6CidrBlockAssociationSet {
			if cloud.OrZero(block.Ipv6CidrBlockState).State != types.SubnetCidrBlockStateCodeDisassociated {
				ranges = append(ranges, prefix(block.Ipv6CidrBlock))
			}
		}
	}
	return ranges
}

// awaitVPC returns the VPC's IPv6 range, which AWS chooses some time after making it.
func (d *driver) awaitVPC(ctx context.Context) (block netip.Prefix, _ error) {
	err := request.Poll(ctx, d.subject(networkPart), 5*time.Minute, request.PollPause, func() (string, error) {
		found, err := d.vpcs(ctx, filter("vpc-id", *d.vpcID()))
		if len(found) == 0 || found[0].State != types.VpcStateAvailable {
			return "it is not available", err
		}
		if slices.ContainsFunc(found[0].Ipv6CidrBlockAssociationSet, func(block types.VpcIpv6CidrBlockAssociation) bool {
			return cloud.OrZero(block.Ipv6CidrBlockState).State == types.VpcCidrBlockStateCodeAssociating
		}) {
			return "it has no IPv6 range yet", nil
		}
		block = ipv6Block(found[0])
		return "", nil
	})
	return block, err
}

func (d *driver) makeSubnets(ctx context.Context, subnets []subnet) error {
	block, err := d.awaitVPC(ctx)
	if err != nil {
		return err
	}
	used := ipv6Ranges(d.seen.subnets...)
	for _, s := range subnets {
		in := &ec2.CreateSubnetInput{
			VpcId: d.vpcID(), AvailabilityZone: &s.zone, CidrBlock: new(d.rangeOf(s).String()),
			TagSpecifications: tagged(d.labelsOf(s.part()), types.ResourceTypeSubnet),
		}
		if free := freeIPv6(block, used); free.IsValid() && s.tier != private {
			in.Ipv6CidrBlock = new(free.String())
			used = append(used, free)
			d.ids.Set(ipv6Of(s), free.String())
		}
		err := makePart(ctx, d, s.part(), d.subnets, func(s types.Subnet) *string { return s.SubnetId }, func() (*string, error) {
			out, err := d.ec2.CreateSubnet(ctx, in)
			return cloud.OrZero(cloud.OrZero(out).Subnet).SubnetId, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ipv6Of is the key in ids for a new subnet's IPv6 range.
func ipv6Of(s subnet) string { return s.part() + "/ipv6" }

func (d *driver) hasIPv6(s subnet) bool {
	seen := cloud.First(d.seen.subnets, func(have types.Subnet) bool { return ptr.Deref(have.SubnetId, "") == d.ids.Get(s.part()) })
	return d.ids.Get(ipv6Of(s)) != "" || len(ipv6Ranges(cloud.OrZero(seen))) > 0
}
