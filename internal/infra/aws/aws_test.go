package aws_test

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/infra/aws"
	"slipway/internal/infra/aws/fakeaws"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

const elb = "elasticloadbalancing"

type world struct {
	*cloudtest.World
	*fakeaws.Fake
}

func run(t *testing.T, cases map[string]func(world)) {
	s := subject(t)
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			s.Run(t, cloudtest.Settings{Delay: time.Second}, func(w *cloudtest.World) { test(world{w, w.Fake.(*fakeaws.Fake)}) })
		})
	}
}

// field returns the texts at a path in EC2's list of those with that name.
func (w world) field(noun, name, path string) string {
	return strings.Join(w.Do("ec2", "Describe"+noun, path, "Filter.1.Name", "tag:Name", "Filter.1.Value.1", name), " ")
}

func TestProperties(t *testing.T) {
	for region, name := range map[string]string{"us-east-1": "ip-10-4-16-10.ec2.internal", "eu-west-1": "ip-10-4-16-10.eu-west-1.compute.internal"} {
		file, err := config.Parse([]byte("apiVersion: slipway/v1\nname: a\nprovider: {aws: {network: 10.4.16.0/20, region: "+region+"}}"), config.Source{})
		assert.NilError(t, err)
		properties := aws.New(cloud.Account{Config: file}).Properties()
		assert.Equal(t, properties.NodeName(netip.MustParseAddr("10.4.16.10")), name)
		assert.Equal(t, properties.Range(region+"b", false).String(), "10.4.16.128/25")
		assert.Equal(t, properties.Range(region+"h", true).String(), "10.4.23.128/25")
	}
}

func TestRefusals(t *testing.T) {
	run(t, map[string]func(world){
		"shapes": func(w world) {
			for keys, words := range map[string]string{
				"type: t3.vast":                                "t3.medium, t3.micro, t3.small",
				"type: g6.xlarge, location: eu-west-1b":        "only in eu-west-1a",
				"location: eu-west-1f":                         "no zone eu-west-1f",
				"image: ami-0123456789abcdef0":                 "no image ami-0123456789abcdef0",
				"image: " + fakeaws.OwnImage:                   "disk to 50",
				"type: t4g.medium, image: " + fakeaws.OwnImage: "is for x86_64",
			} {
				w.Pools[1].Keys = keys
				w.AssertRefused(words)
			}
		},
		"names, tags and a profile, all at once": func(w world) {
			w.Pools[0].Count, w.Keys = 3, append(w.Keys, "tags: {cost: 'a;b'}", "instanceProfile: imagined")
			w.Another(strings.Repeat("n", 29)).AssertRefused("to 28 characters", `"cost"`, `"imagined"`)
			w.Another("internal").AssertRefused("internal-api")
		},
		"someone else's role and placement group": func(w world) {
			w.Do("iam", "CreateRole", ".", "RoleName", "slipway-prod-eu-west-1-node", "AssumeRolePolicyDocument", "{}")
			w.Do("ec2", "CreatePlacementGroup", ".", "GroupName", "prod-cp-1")
			time.Sleep(time.Minute)
			w.AssertRefused("slipway-prod-eu-west-1-node", "placement group prod-cp-1")
			assert.Check(w.T, w.Destroy().Empty())
		},
		"a VPC that does not suit": func(w world) {
			w.AddNetwork("shared", netip.MustParsePrefix("10.0.0.0/17"))
			vpc := w.field("Vpcs", "shared", ".//vpcId")
			w.Do("ec2", "CreateSubnet", ".", "VpcId", vpc, "CidrBlock", "10.0.1.0/24")
			w.Do("ec2", "ModifyVpcAttribute", ".", "VpcId", vpc, "EnableDnsHostnames.Value", "false")
			w.Keys = append(w.Keys, "existingNetwork: "+vpc)
			w.AssertRefused("does not hold 10.0.0.0/16", "(10.0.1.0/24) overlaps", "enableDnsHostnames")
		},
	})
}

func TestParticulars(t *testing.T) {
	run(t, map[string]func(world){
		"instances are as the guide says":                 asTheGuideSays,
		"a token whose instance has ended is passed over": spentToken,
		"a spare VPC is deleted":                          spareVPC,
		"changes in the console are undone":               consoleChanges,
		"a profile and a zone change in place":            changedInPlace,
	})
}

func asTheGuideSays(w world) {
	w.Pools[1].Keys = "type: t4g.medium, image: flatcar, disk: 100"
	price := *w.Apply().Price.After
	assert.Check(w.T, math.Abs(price-((0.0456+0.0368+2*0.005)*730+140*0.088)) < 0.01, price)
	assert.Equal(w.T, w.Node("cp-1"), "ip-10-0-0-10.eu-west-1.compute.internal")
	for path, want := range map[string]string{
		".//imageId": fakeaws.NewestDebian, ".//httpTokens": "required", ".//httpPutResponseHopLimit": "1",
		".//tagSet/item[key='kubernetes.io/cluster/prod']/value": "owned", ".//iamInstanceProfile/arn": "/slipway-prod-eu-west-1-control",
	} {
		assert.Check(w.T, cmp.Contains(w.field("Instances", "prod-cp-1", path), want), path)
	}
	for path, want := range map[string]string{".//size": "100", ".//encrypted": "true", ".//volumeType": "gp3"} {
		assert.Check(w.T, cmp.Equal(w.field("Volumes", "prod-work-1", path), want), path)
	}
	before := w.Store.Read().Machines[w.Node("work-1")]
	assert.Check(w.T, before.Server.IPv6.Is6() && before.Server.Arch == "arm64")

	w.StopServer("prod-work-1")
	w.AddServer("takes-the-address")
	w.Apply()
	after := w.Store.Read().Machines[w.Node("work-1")]
	assert.Check(w.T, after.ID == before.ID && after.Address != before.Address && after.Address == w.Guest("work-1").Public.String())
}

func spentToken(w world) {
	w.Apply()
	w.Pools[1].Count = 2
	lost := false
	w.Transport.Inject(func(call cloudtest.Call) cloudtest.Fault {
		if lost {
			return cloudtest.Fault{Status: 503}
		}
		lost = call.Operation == "RunInstances"
		return cloudtest.Fault{Lost: lost}
	})
	_, err := w.TryApply()
	assert.ErrorContains(w.T, err, "ServiceUnavailable")
	w.Transport.Inject(nil)
	unrecorded := w.Guest("work-2").ID
	w.DeleteServer("prod-work-2")
	w.Apply()
	assert.Check(w.T, w.Guest("work-2").ID != unrecorded)
}

func spareVPC(w world) {
	w.Apply()
	inventory := w.Platform.Inventory()
	w.Do("ec2", "CreateVpc", ".", "CidrBlock", "10.0.0.0/16", "TagSpecification.1.ResourceType", "vpc",
		"TagSpecification.1.Tag.1.Key", cloud.UIDLabel, "TagSpecification.1.Tag.1.Value", w.UID,
		"TagSpecification.1.Tag.2.Key", "slipway/part", "TagSpecification.1.Tag.2.Value", "network/vpc")
	text := w.Apply().Text()
	assert.Check(w.T, cmp.Contains(text, "delete spare network prod"))
	assert.Check(w.T, !strings.Contains(text, "infra/tags"), "what is being deleted is also tagged:\n%s", text)
	w.AssertInventory(inventory)
}

func consoleChanges(w world) {
	w.Pools = cloudtest.FullPools()
	w.Apply()
	inventory, before := w.Platform.Inventory(), w.Guest("work-1")
	group := func(name string) string { return w.field("SecurityGroups", name, "*/item/groupId") }
	w.Do("ec2", "AuthorizeSecurityGroupIngress", ".", "GroupId", group("prod-cluster"), "IpPermissions.1.IpProtocol", "tcp",
		"IpPermissions.1.FromPort", "31000", "IpPermissions.1.ToPort", "31000", "IpPermissions.1.IpRanges.1.CidrIp", "0.0.0.0/0",
		"IpPermissions.1.IpRanges.1.Description", "kubernetes.io/rule/nlb/client=web")
	for _, server := range []string{"prod-work-1", "prod-inner-1"} {
		w.Do("ec2", "ModifyNetworkInterfaceAttribute", ".", "NetworkInterfaceId", w.field("Instances", server, ".//networkInterfaceId"), "SecurityGroupId.1", group("prod-cluster"))
	}
	w.Do("ec2", "DeleteSecurityGroup", ".", "GroupId", group("prod-worker"))
	w.Do("ec2", "DeleteRoute", ".", "RouteTableId", w.field("RouteTables", "prod-public", "*/item/routeTableId"), "DestinationCidrBlock", "0.0.0.0/0")
	w.Do("ec2", "ModifyInstanceAttribute", ".", "InstanceId", w.Guest("bastion").ID, "SourceDestCheck.Value", "true")
	w.Do("iam", "DeleteRolePolicy", ".", "RoleName", "slipway-prod-eu-west-1-node", "PolicyName", "slipway")
	w.Do(elb, "DeleteListener", ".", "ListenerArn", w.Do(elb, "DescribeListeners", ".//ListenerArn", "LoadBalancerArn", w.Do(elb, "DescribeLoadBalancers", ".//LoadBalancerArn")[0])[0])

	text := w.Apply().Text()
	assert.Check(w.T, cmp.Contains(text, "listen on 6443/tcp"))
	assert.Check(w.T, cmp.Contains(text, "ec2:DescribeRegions"))
	w.AssertInventory(inventory)
	after := w.Guest("work-1")
	assert.Equal(w.T, after.Public, before.Public)
	assert.Equal(w.T, w.Guest("inner-1").Exit, w.Guest("bastion").Private)
	assert.DeepEqual(w.T, slices.Sorted(slices.Values(cloud.Lines(after.Open...))), []string{"22/tcp from 0.0.0.0/0", "22/tcp from ::/0", "31000/tcp from 0.0.0.0/0"})
}

func changedInPlace(w world) {
	w.Pools[0].Count, w.Keys = 3, append(w.Keys, "zones: [eu-west-1a, eu-west-1b]")
	w.Apply()
	machines := w.Platform.Machines()
	w.Do("iam", "CreateRole", ".", "RoleName", "mine", "AssumeRolePolicyDocument", "{}")
	w.Do("iam", "CreateInstanceProfile", ".", "InstanceProfileName", "mine")
	w.Do("iam", "AddRoleToInstanceProfile", ".", "InstanceProfileName", "mine", "RoleName", "mine")
	w.Keys = []string{w.Subject.Location, "instanceProfile: mine"}
	w.Apply()
	assert.DeepEqual(w.T, w.Platform.Machines(), machines)
	assert.Check(w.T, cmp.Contains(w.field("Instances", "prod-cp-2", ".//iamInstanceProfile/arn"), "/mine"))
	assert.Check(w.T, cmp.Contains(w.Do(elb, "DescribeLoadBalancers", ".//ZoneName"), "eu-west-1c"))
	w.Destroy()
	w.AssertInventory([]string{"instance profile mine", "role mine"})
}
