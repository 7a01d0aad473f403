package aws

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func (d *driver) Plan(ctx context.Context, desired *cloud.Desired) (*cloud.SharedSteps, error) {
	subnets := d.subnetsFor(desired)
	firewalls := d.firewallsFor(desired)
	if err := errors.Join(
		d.checkZones(ctx, subnets), d.checkNetwork(ctx, subnets), d.checkFirewalls(firewalls), d.checkPlacements(desired),
		d.checkBalancer(desired.Balancer), d.checkProfiles(ctx, desired), d.checkTags(),
	); err != nil {
		return nil, err
	}
	vpc, err := d.vpcSteps(ctx)
	if err != nil {
		return nil, err
	}
	network := slices.Concat(vpc, d.gatewaySteps(plan.IDs(vpc)), d.subnetSteps(subnets, plan.IDs(vpc)))
	network = slices.Concat(network, d.routeSteps(subnets, plan.IDs(network)), d.firewallSteps(firewalls, plan.IDs(vpc)))
	return &cloud.SharedSteps{
		Prerequisites: slices.Concat(
			network, d.keySteps(), d.placementSteps(desired), d.profileSteps(desired), d.tagSteps(), d.duplicateSteps(),
		),
		Egress:   d.egressSteps(desired.Bastion, subnets, plan.IDs(network)),
		Balancer: d.balancerSteps(desired.Balancer, plan.IDs(network)),
		Warnings: d.warnings(desired),
	}, nil
}

func (d *driver) warnings(desired *cloud.Desired) (warnings []string) {
	if vpc := d.seen.vpc; vpc != nil && *d.file.PublicNet.IPv6 && !d.owns(vpc.Tags) && !ipv6Block(*vpc).IsValid() {
		warnings = append(warnings, "VPC "+ptr.Deref(vpc.VpcId, "")+" has no IPv6 range, so machines get no IPv6 address; "+
			"set provider.aws.publicNet.ipv6 to false to accept that")
	}
	if desired.Balancer != nil && len(ipv4Only(desired.Balancer.Rule).Sources) == 0 {
		warnings = append(warnings, "the API's load balancer takes only IPv4, and provider.aws.allow.api has no IPv4 range, so nobody can reach it")
	}
	return warnings
}

func (d *driver) checkZones(ctx context.Context, subnets []subnet) error {
	if !slices.ContainsFunc(subnets, func(s subnet) bool { return d.ids.Get(s.part()) == "" }) {
		return nil
	}
	out, err := request.Read(ctx, d.ec2.DescribeAvailabilityZones, &ec2.DescribeAvailabilityZonesInput{
		Filters: filter("zone-type", "availability-zone"),
	})
	if err != nil {
		return err
	}
	var have, lacking []string
	for _, zone := range out.AvailabilityZones {
		have = append(have, ptr.Deref(zone.ZoneName, ""))
	}
	for _, s := range subnets {
		if !slices.Contains(have, s.zone) && !slices.Contains(lacking, s.zone) {
			lacking = append(lacking, s.zone)
		}
	}
	if lacking == nil {
		return nil
	}
	return fail.Refused.Errorf("this account has no zone %s", strings.Join(lacking, ", ")).
		Then("choose provider.aws.zones and each pool's location from %s", strings.Join(have, ", "))
}

// EC2 takes any tag, but IAM and load balancers only these.
var tagPattern = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)

func (d *driver) checkTags() (err error) {
	for _, key := range slices.Sorted(maps.Keys(d.file.Tags)) {
		if !tagPattern.MatchString(key + d.file.Tags[key]) {
			err = errors.Join(err, fail.Refused.Errorf("provider.aws.tags: %q or its value has a character that IAM and load balancers refuse",
				key).
				Then("use letters, digits, spaces and _.:/=+-@"))
		}
	}
	return err
}

func refuseForeign(subject string) error {
	return fail.Refused.Errorf("%s exists and is not this cluster's", subject).Then("delete it, or give the cluster another name")
}

func (d *driver) tooLong(what, name string, limit int) error {
	if len(name) <= limit {
		return nil
	}
	return fail.Refused.Errorf("the name of %s %s is longer than AWS's %d characters", what, name, limit).
		Then("shorten the cluster's name to %d characters", len(d.Config.Name)-len(name)+limit)
}

func placementsOf(desired *cloud.Desired) (parts []string) {
	for _, m := range desired.Machines {
		if m.Group != "" && !slices.Contains(parts, placementPart(m.Group)) {
			parts = append(parts, placementPart(m.Group))
		}
	}
	return parts
}

func (d *driver) checkPlacements(desired *cloud.Desired) (err error) {
	for _, part := range placementsOf(desired) {
		if slices.ContainsFunc(d.seen.placements, func(g types.PlacementGroup) bool {
			return ptr.Deref(g.GroupName, "") == d.nameOf(part) && g.State != types.PlacementGroupStateDeleted && !d.owns(g.Tags)
		}) {
			err = errors.Join(err, refuseForeign(d.subject(part)))
		}
	}
	return err
}

func (d *driver) placementSteps(desired *cloud.Desired) (steps []plan.Step) {
	for _, part := range placementsOf(desired) {
		if d.ids.Get(part) != "" {
			continue
		}
		steps = append(steps, cloud.Create(stepID(part), d.subject(part), "spread", func(ctx context.Context) error {
			return makePart(ctx, d, part, d.placementGroups, func(g types.PlacementGroup) *string { return g.GroupId }, func() (*string, error) {
				out, err := d.ec2.CreatePlacementGroup(ctx, &ec2.CreatePlacementGroupInput{
					GroupName: new(d.nameOf(part)), Strategy: types.PlacementStrategySpread,
					TagSpecifications: tagged(d.labelsOf(part), types.ResourceTypePlacementGroup),
				})
				return cloud.OrZero(cloud.OrZero(out).PlacementGroup).GroupId, err
			})
		}))
	}
	return steps
}
