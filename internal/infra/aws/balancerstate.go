package aws

import (
	"context"
	"net/netip"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"slipway/internal/infra/cloud"
)

const (
	longestBalancerName = 32
	// balancerAddress is the key in ids for the load balancer's DNS name.
	balancerAddress = "balancer"
)

// balancerState is the API's load balancer and its target group. Each is nil unless it is the cluster's own.
type balancerState struct {
	balancer *types.LoadBalancer
	group    *types.TargetGroup
	// taken is set if a stranger has either's name.
	taken                       bool
	balancerLabels, groupLabels map[string]string
	// attributes holds those of both.
	attributes map[string]string
	listeners  []types.Listener
	// targets leaves out those that are draining.
	targets []netip.AddrPort
}

func (b balancerState) address() string { return value(value(b.balancer).DNSName) }

func (d *driver) balancerName() string { return d.Name("api") }

func (d *driver) elbLabels(ctx context.Context, arn *string) (map[string]string, error) {
	out, err := read(ctx, d.elb.DescribeTags, &elb.DescribeTagsInput{ResourceArns: []string{value(arn)}})
	tags := value(first(value(out).TagDescriptions, always)).Tags
	return labelsFrom(tags, func(t types.Tag) tag { return tag{t.Key, t.Value} }), err
}

func (d *driver) namedBalancer(ctx context.Context) (*types.LoadBalancer, error) {
	out, err := read(ctx, d.elb.DescribeLoadBalancers, &elb.DescribeLoadBalancersInput{Names: []string{d.balancerName()}})
	return first(value(out).LoadBalancers, always), unlessMissing(err)
}

// findBalancer and findTargetGroup fill in the state's part if it is the cluster's own.
func (d *driver) findBalancer(ctx context.Context, state *balancerState) (*types.LoadBalancer, error) {
	found, err := d.namedBalancer(ctx)
	if found == nil {
		return nil, err
	}
	if state.balancerLabels, err = d.elbLabels(ctx, found.LoadBalancerArn); err != nil {
		return nil, unlessMissing(err)
	}
	state.balancer = onlyIf(state.balancerLabels[cloud.UIDLabel] == d.UID, found)
	state.taken = state.taken || state.balancer == nil
	return state.balancer, nil
}

func (d *driver) findTargetGroup(ctx context.Context, state *balancerState) (*types.TargetGroup, error) {
	out, err := read(ctx, d.elb.DescribeTargetGroups, &elb.DescribeTargetGroupsInput{Names: []string{d.balancerName()}})
	found := first(value(out).TargetGroups, always)
	if found == nil {
		return nil, unlessMissing(err)
	}
	if state.groupLabels, err = d.elbLabels(ctx, found.TargetGroupArn); err != nil {
		return nil, unlessMissing(err)
	}
	state.group = onlyIf(state.groupLabels[cloud.UIDLabel] == d.UID, found)
	state.taken = state.taken || state.group == nil
	return state.group, nil
}

func (d *driver) listeners(ctx context.Context, balancer *string) ([]types.Listener, error) {
	return all(ctx, elb.NewDescribeListenersPaginator(d.elb, &elb.DescribeListenersInput{LoadBalancerArn: balancer}),
		func(page *elb.DescribeListenersOutput) []types.Listener { return page.Listeners })
}

func (d *driver) observeBalancer(ctx context.Context) (state balancerState, _ error) {
	if d.checkBalancerName() != nil {
		return state, nil
	}
	state.attributes = map[string]string{}
	err := inOrder(func() error {
		found, err := d.findBalancer(ctx, &state)
		if found == nil {
			return err
		}
		out, err := read(ctx, d.elb.DescribeLoadBalancerAttributes, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerArn: found.LoadBalancerArn})
		if err != nil {
			return err
		}
		for _, attribute := range out.Attributes {
			state.attributes[value(attribute.Key)] = value(attribute.Value)
		}
		state.listeners, err = d.listeners(ctx, found.LoadBalancerArn)
		return err
	}, func() error {
		found, err := d.findTargetGroup(ctx, &state)
		if found == nil {
			return err
		}
		out, err := read(ctx, d.elb.DescribeTargetGroupAttributes, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: found.TargetGroupArn})
		if err != nil {
			return err
		}
		for _, attribute := range out.Attributes {
			// A target group has a cross-zone setting too, under the load balancer's key.
			if _, wanted := targetGroupAttributes()[value(attribute.Key)]; wanted {
				state.attributes[value(attribute.Key)] = value(attribute.Value)
			}
		}
		state.targets, err = d.targets(ctx, found.TargetGroupArn)
		return err
	})
	return state, err
}

func (d *driver) targets(ctx context.Context, group *string) (targets []netip.AddrPort, _ error) {
	out, err := read(ctx, d.elb.DescribeTargetHealth, &elb.DescribeTargetHealthInput{TargetGroupArn: group})
	for _, each := range value(out).TargetHealthDescriptions {
		if target := value(each.Target); value(each.TargetHealth).State != types.TargetHealthStateEnumDraining {
			targets = append(targets, netip.AddrPortFrom(address(target.Id), uint16(value(target.Port))))
		}
	}
	return targets, err
}
