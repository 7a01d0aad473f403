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

func (d *driver) Plan(ctx context.Context, design *cloud.Design) ([]plan.Step, []string, error) {
	d.design = design
	var needs []linodego.RegionCapability
	if design.Balancer != nil {
		needs = append(needs, linodego.CapabilityNodeBalancers)
	}
	if design.Bastion != nil {
		needs = append(needs, linodego.CapabilityVlans)
	}
	region, err := d.regionWith(ctx, needs...)
	if err != nil {
		return nil, nil, err
	}
	if problems := slices.Concat(d.checkNetwork(), d.checkMachines(), d.checkFirewalls(), d.checkGroups(region), d.checkBalancer()); problems != nil {
		return nil, nil, fail.Refused.Errorf("%s", strings.Join(problems, "\n")).Then("put that right, then apply again")
	}
	groups, warnings := d.planGroups(region)
	return slices.Concat(d.planNetwork(), d.planFirewalls(), groups, d.planBalancer()), warnings, nil
}

func (d *driver) checkMachines() (problems []string) {
	for _, m := range d.design.Machines {
		if problems = checkLabel("Linode", d.Name(m.Slot), longestLabel); problems != nil {
			break // the others most likely have the same fault
		}
	}
	for _, used := range []netip.Prefix{d.Config.Network.Pods, d.Config.Network.Services} {
		if d.design.Bastion != nil && used.Overlaps(vlanRange()) {
			problems = append(problems, fmt.Sprintf("%s overlaps %s, over which private machines reach the bastion; use another range", used, vlanRange()))
		}
	}
	return problems
}
