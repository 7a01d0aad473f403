package config

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Hetzner makes servers in a Hetzner Cloud project.
type Hetzner struct {
	Location string            `json:"location" jsonschema:"required" jsonschema_description:"Where the servers are, such as fsn1."`
	Labels   map[string]string `json:"labels,omitempty" jsonschema_description:"Labels for everything that slipway makes."`
	Cloud
}

// Linode makes instances in an Akamai Cloud account.
type Linode struct {
	Region string   `json:"region" jsonschema:"required" jsonschema_description:"Where the instances are, such as us-east. It cannot change."`
	Tags   []string `json:"tags,omitempty" jsonschema_description:"Tags of 3 to 50 characters, for everything that slipway makes and that takes them."`
	Cloud
}

// AWS makes EC2 instances.
type AWS struct {
	Region          string            `json:"region" jsonschema:"required" jsonschema_description:"Where the instances are, such as eu-west-1. It cannot change."`
	Zones           []string          `json:"zones,omitempty" jsonschema_description:"The availability zones, from a to h, over which each pool is spread. The region's a, b and c when left out."`
	Tags            map[string]string `json:"tags,omitempty" jsonschema_description:"Up to 40 tags for everything that slipway makes."`
	InstanceProfile string            `json:"instanceProfile,omitempty" jsonschema_description:"An instance profile of your own for the nodes, in place of those that slipway makes."`
	Cloud
}

// Cloud holds the keys that every cloud takes.
type Cloud struct {
	Network         netip.Prefix `json:"network,omitzero" jsonschema_description:"The private range of the machines: /16 to /24, or to /20 on AWS. It cannot change. 10.0.0.0/16 when left out."`
	ExistingNetwork string       `json:"existingNetwork,omitempty" jsonschema_description:"The name or ID of a network of your own that holds that range."`
	PublicNet       PublicNet    `json:"publicNet,omitzero" jsonschema_description:"The public addresses that machines get."`
	SSHKeys         []PublicKey  `json:"sshKeys,omitempty" jsonschema_description:"Your own public keys, which may log in to every machine as slipway. recover needs one."`
	Allow           Allow        `json:"allow,omitzero" jsonschema_description:"What is open from outside. The ranges, IPv4 or IPv6, must cover the computer that runs slipway."`
	BastionType     string       `json:"bastionType,omitempty" jsonschema_description:"The machine type of the bastion that private pools need. cx23, g6-nanode-1 or t3.micro when left out."`

	// Locations are those over which a pool that names none is spread.
	Locations []string `json:"-"`
	// Region is set where the cloud has them.
	Region string `json:"-"`
}

// PublicNet has both fields set once the defaults are filled in.
type PublicNet struct {
	IPv4 *bool `json:"ipv4,omitempty" jsonschema_description:"With false, every pool is private. True when left out."`
	IPv6 *bool `json:"ipv6,omitempty" jsonschema_description:"Whether new machines with a public IPv4 address get an IPv6 one too. True when left out."`
}

// Cloud returns the shared keys of the cloud that the file names, or nil.
func (p Provider) Cloud() *Cloud {
	switch {
	case p.Hetzner != nil:
		return &p.Hetzner.Cloud
	case p.Linode != nil:
		return &p.Linode.Cloud
	case p.AWS != nil:
		return &p.AWS.Cloud
	}
	return nil
}

// cloudDefaults are part of the file's format: changing one would replace machines.
type cloudDefaults struct {
	nodeType, bastionType string
	// smallestNetwork is a prefix length.
	smallestNetwork int
}

var (
	// A location, a type or a network's name. The cloud itself says which exist.
	cloudWordPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,62}$`)
	zonePattern      = regexp.MustCompile(`^[a-h]$`)
)

// checkWord lowers a name from a cloud's catalogue.
func checkWord(r *report, path string, word *string, example string) {
	if *word = strings.ToLower(strings.TrimSpace(*word)); !cloudWordPattern.MatchString(*word) {
		r.reject(path, "%s is not a name that the cloud could have, such as %s", quote(*word), example)
	}
}

func (c *Cluster) checkCloud(r *report, dir string) {
	path, cloud := field("provider", c.Provider.Name()), c.Provider.Cloud()
	var defaults cloudDefaults
	switch p := c.Provider; {
	case p.Hetzner != nil:
		defaults = cloudDefaults{"cx23", "cx23", 24}
		p.Hetzner.check(r, path)
	case p.Linode != nil:
		defaults = cloudDefaults{"g6-standard-2", "g6-nanode-1", 24}
		p.Linode.check(r, path)
	default:
		defaults = cloudDefaults{"t3.medium", "t3.micro", 20}
		p.AWS.check(r, path)
	}
	fill(&cloud.Network, netip.MustParsePrefix("10.0.0.0/16"))
	fill(&cloud.PublicNet.IPv4, new(true))
	fill(&cloud.PublicNet.IPv6, new(true))
	fill(&cloud.BastionType, defaults.bastionType)
	checkWord(r, field(path, "bastionType"), &cloud.BastionType, defaults.bastionType)
	if hasControl(cloud.ExistingNetwork) {
		r.reject(field(path, "existingNetwork"), "must be one line with no control characters")
	}
	c.checkCloudNetwork(r, field(path, "network"), defaults.smallestNetwork)
	for i := range cloud.SSHKeys {
		cloud.SSHKeys[i].check(r, item(field(path, "sshKeys"), i), dir)
	}
	cloud.Allow.check(r, field(path, "allow"))
	c.checkCloudPools(r, defaults.nodeType)
}

func (c *Cluster) checkCloudNetwork(r *report, path string, smallest int) {
	network := c.Provider.Cloud().Network
	if !checkRange(r, path, network) {
		return
	}
	linodePrivate := netip.MustParsePrefix("192.168.128.0/17")
	switch {
	case network.Bits() > smallest || network.Bits() < 16:
		r.reject(path, "%s must be between /16 and /%d", network, smallest)
	case !network.Addr().IsPrivate():
		r.reject(path, "%s is not private; use part of 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16", network)
	case c.Provider.Linode != nil && network.Overlaps(linodePrivate):
		r.reject(path, "%s overlaps %s, which Linode keeps for itself; use another range", network, linodePrivate)
	}
	checkApart(r, path, network, "network.pods", c.Network.Pods)
	checkApart(r, path, network, "network.services", c.Network.Services)
}

// checkOwnLabel keeps the user's labels and tags apart from those by which slipway knows its own.
func checkOwnLabel(r *report, path, key string) {
	if lower := strings.ToLower(key); strings.HasPrefix(lower, "slipway/") || strings.HasPrefix(lower, "slipway:") {
		r.reject(path, "%s is reserved for slipway; choose another", quote(key))
	}
}

func (h *Hetzner) check(r *report, path string) {
	checkWord(r, field(path, "location"), &h.Location, "fsn1")
	h.Locations = []string{h.Location}
	checkLabels(r, field(path, "labels"), h.Labels)
	for key := range h.Labels {
		checkOwnLabel(r, field(field(path, "labels"), key), key)
	}
}

func (l *Linode) check(r *report, path string) {
	checkWord(r, field(path, "region"), &l.Region, "us-east")
	l.Locations, l.Cloud.Region = []string{l.Region}, l.Region
	for i, tag := range l.Tags {
		at := item(field(path, "tags"), i)
		if len(tag) < 3 || len(tag) > 50 || hasControl(tag) {
			r.reject(at, "%s is not a tag; use 3 to 50 characters on one line", quote(tag))
		}
		checkOwnLabel(r, at, tag)
	}
	l.Tags = slices.Compact(slices.Sorted(slices.Values(l.Tags)))
}

func (a *AWS) check(r *report, path string) {
	checkWord(r, field(path, "region"), &a.Region, "eu-west-1")
	for i := range a.Zones {
		a.checkZone(r, item(field(path, "zones"), i), &a.Zones[i])
	}
	if a.Zones == nil {
		a.Zones = []string{a.Region + "a", a.Region + "b", a.Region + "c"}
	}
	a.Zones = slices.Compact(slices.Sorted(slices.Values(a.Zones)))
	a.Locations, a.Cloud.Region = a.Zones, a.Region
	for key, value := range a.Tags {
		at := field(field(path, "tags"), key)
		if key == "" || len(key) > 127 || len(value) > 256 || hasControl(key+value) {
			r.reject(at, "use a key of 1 to 127 characters and a value of up to 256, each on one line")
		} else if key == "Name" || strings.HasPrefix(strings.ToLower(key), "aws:") || strings.HasPrefix(key, "kubernetes.io/cluster/") {
			r.reject(at, "%s is set by AWS or by slipway; choose another", quote(key))
		}
		checkOwnLabel(r, at, key)
	}
	if len(a.Tags) > 40 {
		r.reject(field(path, "tags"), "there is room for 40 beside slipway's own, not %d", len(a.Tags))
	}
}

// checkZone takes only the letters a to h, since each has a fixed part of the network.
func (a *AWS) checkZone(r *report, path string, zone *string) {
	checkWord(r, path, zone, a.Region+"a")
	if letter, ok := strings.CutPrefix(*zone, a.Region); r.sound("provider.aws.region") && (!ok || !zonePattern.MatchString(letter)) {
		r.reject(path, "%s is not a zone of %s; use the region's name and a letter from a to h", quote(*zone), a.Region)
	}
}
