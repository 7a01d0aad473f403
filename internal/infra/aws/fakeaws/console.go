package fakeaws

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/beevik/etree"
)

// console runs a change of the user's, which takes no time.
func (f *Fake) console(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.sync()
}

// Do sends a request as the user would, with the parameters' names and values in turn. It returns the texts at a path in the reply.
func (f *Fake) Do(service, action, path string, parameters ...string) (found []string) {
	f.console(func() {
		reply, err := f.handle(request(service, action, parameters...))
		if err != nil {
			f.t.Fatalf("fakeaws: %s: %v", action, err)
		}
		found = texts(reply, path)
	})
	return found
}

func (f *Fake) named(server string) (*machine, *etree.Element) {
	for _, instance := range f.all(instances) {
		if m := f.machineByID(text(instance, "instanceId")); m.goal != terminated && tagsOf(instance)["Name"] == server {
			return m, instance
		}
	}
	f.t.Fatalf("fakeaws: there is no server %s", server)
	return nil, nil
}

func nameTag(kind, name string) []string {
	return []string{"TagSpecification.1.ResourceType", kind, "TagSpecification.1.Tag.1.Key", "Name", "TagSpecification.1.Tag.1.Value", name}
}

// DeleteServer implements cloudtest.Console.
func (f *Fake) DeleteServer(name string) { f.halt(name, "TerminateInstances", terminated) }

// StopServer implements cloudtest.Console.
func (f *Fake) StopServer(name string) { f.halt(name, "StopInstances", stopped) }

func (f *Fake) halt(name, action, goal string) {
	f.console(func() {
		m, _ := f.named(name)
		f.must(ec2, action, "InstanceId.1", m.id)
		f.head(m, goal, 0)
	})
}

// Untag implements cloudtest.Console.
func (f *Fake) Untag(key string) {
	f.console(func() {
		parameters := []string{"Tag.1.Key", key}
		for _, k := range []kind{vpcs, subnets, gateways, tables, groups, keys, nics, volumes, instances} {
			for _, item := range f.where(k, "tagSet/item/key", key) {
				parameters = append(parameters, fmt.Sprint("ResourceId.", len(parameters)/2), text(item, k.id))
			}
		}
		f.must(ec2, "DeleteTags", parameters...)
		for _, group := range f.placements {
			unset(group, "tagSet/item[key='"+key+"']")
		}
		for _, arn := range append(texts(f.must(elb, "DescribeLoadBalancers"), ".//LoadBalancerArn"), texts(f.must(elb, "DescribeTargetGroups"), ".//TargetGroupArn")...) {
			f.must(elb, "RemoveTags", "ResourceArns.member.1", arn, "TagKeys.member.1", key)
		}
		for _, noun := range []string{"Role", "InstanceProfile"} {
			for _, name := range texts(f.must(iam, "List"+noun+"s"), "*/*/member/"+noun+"Name") {
				f.must(iam, "Untag"+noun, noun+"Name", name, "TagKeys.member.1", key)
			}
		}
	})
}

// OpenPort implements cloudtest.Console. It picks the last of the server's groups.
func (f *Fake) OpenPort(server string, port int) {
	f.console(func() {
		_, instance := f.named(server)
		ids := texts(instance, "networkInterfaceSet/item/groupSet/item/groupId")
		f.must(ec2, "AuthorizeSecurityGroupIngress", "GroupId", ids[len(ids)-1], "IpPermissions.1.IpProtocol", "tcp",
			"IpPermissions.1.FromPort", fmt.Sprint(port), "IpPermissions.1.ToPort", fmt.Sprint(port), "IpPermissions.1.IpRanges.1.CidrIp", "0.0.0.0/0")
	})
}

// AddServer implements cloudtest.Console. It is in the default VPC.
func (f *Fake) AddServer(name string) {
	f.console(func() {
		subnet := text(f.where(subnets, "defaultForAz", "true")[0], "subnetId")
		reply := f.must(ec2, "RunInstances", append(nameTag("instance", name), "ImageId", NewestDebian, "InstanceType", "t3.micro", "MinCount", "1", "MaxCount", "1", "SubnetId", subnet)...)
		m := &machine{id: text(reply, ".//instanceId"), nic: text(reply, ".//networkInterfaceId"), subnet: subnet, wantsPublic: true}
		f.machines = append(f.machines, m)
		f.head(m, running, 0)
	})
}

// AddVolume implements cloudtest.Console.
func (f *Fake) AddVolume(server, name string) {
	f.console(func() {
		m, instance := f.named(server)
		parameters, n := append(nameTag("volume", name), "AvailabilityZone", m.zone, "Size", "10"), 1
		for key, value := range tagsOf(instance) {
			if key != "Name" {
				n++
				parameters = append(parameters, fmt.Sprintf("TagSpecification.1.Tag.%d.Key", n), key, fmt.Sprintf("TagSpecification.1.Tag.%d.Value", n), value)
			}
		}
		f.must(ec2, "AttachVolume", "VolumeId", text(f.must(ec2, "CreateVolume", parameters...), "volumeId"), "InstanceId", m.id, "Device", "/dev/xvdf")
	})
}

// AddBalancer implements cloudtest.Console.
func (f *Fake) AddBalancer(server, name string) {
	f.console(func() {
		m, _ := f.named(server)
		if _, err := f.handle(request(elb, "CreateLoadBalancer", "Name", name, "Type", "network", "Subnets.member.1", m.subnet)); err != nil {
			f.t.Fatalf("fakeaws: add load balancer %s: %v", name, err)
		}
	})
}

// DeleteBalancer implements cloudtest.Console.
func (f *Fake) DeleteBalancer(name string) {
	f.console(func() {
		i, lingering := slices.IndexFunc(f.fronts, func(b *front) bool { return b.name == name }), f.ghosts
		if _, err := f.handle(request(elb, "DeleteLoadBalancer", "LoadBalancerArn", f.fronts[i].arn)); err != nil {
			f.t.Fatalf("fakeaws: delete load balancer %s: %v", name, err)
		}
		f.ghosts = lingering
	})
}

// AddNetwork implements cloudtest.Console. It has an internet gateway and DNS hostnames, and no IPv6.
func (f *Fake) AddNetwork(name string, network netip.Prefix) {
	f.console(func() {
		vpc := text(f.must(ec2, "CreateVpc", append(nameTag("vpc", name), "CidrBlock", network.String())...), ".//vpcId")
		f.must(ec2, "ModifyVpcAttribute", "VpcId", vpc, "EnableDnsHostnames.Value", "true")
		gateway := text(f.must(ec2, "CreateInternetGateway", nameTag("internet-gateway", name)...), ".//internetGatewayId")
		f.must(ec2, "AttachInternetGateway", "VpcId", vpc, "InternetGatewayId", gateway)
	})
}

// HidePrices implements cloudtest.Console.
func (f *Fake) HidePrices() { f.console(func() { f.hidePrices = true }) }
