package fakelinode

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/linode/linodego/v2"
)

// group fills in the members.
func (f *Fake) group(id int) *linodego.PlacementGroup {
	group := find(f.groups, func(g *linodego.PlacementGroup) bool { return g.ID == id })
	if group == nil {
		return nil
	}
	group.Members = nil
	for _, i := range f.instances {
		if value(i.PlacementGroup).ID == id {
			group.Members = append(group.Members, linodego.PlacementGroupMember{LinodeID: i.ID, IsCompliant: true})
		}
	}
	return group
}

func (f *Fake) checkRoom(in linodego.InstanceCreateOptions) *refusal {
	switch group := f.group(value(in.PlacementGroup).ID); {
	case in.PlacementGroup == nil:
	case group == nil || group.Region != in.Region:
		return invalid("placement_group", "No such group in %s", in.Region)
	case len(group.Members) >= groupSize:
		return conflict("placement_group", "The group is full")
	}
	return nil
}

func (f *Fake) routeGroups() {
	listOf(f, "/placement/groups", func() (all []*linodego.PlacementGroup) {
		for _, group := range f.groups {
			all = append(all, f.group(group.ID))
		}
		return all
	})
	handle(f, "POST /placement/groups", func(_ *http.Request, in linodego.PlacementGroupCreateOptions) (*linodego.PlacementGroup, *refusal) {
		taken := slices.ContainsFunc(f.groups, func(g *linodego.PlacementGroup) bool { return g.Label == in.Label })
		if refused := cmp.Or(checkLabel(in.Label, 64, taken), checkRegion(in.Region, "Placement Group")); refused != nil {
			return nil, refused
		}
		group := &linodego.PlacementGroup{ID: f.nextID(), Label: in.Label, Region: in.Region, PlacementGroupType: in.PlacementGroupType, PlacementGroupPolicy: in.PlacementGroupPolicy}
		f.groups = append(f.groups, group)
		return group, nil
	})
	within(f, "GET /placement/groups/{id}", f.group, func(_ *http.Request, group *linodego.PlacementGroup, _ none) (*linodego.PlacementGroup, *refusal) {
		return group, nil
	})
	within(f, "DELETE /placement/groups/{id}", f.group, func(_ *http.Request, group *linodego.PlacementGroup, _ none) (none, *refusal) {
		if len(group.Members) > 0 {
			return none{}, conflict("", "The group has members")
		}
		return drop(&f.groups, group)
	})
}
