package aws

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
)

const balancerPause = 5 * time.Second

func (d *driver) ensureBalancerAndTargets(ctx context.Context, want *cloud.Balancer, state balancerState) error {
	if err := d.ensureLoadBalancer(ctx, &state); err != nil {
		return err
	}
	for _, g := range state.groups {
		if err := inOrder(
			func() error { return d.ensureTargetGroup(ctx, &g) },
			func() error { return d.ensureListener(ctx, state, g) },
			func() error { return d.register(ctx, g.group, without(g.targetsFor(want), g.targets)) },
			func() error { return d.deregister(ctx, g.group, without(g.targets, g.targetsFor(want))) },
		); err != nil {
			return err
		}
	}
	return d.awaitBalancer(ctx)
}

func (d *driver) elbTags() []types.Tag {
	return tagsAs(d.Labels(d.file.Tags), func(t tag) types.Tag { return types.Tag{Key: t.key, Value: t.value} })
}

func (d *driver) retag(ctx context.Context, arn *string, have map[string]string) error {
	if cloud.LabelChanges("", have, d.Labels(d.file.Tags)) == nil {
		return nil
	}
	return request.Change(ctx, d.elb.AddTags, &elb.AddTagsInput{ResourceArns: []string{ptr.Deref(arn, "")}, Tags: d.elbTags()})
}

func (d *driver) balancerSubnets(zones []string) (ids []string) {
	for _, zone := range zones {
		ids = append(ids, d.ids.Get(subnet{balancers, zone}.part()))
	}
	return ids
}

func (d *driver) ensureLoadBalancer(ctx context.Context, state *balancerState) (err error) {
	groups := []string{d.ids.Get(balancerGroup)}
	if state.balancer == nil {
		state.balancer, err = request.CreateOnce(ctx, func() (*types.LoadBalancer, error) {
			return d.findBalancer(ctx, state)
		}, func() (*types.LoadBalancer, error) {
			out, err := d.elb.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
				Name:    new(d.balancerName()),
				Type:    types.LoadBalancerTypeEnumNetwork,
				Scheme:  types.LoadBalancerSchemeEnumInternetFacing,
				Subnets: d.balancerSubnets(d.balancerZones()), SecurityGroups: groups, Tags: d.elbTags(),
			})
			return cloud.First(cloud.OrZero(out).LoadBalancers, always), err
		})
	} else {
		err = d.retag(ctx, state.balancer.LoadBalancerArn, state.labels)
	}
	if err != nil {
		return err
	}
	d.ids.Set(balancerAddress, state.address())
	arn := state.balancer.LoadBalancerArn
	if zones := d.newZones(state.balancer); zones != nil {
		// Zones are only added: taking one away would cut its connections.
		subnets := d.balancerSubnets(zones)
		for _, zone := range state.balancer.AvailabilityZones {
			subnets = append(subnets, ptr.Deref(zone.SubnetId, ""))
		}
		err = request.Change(ctx, d.elb.SetSubnets, &elb.SetSubnetsInput{LoadBalancerArn: arn, Subnets: subnets})
	}
	if err == nil && !d.hasOwnFirewall(state.balancer) {
		err = request.Change(ctx, d.elb.SetSecurityGroups, &elb.SetSecurityGroupsInput{LoadBalancerArn: arn, SecurityGroups: groups})
	}
	if err == nil && state.attributes[crossZone] != "true" {
		err = request.Change(ctx, d.elb.ModifyLoadBalancerAttributes, &elb.ModifyLoadBalancerAttributesInput{
			LoadBalancerArn: arn, Attributes: []types.LoadBalancerAttribute{{Key: new(crossZone), Value: new("true")}},
		})
	}
	return err
}

func (d *driver) ensureTargetGroup(ctx context.Context, state *groupState) (err error) {
	seconds, timeout, count := new(int32(checkSeconds)), new(int32(checkTimeout)), new(int32(checkCount))
	if state.group == nil {
		state.group, err = request.CreateOnce(ctx, func() (*types.TargetGroup, error) {
			return d.findTargetGroup(ctx, state)
		}, func() (*types.TargetGroup, error) {
			out, err := d.elb.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
				Name:                       new(state.name),
				VpcId:                      d.vpcID(),
				TargetType:                 types.TargetTypeEnumIp,
				Protocol:                   types.ProtocolEnumTcp,
				Port:                       new(int32(state.port)),
				HealthCheckProtocol:        types.ProtocolEnumTcp,
				HealthCheckPort:            new("traffic-port"),
				HealthCheckIntervalSeconds: seconds,
				HealthCheckTimeoutSeconds:  timeout,
				HealthyThresholdCount:      count,
				UnhealthyThresholdCount:    count,
				Tags:                       d.elbTags(),
			})
			return cloud.First(cloud.OrZero(out).TargetGroups, always), err
		})
	} else {
		err = d.retag(ctx, state.group.TargetGroupArn, state.labels)
	}
	if err == nil && !hasWantedChecks(state.group) {
		err = request.Change(ctx, d.elb.ModifyTargetGroup, &elb.ModifyTargetGroupInput{
			TargetGroupArn:      state.group.TargetGroupArn,
			HealthCheckProtocol: types.ProtocolEnumTcp, HealthCheckPort: new("traffic-port"), HealthCheckIntervalSeconds: seconds,
			HealthCheckTimeoutSeconds: timeout, HealthyThresholdCount: count, UnhealthyThresholdCount: count,
		})
	}
	if err == nil && cloud.LabelChanges("", state.attributes, targetGroupAttributes()) != nil {
		err = request.Change(ctx, d.elb.ModifyTargetGroupAttributes, &elb.ModifyTargetGroupAttributesInput{
			TargetGroupArn: state.group.TargetGroupArn,
			Attributes: tagsAs(targetGroupAttributes(), func(t tag) types.TargetGroupAttribute {
				return types.TargetGroupAttribute{Key: t.key, Value: t.value}
			}),
		})
	}
	return err
}

func (d *driver) ensureListener(ctx context.Context, state balancerState, g groupState) (err error) {
	listener := state.listener(g.port)
	if forwards(listener, g.group) {
		return nil
	}
	if listener != nil {
		if err := request.Delete(ctx, d.elb.DeleteListener, &elb.DeleteListenerInput{ListenerArn: listener.ListenerArn}); err != nil {
			return err
		}
	}
	// AWS answers a repeat with the listener that it has.
	return request.Change(ctx, d.elb.CreateListener, &elb.CreateListenerInput{
		LoadBalancerArn: state.balancer.LoadBalancerArn, Protocol: types.ProtocolEnumTcp, Port: new(int32(g.port)),
		DefaultActions: []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: g.group.TargetGroupArn}},
	})
}

func describe(targets []netip.AddrPort) (descriptions []types.TargetDescription) {
	for _, target := range targets {
		descriptions = append(descriptions, types.TargetDescription{
			Id: new(target.Addr().String()), Port: new(int32(target.Port())),
		})
	}
	return descriptions
}

// register needs no machine yet, since a target is an address.
func (d *driver) register(ctx context.Context, group *types.TargetGroup, targets []netip.AddrPort) error {
	if len(targets) == 0 {
		return nil
	}
	return request.Change(ctx, d.elb.RegisterTargets, &elb.RegisterTargetsInput{
		TargetGroupArn: group.TargetGroupArn, Targets: describe(targets),
	})
}

func (d *driver) deregister(ctx context.Context, group *types.TargetGroup, targets []netip.AddrPort) error {
	for _, target := range describe(targets) {
		err := request.Delete(ctx, d.elb.DeregisterTargets, &elb.DeregisterTargetsInput{
			TargetGroupArn: group.TargetGroupArn, Targets: []types.TargetDescription{target},
		})
		if err != nil && !request.HasCode(err, "InvalidTarget") {
			return err
		}
	}
	return nil
}

// awaitBalancer matters because the DNS name does not resolve sooner, and resolvers would remember that.
func (d *driver) awaitBalancer(ctx context.Context) error {
	return request.Poll(ctx, "load balancer "+d.balancerName(), 15*time.Minute, balancerPause, func() (string, error) {
		found, err := d.namedBalancer(ctx)
		if found == nil {
			return request.ErrUnlisted.Error(), err
		}
		switch state := cloud.OrZero(found.State); state.Code {
		case types.LoadBalancerStateEnumFailed:
			return "", fail.Failed.Errorf("AWS could not set it up: %s", ptr.Deref(state.Reason, "")).
				Then("delete it in the console, then run the command again")
		case types.LoadBalancerStateEnumProvisioning:
			return fmt.Sprintf("it is %s", state.Code), nil
		}
		return "", nil
	})
}
