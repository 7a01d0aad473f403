package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// rulesPerGroup is AWS's default quota, for each of IPv4 and IPv6.
const rulesPerGroup = 60

type firewall struct {
	part   string
	grants []grant
}

// firewallsFor adds a group for the machines' traffic among themselves, which AWS filters too.
func (d *driver) firewallsFor(desired *cloud.Desired) (firewalls []firewall) {
	for _, each := range desired.Firewalls {
		firewalls = append(firewalls, firewall{firewallPart(each.Name), grantsFor(each.Rules...)})
	}
	inside := []grant{{Ports: config.Ports{Protocol: everyProtocol}, group: clusterGroup}}
	if balancer := desired.Balancer; balancer != nil {
		var outside []grant
		for _, rule := range balancer.Rules() {
			outside = append(outside, grantsFor(ipv4Only(rule))...)
			inside = append(inside, grant{Ports: rule.Ports, group: balancerGroup})
		}
		firewalls = append(firewalls, firewall{balancerGroup, outside})
	}
	return append(firewalls, firewall{clusterGroup, inside})
}

func (d *driver) checkFirewalls(firewalls []firewall) (err error) {
	for _, f := range firewalls {
		if slices.ContainsFunc(d.seen.groups, func(g types.SecurityGroup) bool {
			return ptr.Deref(g.GroupName, "") == d.nameOf(f.part) && !d.owns(g.Tags)
		}) {
			err = errors.Join(err, refuseForeign(d.subject(f.part)))
		}
		byFamily := map[bool]int{}
		for _, g := range f.grants {
			byFamily[g.source.Addr().Is6()]++
		}
		if most := max(byFamily[false], byFamily[true]); most > rulesPerGroup {
			err = errors.Join(err, fail.Refused.Errorf("%s needs %d rules, and a security group holds %d",
				d.subject(f.part), most, rulesPerGroup).
				Then("merge ranges or ports in provider.aws.allow"))
		}
	}
	return err
}

func lines[T fmt.Stringer](items []T) (lines []string) {
	for _, item := range items {
		lines = append(lines, item.String())
	}
	return lines
}

// without returns those of the items that are not among the others.
func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// firewallSteps create or repair the security groups. The cluster's has a rule that names the load balancer's, and so follows it.
func (d *driver) firewallSteps(firewalls []firewall, vpc []string) (steps []plan.Step) {
	var balancers []plan.Step
	for _, f := range firewalls {
		switch f.part {
		case balancerGroup:
			balancers = d.firewallStep(f, vpc)
			steps = append(steps, balancers...)
		case clusterGroup:
			steps = append(steps, d.firewallStep(f, slices.Concat(vpc, plan.IDs(balancers)))...)
		default:
			steps = append(steps, d.firewallStep(f, vpc)...)
		}
	}
	return steps
}

// firewallStep returns no step for a security group that is as it should be.
func (d *driver) firewallStep(f firewall, after []string) []plan.Step {
	have := d.grantsOf(f.part)
	subject := d.subject(f.part)
	run := func(ctx context.Context) error { return d.ensureFirewall(ctx, f, have) }
	if d.ids.Get(f.part) == "" {
		return []plan.Step{cloud.Create(stepID(f.part), subject, strings.Join(lines(f.grants), ", "), run, after...)}
	}
	return cloud.Repair(stepID(f.part), subject, cloud.LineChanges(subject, lines(have), lines(f.grants)), run, after...)
}

// ensureFirewall adds before it takes away, so that what both sets allow is never shut out, unless there is no room for both.
func (d *driver) ensureFirewall(ctx context.Context, f firewall, have []grant) error {
	if d.ids.Get(f.part) == "" {
		err := makePart(ctx, d, f.part, d.securityGroups, func(g types.SecurityGroup) *string { return g.GroupId }, func() (*string, error) {
			out, err := d.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
				VpcId: d.vpcID(), GroupName: new(d.nameOf(f.part)), Description: new("Managed by slipway"),
				TagSpecifications: tagged(d.labelsOf(f.part), types.ResourceTypeSecurityGroup),
			})
			return cloud.OrZero(out).GroupId, err
		})
		if err != nil {
			return err
		}
	}
	group, absent := new(d.ids.Get(f.part)), without(f.grants, have)
	err := d.authorize(ctx, group, absent)
	full := request.HasCode(err, "RulesPerSecurityGroupLimitExceeded")
	if err != nil && !full {
		return err
	}
	for _, g := range without(have, f.grants) {
		in := &ec2.RevokeSecurityGroupIngressInput{GroupId: group, IpPermissions: []types.IpPermission{d.permission(g)}}
		if err := request.Delete(ctx, d.ec2.RevokeSecurityGroupIngress, in); err != nil {
			return err
		}
	}
	if full {
		return d.authorize(ctx, group, absent)
	}
	return nil
}

// authorize falls back on one rule at a time, since a single duplicate fails a whole request.
func (d *driver) authorize(ctx context.Context, group *string, grants []grant) error {
	if len(grants) == 0 {
		return nil
	}
	in := &ec2.AuthorizeSecurityGroupIngressInput{GroupId: group}
	for _, g := range grants {
		in.IpPermissions = append(in.IpPermissions, d.permission(g))
	}
	if err := request.Change(ctx, d.ec2.AuthorizeSecurityGroupIngress, in); !request.HasCode(err, "InvalidPermission.Duplicate") {
		return err
	}
	if len(grants) == 1 {
		return nil
	}
	return errors.Join(d.authorize(ctx, group, grants[:1]), d.authorize(ctx, group, grants[1:]))
}
