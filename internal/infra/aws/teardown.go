package aws

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func (d *driver) Teardown(ctx context.Context) (*cloud.TeardownSteps, error) {
	kept, err := d.kept(ctx)
	if err != nil {
		return nil, err
	}
	var balancer, steps []plan.Step
	state := d.seen.balancer
	if state.balancer != nil || slices.ContainsFunc(state.groups, func(g groupState) bool { return g.group != nil }) {
		balancer = append(balancer, cloud.Delete(infra.BalancerStep, "load balancer "+d.balancerName(), d.deleteBalancer))
	}
	for _, kind := range []profileKind{controlProfile, nodeProfile} {
		if state := d.seen.profiles[kind]; d.ownsInIAM(cloud.OrZero(state.role).Tags) ||
			d.ownsInIAM(cloud.OrZero(state.profile).Tags) {
			run := func(ctx context.Context) error { return d.deleteProfile(ctx, kind) }
			steps = append(steps, cloud.Delete(profileStep(kind), "instance profile "+d.profileName(kind), run))
		}
	}
	// Each round waits for all before it. What someone else can block comes last, so that it holds up nothing else.
	// The cluster's group has a rule that names the load balancer's, and a subnet's associations end with it.
	for _, round := range [][]string{
		{keyKind, "placement group"}, {clusterGroup}, {"firewall"}, {"subnet"}, {"route table", "internet gateway"}, {"network"},
	} {
		after := plan.IDs(steps)
		for _, t := range d.seen.resources {
			if slices.Contains(round, t.part) || slices.Contains(round, kindOf(t.part)) && t.part != clusterGroup {
				steps = append(steps, d.deleteStep(t, after...))
			}
		}
	}
	return &cloud.TeardownSteps{Balancer: balancer, Rest: steps, Kept: kept}, nil
}

// duplicateSteps deletes the second of something that AWS cannot make idempotently. A run that is killed as it makes
// one, and started again before lists show it, makes another.
func (d *driver) duplicateSteps() (steps []plan.Step) {
	for _, t := range d.seen.resources {
		if d.isDuplicate(t) {
			steps = append(steps, d.deleteStep(t))
		}
	}
	return steps
}

func (d *driver) isDuplicate(t resource) bool {
	return t.id != d.ids.Get(t.part) && (t.part == networkPart || t.part == gatewayPart)
}

func (d *driver) deleteStep(t resource, after ...string) plan.Step {
	id, subject := stepID(t.part), d.subject(t.part)
	if t.id != d.ids.Get(t.part) {
		id, subject = id+"/"+t.id, "spare "+subject
	} else if t.part == d.keyPart() {
		id = keyStep
	}
	return cloud.Delete(id, subject, func(ctx context.Context) error {
		return d.whenFree(ctx, t, func() error { return d.delete(ctx, t) })
	}, after...)
}

func (d *driver) delete(ctx context.Context, t resource) error {
	switch kindOf(t.part) {
	case keyKind:
		return request.Delete(ctx, d.ec2.DeleteKeyPair, &ec2.DeleteKeyPairInput{KeyName: new(d.nameOf(t.part))})
	case "placement group":
		return request.Delete(ctx, d.ec2.DeletePlacementGroup, &ec2.DeletePlacementGroupInput{GroupName: new(d.nameOf(t.part))})
	case "firewall":
		return request.Delete(ctx, d.ec2.DeleteSecurityGroup, &ec2.DeleteSecurityGroupInput{GroupId: &t.id})
	case "subnet":
		return request.Delete(ctx, d.ec2.DeleteSubnet, &ec2.DeleteSubnetInput{SubnetId: &t.id})
	case "route table":
		return request.Delete(ctx, d.ec2.DeleteRouteTable, &ec2.DeleteRouteTableInput{RouteTableId: &t.id})
	case "internet gateway":
		return d.deleteGateway(ctx, t.id)
	}
	return request.Delete(ctx, d.ec2.DeleteVpc, &ec2.DeleteVpcInput{VpcId: &t.id})
}

func (d *driver) deleteGateway(ctx context.Context, id string) error {
	found, err := d.gateways(ctx, filter("internet-gateway-id", id))
	if err != nil {
		return err
	}
	if attachment := cloud.First(cloud.OrZero(cloud.First(found, always)).Attachments, always); attachment != nil {
		err := request.Delete(ctx, d.ec2.DetachInternetGateway, &ec2.DetachInternetGatewayInput{
			InternetGatewayId: &id, VpcId: attachment.VpcId,
		})
		if err != nil && !request.HasCode(err, "Gateway.NotAttached") {
			return err
		}
	}
	return request.Delete(ctx, d.ec2.DeleteInternetGateway, &ec2.DeleteInternetGatewayInput{InternetGatewayId: &id})
}

func (d *driver) deleteBalancer(ctx context.Context) error {
	state := d.seen.balancer
	if state.balancer != nil {
		err := request.Delete(ctx, d.elb.DeleteLoadBalancer, &elb.DeleteLoadBalancerInput{LoadBalancerArn: state.balancer.LoadBalancerArn})
		if request.HasCode(err, "OperationNotPermitted") {
			return fail.Failed.Errorf("%w", err).
				Then("turn off deletion protection for %s, then run the command again", d.balancerName())
		} else if err != nil {
			return err
		}
	}
	for _, g := range state.groups {
		if err := d.deleteTargetGroup(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) deleteTargetGroup(ctx context.Context, state groupState) error {
	if state.group == nil {
		return nil
	}
	return request.Poll(ctx, "target group "+state.name+" to be free", 3*time.Minute, balancerPause, func() (string, error) {
		err := request.Delete(ctx, d.elb.DeleteTargetGroup, &elb.DeleteTargetGroupInput{TargetGroupArn: state.group.TargetGroupArn})
		if request.HasCode(err, "ResourceInUse") {
			return err.Error(), nil
		}
		return "", err
	})
}

func (d *driver) deleteProfile(ctx context.Context, kind profileKind) error {
	state, name := d.seen.profiles[kind], new(d.profileName(kind))
	if d.ownsInIAM(cloud.OrZero(state.profile).Tags) {
		for _, role := range state.profile.Roles {
			in := &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: role.RoleName}
			if err := request.Delete(ctx, d.iam.RemoveRoleFromInstanceProfile, in); err != nil {
				return err
			}
		}
		if err := request.Delete(ctx, d.iam.DeleteInstanceProfile, &iam.DeleteInstanceProfileInput{InstanceProfileName: name}); err != nil {
			return err
		}
	}
	if !d.ownsInIAM(cloud.OrZero(state.role).Tags) {
		return nil
	}
	if err := request.Delete(ctx, d.iam.DeleteRolePolicy, &iam.DeleteRolePolicyInput{
		RoleName: name, PolicyName: new(policyName),
	}); err != nil {
		return err
	}
	// IAM takes a moment to see that the role is free.
	_, err := cloud.Retry(ctx, func(err error) (bool, time.Duration) {
		return request.HasCode(err, "DeleteConflict"), 0
	}, func() (done struct{}, _ error) {
		return done, request.Delete(ctx, d.iam.DeleteRole, &iam.DeleteRoleInput{RoleName: name})
	})
	if request.HasCode(err, "DeleteConflict") {
		return fail.Failed.Errorf("role %s has a policy or a profile that slipway did not give it: %w", *name, err).
			Then("detach that, then run the command again")
	}
	return err
}
