package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
)

// Host is a machine that already exists.
type Host struct {
	Name           string     `json:"name,omitempty" jsonschema_description:"The node's name: up to 63 characters, dots allowed. It cannot change. By default, the host's host name in lower case."`
	Address        string     `json:"address" jsonschema:"required" jsonschema_description:"Where to log in: an IP address, a DNS name or an ssh_config alias."`
	PrivateAddress netip.Addr `json:"privateAddress,omitzero" jsonschema_description:"The IPv4 address at which other nodes reach it. A change moves the node. Detected when left out."`
	User           string     `json:"user,omitempty" jsonschema_description:"The user to log in as, in place of the provider's."`
	Port           int        `json:"port,omitempty" jsonschema:"minimum=1,maximum=65535" jsonschema_description:"The port of its sshd, in place of the provider's."`
	Key            string     `json:"key,omitempty" jsonschema_description:"The path of the private key, in place of the provider's."`
	HostKey        string     `json:"hostKey,omitempty" jsonschema_description:"Its public host key, as in ssh-ed25519 AAAA..."`
}

// IsNodeName reports whether Kubernetes takes name for a node, and for its kubernetes.io/hostname label.
func IsNodeName(name string) bool {
	canonical, _ := canonicalDomain(name)
	return name != "" && canonical == name && isLabelValue(name)
}

// checkHosts also reads hostsFrom and counts each pool's hosts, so it runs before anything that counts nodes.
func (c *Cluster) checkHosts(r *report, dir string) {
	seen := map[string]string{}
	var fromOutputs []outputHost
	for i := range c.Pools {
		pool, path := &c.Pools[i], item("pools", i)
		hosts, from, count := field(path, "hosts"), field(path, "hostsFrom"), field(path, "count")
		switch {
		case c.Provider.SSH == nil:
			for _, key := range []string{hosts, from} {
				if r.given(key) && r.valid("provider") && c.Provider.Name() != "" {
					r.reject(key, "only the ssh provider takes existing hosts; use count")
				}
			}
			continue
		case !r.given(path):
			r.reject("pools", "the ssh provider needs a pool with hosts, as in [{name: all, roles: [control-plane, etcd, worker], hosts: [{address: 10.0.0.1}]}]")
		case r.given(hosts) && r.given(from):
			r.reject(from, "give only one of hosts and hostsFrom")
		case !r.given(hosts) && !r.given(from):
			if *pool.Count != 0 && r.valid(count) {
				r.note(path, "the ssh provider makes no machines; give hosts or hostsFrom, or count: 0 for workers that join by themselves")
				r.markBroken(count)
			}
		case r.given(count):
			r.reject(count, "a pool with hosts has one node for each; remove count")
		case pool.HostsFrom != nil:
			for _, host := range pool.HostsFrom.read(r, from, dir) {
				pool.Hosts = append(pool.Hosts, host.Host)
				fromOutputs = append(fromOutputs, host)
			}
			hosts = from
		}
		if !r.valid(from) || r.isBroken(hosts) {
			r.markBroken(count)
		}
		pool.Count = new(len(pool.Hosts))
		for n := range pool.Hosts {
			pool.Hosts[n].check(r, item(hosts, n), dir)
			pool.Hosts[n].checkDistinct(r, item(hosts, n), c.Provider.SSH.Port, seen)
		}
	}
	if ssh := c.Provider.SSH; ssh != nil && ssh.Bastion == nil && len(fromOutputs) == c.count() {
		ssh.Bastion = sharedBastion(fromOutputs)
	}
}

func (h *Host) check(r *report, path, dir string) {
	if h.Name != "" && !IsNodeName(h.Name) {
		r.reject(field(path, "name"), "%s is not a node name; use up to 63 lower-case letters, digits, and inner hyphens and dots", quote(h.Name))
	}
	login := Bastion{Address: h.Address, User: h.User, Key: h.Key, HostKey: h.HostKey}
	login.check(r, path, dir)
	h.Address, h.Key, h.HostKey = login.Address, login.Key, login.HostKey
	if private := h.PrivateAddress; private.IsValid() && (!private.Is4() || !private.IsGlobalUnicast()) {
		r.reject(field(path, "privateAddress"), "%s is not an IPv4 address that another host could reach", private)
	}
}

func (h *Host) checkDistinct(r *report, path string, port int, seen map[string]string) {
	claim := func(key, value string) {
		if other, taken := seen[key+value]; taken {
			r.reject(field(path, key), "%s is also the %s of %s; each host needs its own", quote(value), key, other)
		} else if r.valid(field(path, key)) {
			seen[key+value] = path
		}
	}
	if h.Name != "" {
		claim("name", h.Name)
	}
	if h.PrivateAddress.IsValid() {
		claim("privateAddress", h.PrivateAddress.String())
	}
	claim("address", fmt.Sprintf("%s:%d", strings.ToLower(h.Address), cmp.Or(h.Port, port, 22)))
}
