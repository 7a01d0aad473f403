package config

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Machines holds the keys of a pool that only a cloud takes.
type Machines struct {
	Type             string       `json:"type,omitempty" jsonschema_description:"The cloud's machine type. cx23, g6-standard-2 or t3.medium when left out."`
	Image            string       `json:"image,omitempty" jsonschema_description:"debian-12, debian-13, ubuntu-24.04, rocky-9, rocky-10, flatcar, or the ID of an image; debian, ubuntu and rocky mean 13, 24.04 and 9. debian-13 when left out."`
	Disk             int          `json:"disk,omitempty" jsonschema:"minimum=8,maximum=16384" jsonschema_description:"The size of the root disk in GB. 40 on AWS when left out. On Hetzner and Linode the type decides, and one with less is refused."`
	Location         string       `json:"location,omitempty" jsonschema_description:"A Hetzner location in the provider's network zone, or one AWS zone. The provider's when left out."`
	Private          bool         `json:"private,omitempty" jsonschema_description:"Give the machines no public address. They are reached, and reach the internet, through a bastion."`
	PrivateAddresses []netip.Addr `json:"privateAddresses,omitempty" jsonschema_description:"The private address of each machine, in order. Chosen when left out."`
	Join             string       `json:"join,omitempty" jsonschema:"enum=ssh,enum=self" jsonschema_description:"With self, the machines join the cluster from their user data alone. ssh when left out."`
}

// The images that have a short name on every cloud.
const (
	Debian12   = "debian-12"
	Debian13   = "debian-13"
	Ubuntu2404 = "ubuntu-24.04"
	Rocky9     = "rocky-9"
	Rocky10    = "rocky-10"
	Flatcar    = "flatcar"
)

// JoinsItself reports whether the machines boot into the cluster.
func (m Machines) JoinsItself() bool { return m.Join == "self" }

var imagePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9./_-]{0,127}$`)

// refuseMachineKeys is for the providers that are no cloud.
func (c *Cluster) refuseMachineKeys(r *report) {
	for i := range c.Pools {
		for key := range schemaOf(Machines{}).Properties.KeysFromOldest() {
			if path := field(item("pools", i), key); r.given(path) {
				r.reject(path, "only %s take this key; remove it", listClouds("and"))
			}
		}
	}
}

func (c *Cluster) checkCloudPools(r *report, defaultType string) {
	cloud := c.Provider.Cloud()
	owners := map[netip.Addr]string{}
	for i := range c.Pools {
		pool, path := &c.Pools[i], item("pools", i)
		fill(&pool.Type, defaultType)
		checkWord(r, field(path, "type"), &pool.Type, defaultType)
		pool.checkImage(r, field(path, "image"))
		pool.Private = pool.Private || !*cloud.PublicNet.IPv4
		if pool.Location != "" {
			c.Provider.cloudSettings().checkLocation(r, field(path, "location"), &pool.Location)
		}
		if pool.JoinsItself() && r.valid(field(path, "roles")) && !slices.Equal(pool.Roles, []Role{Worker}) {
			r.reject(field(path, "join"), "only a pool whose one role is worker can join by itself, since user data holds no keys; remove join")
		}
		list := field(path, "privateAddresses")
		if n := len(pool.PrivateAddresses); n > 0 && n < *pool.Count {
			r.note(list, "the pool has %d machines and this lists %d addresses; give one for each", *pool.Count, n)
		}
		for n, address := range pool.PrivateAddresses {
			switch at := item(list, n); {
			case !r.valid(at, field(field("provider", c.Provider.Name()), "network")):
			case !cloud.Network.Contains(address):
				r.reject(at, "%s is outside the machines' network, %s; use one inside", safe(address.String()), cloud.Network)
			case owners[address] != "":
				r.reject(at, "%s is also %s; each machine needs its own", address, owners[address])
			default:
				owners[address] = at
			}
		}
	}
}

func (m *Machines) checkImage(r *report, path string) {
	m.Image = strings.ToLower(strings.TrimSpace(m.Image))
	if full, short := map[string]string{"": Debian13, "debian": Debian13, "ubuntu": Ubuntu2404, "rocky": Rocky9}[m.Image]; short {
		m.Image = full
	}
	if !imagePattern.MatchString(m.Image) {
		r.reject(path, "%s is neither a short name, such as %s, nor the ID of an image", quote(m.Image), Debian13)
	}
}
