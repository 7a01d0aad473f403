package aws

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const (
	crossZone = "load_balancing.cross_zone.enabled"
	// The interval and the count are the least that AWS allows, and drop a dead control plane in about ten seconds.
	checkSeconds, checkTimeout, checkCount = 5, 4, 2
)

func targetGroupAttributes() map[string]string {
	return map[string]string{
		"deregistration_delay.timeout_seconds":                "10",
		"deregistration_delay.connection_termination.enabled": "true",
		// With the client's address kept, a control plane could not reach itself through the load balancer.
		"preserve_client_ip.enabled": "false",
	}
}

// balancerZones are the file's and those of the control planes, since a target in any other gets no traffic.
func (d *driver) balancerZones() []string {
	zones := slices.Clone(d.file.Zones)
	for _, node := range d.Config.Nodes() {
		if node.Has(config.ControlPlane) && node.Pool.Location != "" {
			zones = append(zones, node.Pool.Location)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

func (d *driver) checkBalancerName() error {
	if strings.HasPrefix(d.balancerName(), "internal-") {
		return fail.Refused.Errorf("AWS allows no load balancer the name %s", d.balancerName()).
			Then("give the cluster a name that does not start with internal")
	}
	// The longest name decides how short the cluster's must be.
	longest := slices.MaxFunc(d.targetGroups(), func(a, b groupState) int { return len(a.name) - len(b.name) }).name
	if longest != d.balancerName() {
		return d.tooLong("target group", longest, longestBalancerName)
	}
	return d.tooLong("load balancer", longest, longestBalancerName)
}

func (d *driver) checkBalancer(want *cloud.Balancer) error {
	if want == nil {
		return nil
	}
	for _, g := range d.seen.balancer.groups {
		if g.taken || d.seen.balancer.taken {
			return refuseForeign("load balancer or target group " + g.name)
		}
	}
	return d.checkBalancerName()
}

func (d *driver) BalancerAddress(context.Context) (string, error) {
	if name := d.ids.Get(balancerAddress); name != "" {
		return name, nil
	}
	return "", errors.New("load balancer " + d.balancerName() + " does not exist")
}

// targetsFor never puts back a machine that has left the file, and so has no firewall. Remove takes out only what was observed.
func (g groupState) targetsFor(want *cloud.Balancer) (targets []netip.AddrPort) {
	for _, m := range want.Targets {
		if target := netip.AddrPortFrom(m.Address, uint16(g.port)); m.Firewall != "" || slices.Contains(g.targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}

func (d *driver) balancerSteps(want *cloud.Balancer, after []string) []plan.Step {
	if want == nil {
		return nil
	}
	subject, state := "load balancer "+d.balancerName(), d.seen.balancer
	run := func(ctx context.Context) error { return d.ensureBalancerAndTargets(ctx, want, state) }
	if state.balancer == nil {
		detail := fmt.Sprintf("%s in %s", want, strings.Join(d.balancerZones(), ", "))
		return []plan.Step{cloud.Create(infra.BalancerStep, subject, detail, run, after...)}
	}
	var targets, attributes, tags, checks []plan.Change
	labels := d.Labels(d.file.Tags)
	for _, g := range state.groups {
		part := subject
		if g.port != want.First {
			part = "target group " + g.name
		}
		targets = append(targets, cloud.LineChanges(part, lines(g.targets), lines(g.targetsFor(want)))...)
		attributes = append(attributes, cloud.LabelChanges(part, g.attributes, targetGroupAttributes())...)
		if g.group != nil {
			tags = append(tags, cloud.LabelChanges("target group "+g.name, g.labels, labels)...)
		}
		checks = slices.Concat(checks,
			unless(hasWantedChecks(g.group), part, "check each target's port every 5 seconds"),
			unless(forwards(state.listener(g.port), g.group), subject, fmt.Sprintf("listen on %d/tcp", g.port)),
		)
	}
	changes := slices.Concat(
		targets, cloud.LabelChanges(subject, state.attributes, map[string]string{crossZone: "true"}),
		attributes, cloud.LabelChanges(subject, state.labels, labels), tags, checks,
		unless(d.newZones(state.balancer) == nil, subject, "serve "+strings.Join(d.newZones(state.balancer), ", ")),
		unless(d.hasOwnFirewall(state.balancer), subject, "apply "+d.subject(balancerGroup)),
		unless(strings.HasPrefix(string(cloud.OrZero(state.balancer.State).Code), "active"), subject, "wait until it is active"),
	)
	return cloud.Repair(infra.BalancerStep, subject, changes, run, after...)
}

func unless(ok bool, subject, repair string) []plan.Change {
	if ok {
		return nil
	}
	return []plan.Change{{Action: plan.Update, Subject: subject, Detail: repair}}
}

func hasWantedChecks(group *types.TargetGroup) bool {
	return group != nil && group.HealthCheckProtocol == types.ProtocolEnumTcp &&
		ptr.Deref(group.HealthCheckPort, "") == "traffic-port" &&
		ptr.Deref(group.HealthCheckIntervalSeconds, 0) == checkSeconds && ptr.Deref(group.UnhealthyThresholdCount, 0) == checkCount
}

func (b balancerState) listener(port int) *types.Listener {
	return cloud.First(b.listeners, func(l types.Listener) bool { return int(ptr.Deref(l.Port, 0)) == port })
}

func forwards(listener *types.Listener, group *types.TargetGroup) bool {
	return listener != nil && group != nil && listener.Protocol == types.ProtocolEnumTcp &&
		slices.ContainsFunc(listener.DefaultActions, func(a types.Action) bool {
			return ptr.Deref(a.TargetGroupArn, "") == ptr.Deref(group.TargetGroupArn, "")
		})
}

func (d *driver) newZones(balancer *types.LoadBalancer) (zones []string) {
	for _, zone := range d.balancerZones() {
		if !slices.ContainsFunc(balancer.AvailabilityZones, func(have types.AvailabilityZone) bool { return ptr.Deref(have.ZoneName, "") == zone }) {
			zones = append(zones, zone)
		}
	}
	return zones
}

func (d *driver) hasOwnFirewall(balancer *types.LoadBalancer) bool {
	return slices.Equal(balancer.SecurityGroups, []string{d.ids.Get(balancerGroup)})
}
