package fakeaws

import (
	"cmp"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"

	"slipway/internal/infra/cloud/cloudtest"
)

const (
	running    = "running"
	stopped    = "stopped"
	terminated = "terminated"
)

// machine holds what moto drops or gets wrong about an instance.
type machine struct {
	id, nic, token, group, zone, subnet, key, profile string
	userData                                          []byte
	private, public, ipv6                             netip.Addr
	wantsPublic                                       bool
	// goal is the state that it reaches at that time.
	goal string
	at   time.Time
}

func (m *machine) state() string {
	if time.Now().Before(m.at) {
		return map[string]string{running: "pending", stopped: "stopping", terminated: "shutting-down"}[m.goal]
	}
	return m.goal
}

func (f *Fake) machine(match func(*machine) bool) *machine {
	if i := slices.IndexFunc(f.machines, match); i >= 0 {
		return f.machines[i]
	}
	return nil
}

func (f *Fake) machineByID(id string) *machine {
	return f.machine(func(m *machine) bool { return m.id == id })
}

func (f *Fake) routerAt(nic string) *machine {
	return f.machine(func(m *machine) bool { return m.nic == nic && m.goal == running })
}

func (f *Fake) freeAddress() netip.Addr {
	return cloudtest.FreeAddress(f.settings, func(address netip.Addr) bool {
		return f.machine(func(m *machine) bool { return m.public == address }) != nil || slices.ContainsFunc(f.fronts, func(b *front) bool { return b.public == address })
	})
}

// head sets the machine on its way. Only one that runs has a public address.
func (f *Fake) head(m *machine, goal string, delays int) {
	m.goal, m.at, m.public = goal, time.Now().Add(time.Duration(delays)*f.settings.Delay), netip.Addr{}
	if goal == running && m.wantsPublic {
		m.public = f.freeAddress()
	}
}

func (f *Fake) dress(instance *etree.Element) {
	m := f.machineByID(text(instance, "instanceId"))
	set(instance, "instanceState/name", m.state())
	set(instance, "clientToken", m.token)
	set(instance, "placement/groupName", m.group)
	unset(instance, "ipAddress")
	unset(instance, "iamInstanceProfile")
	if m.public.IsValid() && m.state() == running {
		set(instance, "ipAddress", m.public.String())
	}
	if m.profile != "" {
		set(instance, "iamInstanceProfile/arn", "arn:aws:iam::"+f.account+":instance-profile/"+m.profile)
	}
	if nic := instance.FindElement("networkInterfaceSet/item"); nic != nil && m.ipv6.IsValid() {
		set(nic, "ipv6AddressesSet/item/ipv6Address", m.ipv6.String())
	}
}

func (f *Fake) runInstance(c call) (*etree.Element, error) {
	get := c.form.Get
	subnet := f.byID(subnets, get("NetworkInterface.1.SubnetId"))
	m := &machine{
		token: get("ClientToken"), group: get("Placement.GroupName"), key: get("KeyName"), profile: get("IamInstanceProfile.Name"),
		subnet: text(subnet, "subnetId"), zone: text(subnet, "availabilityZone"), wantsPublic: get("NetworkInterface.1.AssociatePublicIpAddress") == "true",
	}
	m.private, _ = netip.ParseAddr(get("NetworkInterface.1.PrivateIpAddress"))
	if err := cmp.Or(f.checkRequest(c, m, subnet), f.checkRoom(m), f.checkProfile(m.profile)); err != nil {
		return nil, err
	}
	reply, err := f.forward(c)
	if err != nil {
		return nil, err
	}
	instance := reply.FindElement("instancesSet/item")
	m.id, m.nic = text(instance, "instanceId"), text(instance, "networkInterfaceSet/item/networkInterfaceId")
	f.machines, f.born[m.id] = append(f.machines, m), time.Now()
	f.head(m, running, 10)
	f.dress(instance)
	return reply, nil
}

// checkRequest also fills in the machine's user data and IPv6 address.
func (f *Fake) checkRequest(c call, m *machine, subnet *etree.Element) (err error) {
	get := c.form.Get
	image, size := imageByID(get("ImageId")), sizeByName(get("InstanceType"))
	within, _ := netip.ParsePrefix(text(subnet, "cidrBlock"))
	block, _ := netip.ParsePrefix(text(subnet, "ipv6CidrBlockAssociationSet/item/ipv6CidrBlock"))
	switch m.userData, err = base64.StdEncoding.DecodeString(get("UserData")); {
	case err != nil || len(m.userData) > 16384:
		return f.violate(c, "InvalidParameterValue", "user data must be base64 of at most 16384 bytes")
	// This account serves tags as metadata by default.
	case get("MetadataOptions.InstanceMetadataTags") != "disabled" && slices.ContainsFunc(c.list("TagSpecification.1.Tag.%d.Key"), func(key string) bool { return strings.Contains(key, "/") }):
		return f.violate(c, "InvalidParameterValue", "a tag that is served as metadata cannot have a slash in its key")
	case subnet == nil:
		return refuse("InvalidSubnetID.NotFound", "The subnet does not exist")
	case image.arch == "" || image.arch != size.arch || !slices.Contains(size.zones(), m.zone):
		return f.violate(c, "Unsupported", "image %s and type %s cannot be had in %s", get("ImageId"), get("InstanceType"), m.zone)
	case get("BlockDeviceMapping.1.DeviceName") != image.root || number(get("BlockDeviceMapping.1.Ebs.VolumeSize")) < image.size:
		return f.violate(c, "InvalidBlockDeviceMapping", "the root device is %s, of at least %d GB", image.root, image.size)
	case !within.Contains(m.private.Prev().Prev().Prev().Prev()) || !within.Contains(m.private.Next()):
		return f.violate(c, "InvalidParameterValue", "%s is reserved, or outside %s", m.private, within)
	case !c.form.Has("NetworkInterface.1.Ipv6AddressCount"):
	case !block.IsValid():
		return f.violate(c, "InvalidParameterValue", "the subnet has no IPv6 range")
	default:
		bytes := block.Addr().As16()
		copy(bytes[12:], m.private.AsSlice())
		m.ipv6 = netip.AddrFrom16(bytes)
	}
	return nil
}

func (f *Fake) checkRoom(m *machine) error {
	settled := func(k kind, path, name string) bool {
		found := cmp.Or(f.where(k, path, name)...)
		return name == "" || found != nil && !f.young(text(found, k.id), 1)
	}
	neighbours := slices.DeleteFunc(slices.Clone(f.machines), func(other *machine) bool {
		return other.group != m.group || other.zone != m.zone || other.goal != running
	})
	switch {
	case !settled(keys, "keyName", m.key):
		return refuse("InvalidKeyPair.NotFound", "The key pair '%s' does not exist", m.key)
	case !settled(placements, "groupName", m.group):
		return refuse("InvalidPlacementGroup.Unknown", "The placement group '%s' is unknown.", m.group)
	case m.group != "" && len(neighbours) >= 7:
		return &apiError{500, "InsufficientInstanceCapacity", "A spread placement group holds seven instances in a zone."}
	case f.machine(func(other *machine) bool {
		return other.subnet == m.subnet && other.private == m.private && other.state() != terminated
	}) != nil:
		return refuse("InvalidIPAddress.InUse", "Address %s is in use.", m.private)
	}
	return nil
}

// checkProfile has EC2 hear of a new profile long after IAM has it.
func (f *Fake) checkProfile(name string) error {
	if _, hasRole := f.born["profile/"+name]; name != "" && (!hasRole || f.young("profile/"+name, 6)) {
		return refuse("InvalidParameterValue", "Value (%s) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name", name)
	}
	return nil
}

func (f *Fake) setProfile(c call) (*etree.Element, error) {
	name := c.form.Get("IamInstanceProfile.Name")
	if err := f.checkProfile(name); err != nil {
		return nil, err
	}
	reply, err := f.forward(c)
	if err == nil {
		f.machineByID(text(reply, ".//instanceId")).profile = name
	}
	return reply, err
}

func (f *Fake) changeState(c call) (*etree.Element, error) {
	m, starts := f.machineByID(c.form.Get("InstanceId.1")), strings.HasPrefix(c.action, "Start")
	switch {
	case m == nil:
		return nil, refuse("InvalidInstanceID.NotFound", "The instance does not exist")
	case starts && m.goal == running, !starts && m.goal == terminated:
		return element(c.action + "Response"), nil
	case starts && m.state() != stopped:
		return nil, refuse("IncorrectInstanceState", "The instance is not in a state from which it can be started.")
	case starts:
		f.head(m, running, 3)
	default:
		f.head(m, terminated, 5)
		f.ghosts = append(f.ghosts, ghost{f.byID(nics, m.nic).Copy(), m.at})
	}
	return f.forward(c)
}
