package fakeaws

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// kind is one of EC2's lists.
type kind struct {
	// noun follows Describe, set is the reply's element that holds the items, and id an item's own.
	noun, set, id string
	// filters gives the path that each one looks at. Those for tags are always there.
	filters map[string]string
	// changedBy holds parts of the names of the actions that change the list.
	changedBy []string
}

var (
	vpcs     = kind{"Vpcs", "vpcSet", "vpcId", map[string]string{"vpc-id": "vpcId"}, []string{"CreateVpc", "DeleteVpc"}}
	subnets  = kind{"Subnets", "subnetSet", "subnetId", map[string]string{"vpc-id": "vpcId"}, []string{"Subnet"}}
	gateways = kind{"InternetGateways", "internetGatewaySet", "internetGatewayId",
		map[string]string{"attachment.vpc-id": "attachmentSet/item/vpcId", "internet-gateway-id": "internetGatewayId"}, []string{"InternetGateway"}}
	tables = kind{"RouteTables", "routeTableSet", "routeTableId", map[string]string{"association.subnet-id": "associationSet/item/subnetId"}, []string{"Route", "DeleteVpc"}}
	groups = kind{"SecurityGroups", "securityGroupInfo", "groupId", map[string]string{"vpc-id": "vpcId"}, []string{"SecurityGroup", "CreateVpc", "DeleteVpc"}}
	keys   = kind{"KeyPairs", "keySet", "keyPairId", nil, []string{"KeyPair"}}
	nics   = kind{"NetworkInterfaces", "networkInterfaceSet", "networkInterfaceId",
		map[string]string{"vpc-id": "vpcId", "subnet-id": "subnetId", "group-id": "groupSet/item/groupId"}, []string{"Instances", "NetworkInterface", "Address"}}
	volumes   = kind{"Volumes", "volumeSet", "volumeId", map[string]string{"attachment.instance-id": "attachmentSet/item/instanceId"}, []string{"Instances", "Volume"}}
	instances = kind{"Instances", "reservationSet/item/instancesSet", "instanceId",
		map[string]string{"instance-id": "instanceId", "instance-state-name": "instanceState/name", "client-token": "clientToken"}, []string{"Instance", "NetworkInterface", "Volume"}}

	placements = kind{"PlacementGroups", "placementGroupSet", "groupId", map[string]string{"group-name": "groupName"}, nil}
	zones      = kind{"AvailabilityZones", "availabilityZoneInfo", "zoneName", map[string]string{"zone-type": "zoneType"}, nil}
	images     = kind{"Images", "imagesSet", "imageId", map[string]string{"name": "name", "architecture": "architecture", "state": "imageState"}, nil}
	sizes      = kind{"InstanceTypes", "instanceTypeSet", "instanceType", nil, nil}
	offerings  = kind{"InstanceTypeOfferings", "instanceTypeOfferingSet", "instanceType", map[string]string{"instance-type": "instanceType"}, nil}

	kinds = []kind{vpcs, subnets, gateways, tables, groups, keys, nics, volumes, instances, placements, zones, images, sizes, offerings}
)

// forget drops the answers that the change may have made stale.
func (f *Fake) forget(change call) {
	for key := range f.memo {
		words := strings.Fields(key)
		i := slices.IndexFunc(kinds, func(k kind) bool { return "Describe"+k.noun == words[1] })
		touched := i < 0 || strings.HasSuffix(change.action, "Tags") || slices.ContainsFunc(kinds[i].changedBy, func(part string) bool { return strings.Contains(change.action, part) })
		if words[0] == change.service && touched {
			delete(f.memo, key)
		}
	}
}

// all returns everything of a kind as AWS would describe it, however new.
func (f *Fake) all(k kind) []*etree.Element {
	if k.noun == placements.noun {
		return slices.Clone(f.placements)
	}
	var whole []string
	if k.noun == instances.noun {
		whole = []string{"MaxResults", "100000"}
	}
	items := f.must(ec2, "Describe"+k.noun, whole...).FindElements(k.set + "/item")
	switch k.noun {
	case instances.noun:
		for _, instance := range items {
			f.dress(instance)
		}
	case nics.noun:
		return append(items, f.unlistedInterfaces()...)
	case volumes.noun:
		// moto says of every attachment that it outlasts the instance.
		doomed := texts(f.must(ec2, "DescribeInstances", "MaxResults", "100000"), ".//ebs[deleteOnTermination='true']/volumeId")
		for _, volume := range items {
			if slices.Contains(doomed, text(volume, "volumeId")) {
				set(volume, "attachmentSet/item/deleteOnTermination", "true")
			}
		}
	case subnets.noun:
		for _, subnet := range items {
			if block := subnet.FindElement("ipv6CidrBlockAssociationSet/item"); block != nil {
				set(block, "ipv6CidrBlockState/state", "associated")
			}
		}
	case vpcs.noun:
		for _, vpc := range items {
			if block := vpc.FindElement("ipv6CidrBlockAssociationSet/item"); block != nil {
				set(block, "ipv6CidrBlockState/state", map[bool]string{true: "associating", false: "associated"}[f.young(text(vpc, "vpcId"), 2)])
			}
		}
	case tables.noun:
		for _, table := range items {
			for _, route := range table.FindElements("routeSet/item") {
				if nic := text(route, "networkInterfaceId"); nic != "" {
					set(route, "state", map[bool]string{true: "blackhole", false: "active"}[f.routerAt(nic) == nil])
				}
			}
		}
	}
	return items
}

// where returns those that have the value at the path.
func (f *Fake) where(k kind, path, value string) []*etree.Element {
	return slices.DeleteFunc(f.all(k), func(item *etree.Element) bool { return !slices.Contains(texts(item, path), value) })
}

func (f *Fake) byID(k kind, id string) *etree.Element { return cmp.Or(f.where(k, k.id, id)...) }

func tagsOf(item *etree.Element) map[string]string {
	tags := map[string]string{}
	for _, tag := range item.FindElements("tagSet/item") {
		tags[text(tag, "key")] = text(tag, "value")
	}
	return tags
}

var patternParts = regexp.MustCompile(`\\?.`)

// matcher takes a filter's values, in which * and ? are wildcards unless escaped.
func matcher(values []string) func(string) bool {
	patterns := make([]string, len(values))
	for i, value := range values {
		patterns[i] = patternParts.ReplaceAllStringFunc(value, func(part string) string {
			return cmp.Or(map[string]string{"*": ".*", "?": "."}[part], regexp.QuoteMeta(strings.TrimPrefix(part, `\`)))
		})
	}
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$").MatchString
}

func (f *Fake) describe(c call, k kind, items []*etree.Element) (*etree.Element, error) {
	items = slices.DeleteFunc(items, func(item *etree.Element) bool { return f.young(text(item, k.id), 1) })
	for i, name := range c.list("Filter.%d.Name") {
		values := c.list(fmt.Sprintf("Filter.%d.Value.%%d", i+1))
		key, byTag := strings.CutPrefix(name, "tag:")
		path := k.filters[name]
		if name == "tag-key" {
			path = "tagSet/item/key"
		}
		if path == "" && !byTag || len(values) == 0 || len(values) > 200 {
			return nil, f.violate(c, "InvalidParameterValue", "filter %s with %d values is unknown or invalid", name, len(values))
		}
		matches := matcher(values)
		items = slices.DeleteFunc(items, func(item *etree.Element) bool {
			if byTag {
				value, has := tagsOf(item)[key]
				return !has || !matches(value)
			}
			return !slices.ContainsFunc(texts(item, path), matches)
		})
	}
	reply := element(c.action + "Response")
	if paged := k.noun != keys.noun && k.noun != placements.noun && k.noun != zones.noun; paged {
		start := min(number(c.form.Get("NextToken")), len(items))
		size := min(cmp.Or(f.settings.PageSize, 1000), cmp.Or(number(c.form.Get("MaxResults")), 1000))
		if items = items[start:]; len(items) > size {
			items = items[:size]
			set(reply, "nextToken", fmt.Sprint(start+size))
		}
	}
	for _, item := range items {
		reach(reply, k.set).AddChild(item.Copy())
	}
	return reply, nil
}
