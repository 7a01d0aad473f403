package fakeaws

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"
)

func (f *Fake) handleEC2(c call) (*etree.Element, error) {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return "Describe"+k.noun == c.action }); i >= 0 {
		items, err := f.listed(c, kinds[i])
		if err != nil {
			return nil, err
		}
		return f.describe(c, kinds[i], items)
	}
	switch c.action {
	case "RunInstances":
		return f.idempotent(c, "ClientToken", "IdempotentParameterMismatch", f.runInstance)
	case "StartInstances", "TerminateInstances":
		return f.changeState(c)
	case "CreateRouteTable":
		return f.idempotent(c, "ClientToken", "IdempotentParameterMismatch", f.create)
	case "CreateVpc", "CreateSubnet", "CreateInternetGateway", "CreateSecurityGroup", "ImportKeyPair":
		return f.create(c)
	case "CreatePlacementGroup":
		return f.createPlacement(c)
	case "DeletePlacementGroup":
		return f.deletePlacement(c)
	case "CreateTags":
		if group := f.byID(placements, c.form.Get("ResourceId.1")); group != nil {
			addTags(group, c, "Tag.%d")
			return element(c.action + "Response"), nil
		}
	case "AssociateRouteTable":
		if other := cmp.Or(f.where(tables, "associationSet/item/subnetId", c.form.Get("SubnetId"))...); other != nil {
			return nil, refuse("Resource.AlreadyAssociated", "the subnet is associated with %s", text(other, tables.id))
		}
	case "AuthorizeSecurityGroupIngress":
		for _, family := range [][2]string{{"ipRanges", "IpRanges.1.CidrIp"}, {"ipv6Ranges", "Ipv6Ranges.1.CidrIpv6"}} {
			count := len(texts(f.byID(groups, c.form.Get("GroupId")), "ipPermissions/item/"+family[0]+"/item"))
			for name := range c.form {
				if strings.HasSuffix(name, family[1]) {
					count++
				}
			}
			if count > 60 {
				return nil, refuse("RulesPerSecurityGroupLimitExceeded", "The maximum number of rules per security group has been reached.")
			}
		}
	case "AssociateIamInstanceProfile", "ReplaceIamInstanceProfileAssociation":
		return f.setProfile(c)
	}
	if len(f.dependents(c)) > 0 {
		return nil, refuse("DependencyViolation", "The resource has dependencies and cannot be deleted.")
	}
	if c.action == "DeleteSubnet" {
		// moto would keep the association.
		for _, table := range f.all(tables) {
			if id := text(table, "associationSet/item[subnetId='"+c.form.Get("SubnetId")+"']/routeTableAssociationId"); id != "" {
				f.must(ec2, "DisassociateRouteTable", "AssociationId", id)
			}
		}
	}
	return f.forward(c)
}

// repeat is a create as it was first asked for and answered.
type repeat struct {
	parameters string
	reply      *etree.Element
}

// idempotent answers a create again as it did the first time, if the one parameter and all the others are the same.
func (f *Fake) idempotent(c call, parameter, mismatch string, create func(call) (*etree.Element, error)) (*etree.Element, error) {
	key := c.action + " " + c.form.Get(parameter)
	if c.action == "CreateListener" {
		key += " " + c.form.Get("Port")
	}
	earlier, repeated := f.repeats[key]
	switch {
	case parameter == "ClientToken" && len(c.form.Get(parameter)) > 64:
		return nil, f.violate(c, "InvalidParameterValue", "the client token is longer than 64")
	case repeated && earlier.parameters != c.form.Encode():
		return nil, refuse(mismatch, "%s was used with other parameters", c.form.Get(parameter))
	case repeated:
		if instance := earlier.reply.FindElement("instancesSet/item"); instance != nil {
			f.dress(instance)
		}
		return earlier.reply, nil
	}
	parameters := c.form.Encode()
	reply, err := create(c)
	if err == nil {
		f.repeats[key] = repeat{parameters, reply}
	}
	return reply, err
}

func (f *Fake) create(c call) (*etree.Element, error) {
	if zone := c.form.Get("AvailabilityZone"); zone != "" && !slices.Contains(zoneNames(), zone) {
		return nil, f.violate(c, "InvalidParameterValue", "there is no zone %s", zone)
	}
	if block := c.form.Get("Ipv6CidrBlock"); block != "" {
		home, _ := netip.ParsePrefix(text(f.byID(vpcs, c.form.Get("VpcId")), "ipv6CidrBlockAssociationSet/item/ipv6CidrBlock"))
		if wanted, _ := netip.ParsePrefix(block); !home.Overlaps(wanted) || f.young(c.form.Get("VpcId"), 2) {
			return nil, f.violate(c, "InvalidSubnet.Range", "%s is not in the VPC's range", block)
		}
		if len(f.where(subnets, "ipv6CidrBlockAssociationSet/item/ipv6CidrBlock", block)) > 0 {
			return nil, refuse("InvalidSubnet.Conflict", "%s conflicts with another subnet", block)
		}
	}
	reply, err := f.forward(c)
	if key, _ := base64.StdEncoding.DecodeString(c.form.Get("PublicKeyMaterial")); err == nil && len(key) > 0 {
		f.publicKeys[c.form.Get("KeyName")] = string(key)
	}
	if err == nil {
		f.born[cmp.Or(text(reply, "subnet/subnetId"), text(reply, "routeTable/routeTableId"), text(reply, "vpc/vpcId"),
			text(reply, "internetGateway/internetGatewayId"), text(reply, "groupId"), text(reply, "keyPairId"))] = time.Now()
	}
	return reply, err
}

// dependents lists what keeps a deletion from happening.
func (f *Fake) dependents(c call) (found []*etree.Element) {
	switch vpc, group := c.form.Get("VpcId"), c.form.Get("GroupId"); c.action {
	case "DeleteSubnet":
		found = f.where(nics, "subnetId", c.form.Get("SubnetId"))
	case "DeleteSecurityGroup":
		others := slices.DeleteFunc(f.where(groups, "ipPermissions/item/groups/item/groupId", group), func(g *etree.Element) bool { return text(g, "groupId") == group })
		found = append(f.where(nics, "groupSet/item/groupId", group), others...)
	case "DetachInternetGateway":
		found = slices.DeleteFunc(f.where(nics, "vpcId", vpc), func(nic *etree.Element) bool { return text(nic, "association/publicIp") == "" })
	case "DeleteVpc":
		others := slices.DeleteFunc(f.where(groups, "vpcId", vpc), func(g *etree.Element) bool { return text(g, "groupName") == "default" })
		found = slices.Concat(others, f.where(subnets, "vpcId", vpc), f.where(gateways, "attachmentSet/item/vpcId", vpc))
	}
	return found
}

func addTags(item *etree.Element, c call, pattern string) {
	values := c.list(pattern + ".Value")
	for i, key := range c.list(pattern + ".Key") {
		unset(item, "tagSet/item[key='"+key+"']")
		reach(item, "tagSet").AddChild(element("item", "key", key, "value", values[i]))
	}
}

func (f *Fake) createPlacement(c call) (*etree.Element, error) {
	name := c.form.Get("GroupName")
	if len(f.where(placements, "groupName", name)) > 0 {
		return nil, refuse("InvalidPlacementGroup.Duplicate", "The placement group '%s' already exists.", name)
	}
	id := fmt.Sprintf("pg-%017x", len(f.born))
	group := element("item", "groupId", id, "groupName", name, "strategy", c.form.Get("Strategy"), "state", "available")
	addTags(group, c, "TagSpecification.1.Tag.%d")
	f.placements, f.born[id] = append(f.placements, group), time.Now()
	return element(c.action+"Response", "placementGroup/groupId", id, "placementGroup/groupName", name), nil
}

func (f *Fake) deletePlacement(c call) (*etree.Element, error) {
	name := c.form.Get("GroupName")
	i := slices.IndexFunc(f.placements, func(group *etree.Element) bool { return text(group, "groupName") == name })
	switch {
	case i < 0:
		return nil, refuse("InvalidPlacementGroup.Unknown", "The placement group '%s' is unknown.", name)
	case slices.ContainsFunc(f.machines, func(m *machine) bool { return m.group == name && m.state() != terminated }):
		return nil, refuse("InvalidPlacementGroup.InUse", "The placement group '%s' is in use.", name)
	}
	f.placements = slices.Delete(f.placements, i, i+1)
	return element(c.action + "Response"), nil
}
