package linode

import (
	"context"
	"fmt"
	"slices"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func groupStep(group string) string { return "infra/placement-group/" + group }

func (d *driver) isGroup(name string) func(linodego.PlacementGroup) bool {
	return func(group linodego.PlacementGroup) bool { return group.Label == d.groupLabel(name) }
}

func (d *driver) wantedGroups() (names []string) {
	for _, m := range d.desired.Machines {
		if m.Group != "" && !slices.Contains(names, m.Group) {
			names = append(names, m.Group)
		}
	}
	return names
}

func (d *driver) checkGroups(region *linodego.Region) []string {
	limit, have := cloud.OrZero(region.PlacementGroupLimits).MaximumPGsPerCustomer, 0
	missing := len(slices.DeleteFunc(d.wantedGroups(), func(name string) bool {
		return slices.ContainsFunc(d.seen.groups, d.isGroup(name))
	}))
	for _, group := range d.seen.groups {
		if group.Region == d.region {
			have++
		}
	}
	if limit > 0 && missing > 0 && have+missing > limit {
		return []string{
			fmt.Sprintf("the cluster needs %d more placement groups, and the account has %d of the %d that %s allows; delete some, or ask Akamai for more",
				missing, have, limit, d.region),
		}
	}
	return nil
}

func (d *driver) planGroups(region *linodego.Region) (steps []plan.Step, warnings []string) {
	if !offers(region, linodego.CapabilityPlacementGroup) {
		return nil, []string{d.region + " has no placement groups, so machines may share a host"}
	}
	for _, name := range d.wantedGroups() {
		if group := cloud.First(d.seen.groups, d.isGroup(name)); group != nil {
			d.ids.Set(groupStep(name), group.ID)
			continue
		}
		steps = append(steps, cloud.Create(groupStep(name), "placement group "+d.Name(name), "on separate hosts", func(ctx context.Context) error {
			return d.createGroup(ctx, name)
		}))
	}
	for _, m := range d.desired.Machines {
		// Assigning one may migrate it, which is no repair in place.
		if instance := d.seen.instanceOf(m); instance != nil && m.Group != "" && instance.PlacementGroup == nil {
			warnings = append(warnings, fmt.Sprintf("%s is in no placement group and may share a host with another machine; `slipway replace %s` puts it in one",
				instance.Label, m.Node))
		}
	}
	return steps, warnings
}

func (d *driver) createGroup(ctx context.Context, name string) error {
	group, err := create(ctx, d, (*linodego.Client).ListPlacementGroups, filter{}, d.isGroup(name), func(api *linodego.Client) (*linodego.PlacementGroup, error) {
		return api.CreatePlacementGroup(ctx, linodego.PlacementGroupCreateOptions{
			Label: d.groupLabel(name), Region: d.region,
			PlacementGroupType:   linodego.PlacementGroupTypeAntiAffinityLocal,
			PlacementGroupPolicy: linodego.PlacementGroupPolicyStrict,
		})
	})
	if err == nil {
		d.ids.Set(groupStep(name), group.ID)
	}
	return err
}
