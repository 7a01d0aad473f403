package aws

import (
	"context"
	"net/netip"
	"strconv"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
)

const (
	longestBalancerName = 32
	// balancerAddress is the key in ids for the load balancer's DNS name.
	balancerAddress = "balancer"
)

// balancerState is the API's load balancer, which is nil unless it is the cluster's own.
type balancerState struct {
	balancer *types.LoadBalancer
	// taken is set if someone else has its name.
	taken              bool
	labels, attributes map[string]string
	listeners          []types.Listener
	// groups has one for each port, the API's first.
	groups []groupState
}

// groupState is one port's target group, which is nil unless it is the cluster's own.
type groupState struct {
	name  string
	port  int
	group *types.TargetGroup
	// taken is set if someone else has its name.
	taken              bool
	labels, attributes map[string]string
	// targets leaves out those that are draining.
	targets []netip.AddrPort
}

// targetGroups are as yet unobserved.
func (d *driver) targetGroups() []groupState {
	groups := []groupState{{name: d.balancerName(), port: d.Config.Kubernetes.API.Port}}
	for _, port := range d.JoinPorts {
		groups = append(groups, groupState{name: d.Name(strconv.Itoa(port)), port: port})
	}
	return groups
}

func (b balancerState) address() string { return ptr.Deref(cloud.OrZero(b.balancer).DNSName, "") }

func (d *driver) balancerName() string { return d.Name("api") }

func (d *driver) elbLabels(ctx context.Context, arn *string) (map[string]string, error) {
	out, err := request.Read(ctx, d.elb.DescribeTags, &elb.DescribeTagsInput{ResourceArns: []string{ptr.Deref(arn, "")}})
	tags := cloud.OrZero(cloud.First(cloud.OrZero(out).TagDescriptions, always)).Tags
	return labelsFrom(tags, func(t types.Tag) tag { return tag{t.Key, t.Value} }), err
}

func (d *driver) namedBalancer(ctx context.Context) (*types.LoadBalancer, error) {
	out, err := request.Read(ctx, d.elb.DescribeLoadBalancers, &elb.DescribeLoadBalancersInput{Names: []string{d.balancerName()}})
	return cloud.First(cloud.OrZero(out).LoadBalancers, always), request.UnlessMissing(err)
}

// findBalancer and findTargetGroup fill in the state's part if it is the cluster's own.
func (d *driver) findBalancer(ctx context.Context, state *balancerState) (*types.LoadBalancer, error) {
	found, err := d.namedBalancer(ctx)
	if found == nil {
		return nil, err
	}
	if state.labels, err = d.elbLabels(ctx, found.LoadBalancerArn); err != nil {
		return nil, request.UnlessMissing(err)
	}
	state.balancer = onlyIf(state.labels[cloud.UIDLabel] == d.UID, found)
	state.taken = state.balancer == nil
	return state.balancer, nil
}

func (d *driver) findTargetGroup(ctx context.Context, state *groupState) (*types.TargetGroup, error) {
	out, err := request.Read(ctx, d.elb.DescribeTargetGroups, &elb.DescribeTargetGroupsInput{Names: []string{state.name}})
	found := cloud.First(cloud.OrZero(out).TargetGroups, always)
	if found == nil {
		return nil, request.UnlessMissing(err)
	}
	if state.labels, err = d.elbLabels(ctx, found.TargetGroupArn); err != nil {
		return nil, request.UnlessMissing(err)
	}
	state.group = onlyIf(state.labels[cloud.UIDLabel] == d.UID, found)
	state.taken = state.group == nil
	return state.group, nil
}

func (d *driver) listeners(ctx context.Context, balancer *string) ([]types.Listener, error) {
	return request.AllPages(ctx, elb.NewDescribeListenersPaginator(d.elb, &elb.DescribeListenersInput{LoadBalancerArn: balancer}),
		func(page *elb.DescribeListenersOutput) []types.Listener { return page.Listeners })
}

func (d *driver) observeBalancer(ctx context.Context) (state balancerState, _ error) {
	if d.checkBalancerName() != nil {
		return state, nil
	}
	state.groups = d.targetGroups()
	err := d.observeFront(ctx, &state)
	for i := 0; i < len(state.groups) && err == nil; i++ {
		err = d.observeTargetGroup(ctx, &state.groups[i])
	}
	return state, err
}

func (d *driver) observeFront(ctx context.Context, state *balancerState) error {
	found, err := d.findBalancer(ctx, state)
	if found == nil {
		return err
	}
	out, err := request.Read(ctx, d.elb.DescribeLoadBalancerAttributes, &elb.DescribeLoadBalancerAttributesInput{
		LoadBalancerArn: found.LoadBalancerArn,
	})
	if err != nil {
		return err
	}
	state.attributes = labelsFrom(out.Attributes, func(a types.LoadBalancerAttribute) tag { return tag{a.Key, a.Value} })
	state.listeners, err = d.listeners(ctx, found.LoadBalancerArn)
	return err
}

func (d *driver) observeTargetGroup(ctx context.Context, state *groupState) error {
	found, err := d.findTargetGroup(ctx, state)
	if found == nil {
		return err
	}
	out, err := request.Read(ctx, d.elb.DescribeTargetGroupAttributes, &elb.DescribeTargetGroupAttributesInput{
		TargetGroupArn: found.TargetGroupArn,
	})
	if err != nil {
		return err
	}
	state.attributes = labelsFrom(out.Attributes, func(a types.TargetGroupAttribute) tag { return tag{a.Key, a.Value} })
	state.targets, err = d.targets(ctx, found.TargetGroupArn)
	return err
}

func (d *driver) targets(ctx context.Context, group *string) (targets []netip.AddrPort, _ error) {
	out, err := request.Read(ctx, d.elb.DescribeTargetHealth, &elb.DescribeTargetHealthInput{TargetGroupArn: group})
	for _, each := range cloud.OrZero(out).TargetHealthDescriptions {
		if target := cloud.OrZero(each.Target); cloud.OrZero(each.TargetHealth).State != types.TargetHealthStateEnumDraining {
			targets = append(targets, netip.AddrPortFrom(address(target.Id), uint16(ptr.Deref(target.Port, 0))))
		}
	}
	return targets, err
}
