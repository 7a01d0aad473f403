package fakeaws

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/beevik/etree"

	"slipway/internal/config"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

// Inventory implements cloudtest.Fake. A volume or an interface that goes with its instance is part of that.
func (f *Fake) Inventory() (resources []cloudtest.Resource) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, each := range []struct {
		kind
		word string
		// It is left out if the path has that value.
		path, value string
	}{
		{instances, "server", "instanceState/name", terminated}, {volumes, "volume", "attachmentSet/item/deleteOnTermination", "true"},
		{vpcs, "network", "isDefault", "true"}, {subnets, "subnet", "defaultForAz", "true"}, {tables, "route table", "associationSet/item/main", "true"},
		{groups, "firewall", "groupName", "default"}, {nics, "interface", "", ""},
		{gateways, "internet gateway", "", ""}, {keys, "key pair", "", ""}, {placements, "placement group", "", ""},
	} {
		for _, item := range f.all(each.kind) {
			if each.noun == nics.noun && text(item, "status") != "available" || each.path != "" && slices.Contains(texts(item, each.path), each.value) {
				continue
			}
			resources = append(resources, cloudtest.Resource{Kind: each.word, Name: cmp.Or(tagsOf(item)["Name"], text(item, each.id))})
		}
	}
	for _, each := range [][4]string{
		{"load balancer", elb, "DescribeLoadBalancers", "*/LoadBalancers/member/LoadBalancerName"},
		{"target group", elb, "DescribeTargetGroups", "*/TargetGroups/member/TargetGroupName"},
		{"role", iam, "ListRoles", "*/Roles/member/RoleName"},
		{"instance profile", iam, "ListInstanceProfiles", "*/InstanceProfiles/member/InstanceProfileName"},
	} {
		for _, name := range texts(f.must(each[1], each[2]), each[3]) {
			resources = append(resources, cloudtest.Resource{Kind: each[0], Name: name})
		}
	}
	slices.SortFunc(resources, func(a, b cloudtest.Resource) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return resources
}

// Guests implements cloudtest.Fake.
func (f *Fake) Guests() []cloudtest.Guest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.guests()
}

func (f *Fake) guests() (guests []cloudtest.Guest) {
	for _, instance := range f.all(instances) {
		m := f.machineByID(text(instance, "instanceId"))
		if m.goal == terminated {
			continue
		}
		guest := cloudtest.Guest{
			ID: m.id, Name: tagsOf(instance)["Name"], Image: imageByID(text(instance, "imageId")).short, Type: text(instance, "instanceType"),
			UserData: m.userData, Private: m.private, Group: m.group, Labels: tagsOf(instance), Running: m.goal == running,
		}
		guest.Network, _ = netip.ParsePrefix(text(f.byID(vpcs, text(instance, "vpcId")), "cidrBlock"))
		if key := f.publicKeys[m.key]; key != "" {
			guest.Keys = []string{key}
		}
		// A public address is of no use without a route, nor a router that checks its packets' addresses.
		route := f.defaultRoute(m.subnet)
		if text(route, "gatewayId") != "" {
			guest.Public = m.public
		}
		if router := f.routerAt(text(route, "networkInterfaceId")); router != nil && text(f.byID(instances, router.id), "sourceDestCheck") == "false" {
			guest.Exit = router.private
		}
		guest.Open = f.open(texts(instance, "networkInterfaceSet/item/groupSet/item/groupId"))
		guests = append(guests, guest)
	}
	slices.SortFunc(guests, func(a, b cloudtest.Guest) int { return cmp.Compare(a.Name, b.Name) })
	return guests
}

func (f *Fake) defaultRoute(subnet string) *etree.Element {
	for _, table := range f.where(tables, "associationSet/item/subnetId", subnet) {
		return table.FindElement("routeSet/item[destinationCidrBlock='0.0.0.0/0']")
	}
	return nil
}

func (f *Fake) open(groupIDs []string) (rules []cloud.Rule) {
	for _, id := range groupIDs {
		for _, permission := range f.byID(groups, id).FindElements("ipPermissions/item") {
			rule := cloud.Rule{Ports: config.Ports{Protocol: text(permission, "ipProtocol"), First: number(text(permission, "fromPort")), Last: number(text(permission, "toPort"))}}
			for _, source := range append(texts(permission, "ipRanges/item/cidrIp"), texts(permission, "ipv6Ranges/item/cidrIpv6")...) {
				rule.Sources = append(rule.Sources, netip.MustParsePrefix(source))
			}
			if rule.Sources != nil {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func (f *Fake) sync() {
	if f.settings.Backend == nil {
		return
	}
	var balancers []cloudtest.Balancer
	for _, b := range f.fronts {
		balancer := cloudtest.Balancer{ID: b.arn, Public: b.public}
		for _, listener := range f.must(elb, "DescribeListeners", "LoadBalancerArn", b.arn).FindElements("*/Listeners/member") {
			var targets []netip.AddrPort
			for _, target := range f.must(elb, "DescribeTargetHealth", "TargetGroupArn", text(listener, ".//TargetGroupArn")).FindElements(".//Target") {
				targets = append(targets, netip.MustParseAddrPort(text(target, "Id")+":"+text(target, "Port")))
			}
			balancer.Forward(number(text(listener, "Port")), targets)
		}
		if balancer.Port != 0 {
			balancers = append(balancers, balancer)
		}
	}
	f.settings.Backend.Sync(f.guests(), balancers)
}
