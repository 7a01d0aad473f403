package fakeaws

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"
)

// front holds what moto lacks of a load balancer: an address, and an interface in each subnet.
type front struct {
	name, arn       string
	public          netip.Addr
	subnets, groups []string
}

type ghost struct {
	nic   *etree.Element
	until time.Time
}

type drain struct {
	group, address, port string
	until                time.Time
}

var balancerName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?$`)

func (f *Fake) front(arn string) *front {
	if i := slices.IndexFunc(f.fronts, func(b *front) bool { return b.arn == arn }); i >= 0 {
		return f.fronts[i]
	}
	return nil
}

func (f *Fake) handleELB(c call) (reply *etree.Element, err error) {
	if name := cmp.Or(c.form.Get("Name"), c.form.Get("Names.member.1")); name != "" && (!balancerName.MatchString(name) || strings.HasPrefix(name, "internal-")) {
		return nil, f.violate(c, "ValidationError", "%s is not a valid name", name)
	}
	switch c.action {
	case "CreateLoadBalancer":
		reply, err = f.idempotent(c, "Name", "DuplicateLoadBalancerName", f.createBalancer)
	case "CreateTargetGroup":
		reply, err = f.idempotent(c, "Name", "DuplicateTargetGroupName", f.forward)
	case "CreateListener":
		reply, err = f.idempotent(c, "LoadBalancerArn", "DuplicateListener", f.forward)
	default:
		reply, err = f.forward(c)
	}
	if err != nil {
		return nil, err
	}
	reply = reply.Copy()
	f.follow(c, reply)
	for _, balancer := range reply.FindElements("*/LoadBalancers/member") {
		if b := f.front(text(balancer, "LoadBalancerArn")); b != nil {
			set(balancer, "DNSName", b.public.String())
			set(balancer, "State/Code", map[bool]string{true: "provisioning", false: "active"}[f.young(b.arn, 10)])
		}
	}
	return reply, nil
}

func (f *Fake) createBalancer(c call) (*etree.Element, error) {
	b := &front{name: c.form.Get("Name"), public: f.freeAddress(), subnets: c.list("Subnets.member.%d"), groups: c.list("SecurityGroups.member.%d")}
	for _, id := range b.subnets {
		if len(f.where(gateways, "attachmentSet/item/vpcId", text(f.byID(subnets, id), "vpcId"))) == 0 {
			return nil, refuse("InvalidSubnet", "The VPC has no internet gateway")
		}
	}
	reply, err := f.forward(c)
	if err == nil {
		b.arn = text(reply, ".//LoadBalancerArn")
		f.fronts, f.born[b.arn] = append(f.fronts, b), time.Now()
	}
	return reply, err
}

// follow does to the proxy's own state what the request did to moto's.
func (f *Fake) follow(c call, reply *etree.Element) {
	b, group := f.front(c.form.Get("LoadBalancerArn")), c.form.Get("TargetGroupArn")
	switch c.action {
	case "SetSubnets":
		b.subnets = c.list("Subnets.member.%d")
	case "SetSecurityGroups":
		b.groups = c.list("SecurityGroups.member.%d")
	case "DeleteLoadBalancer":
		for _, nic := range f.interfacesOf(b) {
			f.ghosts = append(f.ghosts, ghost{nic, time.Now().Add(30 * f.settings.Delay)})
		}
		f.fronts = slices.DeleteFunc(f.fronts, func(other *front) bool { return other == b })
	case "DeregisterTargets":
		f.draining = append(f.draining, drain{group, c.form.Get("Targets.member.1.Id"), c.form.Get("Targets.member.1.Port"), time.Now().Add(30 * f.settings.Delay)})
	case "RegisterTargets":
		f.draining = slices.DeleteFunc(f.draining, func(d drain) bool {
			return d.group == group && slices.Contains(c.list("Targets.member.%d.Id"), d.address)
		})
	case "DescribeTargetHealth":
		for _, d := range f.draining {
			if d.group == group && time.Now().Before(d.until) {
				target := element("member", "Target/Id", d.address, "Target/Port", d.port, "TargetHealth/State", "draining")
				reach(reply, "DescribeTargetHealthResult/TargetHealthDescriptions").AddChild(target)
			}
		}
	}
	if deleted := cmp.Or(c.form.Get("ListenerArn"), c.form.Get("LoadBalancerArn"), group); strings.HasPrefix(c.action, "Delete") {
		for key, earlier := range f.repeats {
			if slices.Contains(texts(earlier.reply, "*/*/member/*"), deleted) {
				delete(f.repeats, key)
			}
		}
	}
}

// interfacesOf gives each the lowest address that its subnet has, as AWS might.
func (f *Fake) interfacesOf(b *front) (found []*etree.Element) {
	if b == nil {
		return nil
	}
	for _, id := range b.subnets {
		subnet := f.byID(subnets, id)
		within, _ := netip.ParsePrefix(text(subnet, "cidrBlock"))
		address := within.Addr().Next().Next().Next().Next().String()
		nic := element("item", "networkInterfaceId", "eni-"+b.name+id, "subnetId", id, "vpcId", text(subnet, "vpcId"),
			"description", fmt.Sprintf("ELB net/%s/0123456789abcdef", b.name), "association/publicIp", b.public.String(),
			"privateIpAddress", address, "privateIpAddressesSet/item/privateIpAddress", address, "privateIpAddressesSet/item/primary", "true")
		for _, group := range b.groups {
			reach(nic, "groupSet").AddChild(element("item", "groupId", group))
		}
		found = append(found, nic)
	}
	return found
}

// unlistedInterfaces are those that moto does not have.
func (f *Fake) unlistedInterfaces() (found []*etree.Element) {
	for _, b := range f.fronts {
		found = append(found, f.interfacesOf(b)...)
	}
	for _, g := range f.ghosts {
		if time.Now().Before(g.until) {
			found = append(found, g.nic)
		}
	}
	return found
}
