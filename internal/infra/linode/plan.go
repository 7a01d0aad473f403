package linode

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func (d *driver) Plan(ctx context.Context, desired *cloud.Desired) (*cloud.SharedSteps, error) {
	d.desired = desired
	var needs []linodego.RegionCapability
	if desired.Balancer != nil {
		needs = append(needs, linodego.CapabilityNodeBalancers)
	}
	if desired.Bastion != nil {
		needs = append(needs, linodego.CapabilityVlans)
	}
	region, err := d.regionWith(ctx, needs...)
	if err != nil {
		return nil, err
	}
	problems := slices.Concat(d.checkNetwork(), d.checkMachines(), d.checkFirewalls(), d.checkGroups(region), d.checkBalancer())
	if problems != nil {
		return nil, fail.Refused.Errorf("%s", strings.Join(problems, "\n")).Then("put that right, then run the command again")
	}
	network := d.planNetwork()
	groups, warnings := d.planGroups(region)
	var firewalls []plan.Step
	for _, f := range d.machineFirewalls() {
		firewalls = append(firewalls, d.planFirewall(f)...)
	}
	shared := &cloud.SharedSteps{Warnings: warnings}
	if desired.Balancer != nil {
		firewall := d.planFirewall(d.balancerFirewall())
		firewalls = append(firewalls, firewall...)
		shared.Balancer = d.planBalancer(plan.IDs(slices.Concat(network, firewall)))
		shared.Targets = d.planTargets()
	}
	shared.Prerequisites = slices.Concat(network, firewalls, groups)
	return shared, nil
}

func (d *driver) checkMachines() (problems []string) {
	for _, m := range d.desired.Machines {
		problems = checkLabel("Linode", d.Name(m.Slot), longestLabel)
		if problems != nil {
			break // the others most likely have the same fault
		}
	}
	for _, used := range []netip.Prefix{d.Config.Network.Pods, d.Config.Network.Services} {
		if d.desired.Bastion != nil && used.Overlaps(vlanRange()) {
			problems = append(problems, fmt.Sprintf("%s overlaps %s, over which private machines reach the bastion; use another range",
				used, vlanRange()))
		}
	}
	return problems
}
