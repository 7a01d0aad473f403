package config

import (
	"net/netip"
	"regexp"
	"strings"
)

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

// cloudSettings is the struct of one cloud, which embeds Cloud and has a field in Provider.
type cloudSettings interface {
	// shared comes with the embedded Cloud.
	shared() *Cloud
	traits() cloudTraits
	// check judges the cloud's own keys, fills in their defaults, and sets Locations, and Region if the cloud has them.
	check(r *report, path string)
	// checkLocation judges a pool's location. It runs after check.
	checkLocation(r *report, path string, location *string)
}

func (c *Cloud) shared() *Cloud { return c }

// cloudTraits are the facts about a cloud that reading and writing a file need.
type cloudTraits struct {
	// title is the cloud's name in a sentence.
	title string
	// nodeType and bastionType are the default machine types. Changing one would replace machines.
	nodeType, bastionType string
	// smallestNetwork is a prefix length.
	smallestNetwork int
	// reservedNetwork, if set, is a range that the machines' network must not overlap.
	reservedNetwork netip.Prefix
	// csiNeedsCCM is set where the CSI driver finds a node's machine and zone through what the controller puts on its Node.
	csiNeedsCCM bool
	// starterPlace is the line of a starter file that says where the machines are.
	starterPlace string
	// credentials ends the starter file's sentence "It needs".
	credentials string
}

// cloudWordPattern matches a location, a type or a network's name. The cloud itself says which exist.
var cloudWordPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,62}$`)

// checkWord lowers a name from a cloud's catalogue.
func checkWord(r *report, path string, word *string, example string) {
	*word = strings.ToLower(strings.TrimSpace(*word))
	if !cloudWordPattern.MatchString(*word) {
		r.reject(path, "%s is not a name that the cloud could have, such as %s", quote(*word), example)
	}
}

func (c *Cluster) checkCloud(r *report, dir string) {
	path := field("provider", c.Provider.Name())
	settings := c.Provider.cloudSettings()
	settings.check(r, path)

	cloud := settings.shared()
	traits := settings.traits()
	fill(&cloud.Network, netip.MustParsePrefix("10.0.0.0/16"))
	fill(&cloud.PublicNet.IPv4, new(true))
	fill(&cloud.PublicNet.IPv6, new(true))
	fill(&cloud.BastionType, traits.bastionType)
	checkWord(r, field(path, "bastionType"), &cloud.BastionType, traits.bastionType)
	if hasControl(cloud.ExistingNetwork) {
		r.reject(field(path, "existingNetwork"), "must be one line with no control characters")
	}
	c.checkCloudNetwork(r, field(path, "network"), traits)
	for i := range cloud.SSHKeys {
		cloud.SSHKeys[i].check(r, item(field(path, "sshKeys"), i), dir)
	}
	cloud.Allow.check(r, field(path, "allow"))
	c.checkCloudPools(r, traits.nodeType)
}

func (c *Cluster) checkCloudNetwork(r *report, path string, traits cloudTraits) {
	network := c.Provider.Cloud().Network
	if !checkRange(r, path, network) {
		return
	}
	switch {
	case network.Bits() > traits.smallestNetwork || network.Bits() < 16:
		r.reject(path, "%s must be between /16 and /%d", network, traits.smallestNetwork)
	case !network.Addr().IsPrivate():
		r.reject(path, "%s is not private; use part of 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16", network)
	case network.Overlaps(traits.reservedNetwork):
		r.reject(path, "%s overlaps %s, which %s keeps for itself; use another range", network, traits.reservedNetwork, traits.title)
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
