package aws

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
)

var vpcID = regexp.MustCompile(`^vpc-([0-9a-f]{8}|[0-9a-f]{17})$`)

// In a filter these are wildcards, unless escaped.
var wildcards = regexp.MustCompile(`[*?\\]`)

func vpcFilter(nameOrID string) []types.Filter {
	if vpcID.MatchString(nameOrID) {
		return filter("vpc-id", nameOrID)
	}
	return filter("tag:Name", wildcards.ReplaceAllString(nameOrID, `\$0`))
}

// checkNetwork refuses a network that is not the one the cluster is in, or that does not suit it.
func (d *driver) checkNetwork(ctx context.Context, subnets []subnet) error {
	const putBack = "put it back; to change it, then run slipway destroy, make the edit again and apply"
	name, vpc := d.file.ExistingNetwork, d.seen.vpc
	switch {
	case name != "" && len(d.seen.existing) == 0:
		return fail.Refused.Errorf("provider.aws.existingNetwork: %s has no VPC %q", d.file.Region, name).
			Then("give a VPC's ID or Name tag; `aws ec2 describe-vpcs` lists them")
	case len(d.seen.existing) > 1:
		return fail.Refused.Errorf("provider.aws.existingNetwork: %d VPCs are named %q", len(d.seen.existing), name).
			Then("give the ID of one")
	case vpc == nil:
		return nil
	case d.owns(vpc.Tags) != (name == ""), name != "" && ptr.Deref(d.seen.existing[0].VpcId, "") != ptr.Deref(vpc.VpcId, ""):
		return fail.Refused.Errorf("provider.aws.existingNetwork has changed, and the cluster is in VPC %s",
			ptr.Deref(vpc.VpcId, "")).
			Then(putBack)
	case name == "" && prefix(vpc.CidrBlock) != d.file.Network:
		return fail.Refused.Errorf("provider.aws.network has changed from %s", ptr.Deref(vpc.CidrBlock, "")).Then(putBack)
	}
	var problems []error
	for _, have := range d.seen.subnets {
		for _, want := range subnets {
			switch part := ec2Labels(have.Tags)[partLabel]; {
			case d.owns(have.Tags) && part == want.part() && prefix(have.CidrBlock) != d.rangeOf(want):
				return fail.Refused.Errorf("provider.aws.network has changed: %s is %s", d.subject(part), ptr.Deref(have.CidrBlock, "")).
					Then(putBack)
			case !d.owns(have.Tags) && prefix(have.CidrBlock).Overlaps(d.rangeOf(want)):
				problems = append(problems, fail.Refused.Errorf("subnet %s (%s) overlaps %s, which %s needs",
					ptr.Deref(have.SubnetId, ""), ptr.Deref(have.CidrBlock, ""), d.rangeOf(want), d.subject(want.part())).
					Then("set provider.aws.network to a free range of the VPC"))
			}
		}
	}
	if name != "" {
		problems = append(problems, d.checkExisting(ctx, *vpc))
	}
	return errors.Join(problems...)
}

// checkExisting asks for what slipway gives its own VPC, since it changes nothing of the user's.
func (d *driver) checkExisting(ctx context.Context, vpc types.Vpc) error {
	var problems []error
	id := ptr.Deref(vpc.VpcId, "")
	if !slices.ContainsFunc(vpc.CidrBlockAssociationSet, func(block types.VpcCidrBlockAssociation) bool {
		return cloud.OrZero(block.CidrBlockState).State == types.VpcCidrBlockStateCodeAssociated &&
			holds(prefix(block.CidrBlock), d.file.Network)
	}) {
		problems = append(problems, fail.Refused.Errorf("VPC %s (%s) does not hold %s",
			d.file.ExistingNetwork, ptr.Deref(vpc.CidrBlock, ""), d.file.Network).
			Then("set provider.aws.network to a free range of the VPC"))
	}
	if d.seen.gateway == nil {
		problems = append(problems, fail.Refused.Errorf("VPC %s has no internet gateway", id).Then("attach one"))
	}
	for _, attribute := range []types.VpcAttributeName{types.VpcAttributeNameEnableDnsSupport, types.VpcAttributeNameEnableDnsHostnames} {
		on, err := d.vpcHas(ctx, attribute)
		if err == nil && !on {
			err = fail.Refused.Errorf("VPC %s has %s off, and nodes go by their private DNS names", id, attribute).
				Then("turn it on")
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (d *driver) vpcHas(ctx context.Context, attribute types.VpcAttributeName) (bool, error) {
	out, err := request.Read(ctx, d.ec2.DescribeVpcAttribute, &ec2.DescribeVpcAttributeInput{
		VpcId: d.seen.vpc.VpcId, Attribute: attribute,
	})
	if attribute == types.VpcAttributeNameEnableDnsSupport {
		return ptr.Deref(cloud.OrZero(cloud.OrZero(out).EnableDnsSupport).Value, false), err
	}
	return ptr.Deref(cloud.OrZero(cloud.OrZero(out).EnableDnsHostnames).Value, false), err
}
