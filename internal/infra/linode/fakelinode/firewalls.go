package fakelinode

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/config"
	"slipway/internal/infra/cloud"
)

type firewall struct {
	linodego.Firewall
	devices []*linodego.FirewallDevice
}

func (f *Fake) firewall(id int) *firewall {
	return find(f.firewalls, func(w *firewall) bool { return w.ID == id })
}

// firewallOf takes the ID of a Linode, an interface or a NodeBalancer. No two things have the same.
func (f *Fake) firewallOf(id int) *firewall {
	return find(f.firewalls, func(w *firewall) bool {
		return slices.ContainsFunc(w.devices, func(d *linodego.FirewallDevice) bool { return d.Entity.ID == id })
	})
}

func (f *Fake) checkFirewall(id int) *refusal {
	if id != 0 && f.firewall(id) == nil {
		return invalid("firewall_id", "No such firewall")
	}
	return nil
}

// guard does nothing for the firewall 0.
func (f *Fake) guard(firewall int, kind linodego.FirewallDeviceType, id int) *linodego.FirewallDevice {
	device := &linodego.FirewallDevice{ID: f.nextID(), Entity: linodego.FirewallDeviceEntity{ID: id, Type: kind}}
	if parent := f.interfaceOwner(id); parent != nil {
		device.Entity.ParentEntity = &linodego.FirewallDeviceEntity{ID: parent.ID, Type: linodego.FirewallDeviceLinode}
	}
	if w := f.firewall(firewall); w != nil {
		w.devices = append(w.devices, device)
	}
	return device
}

func (f *Fake) unguard(is func(linodego.FirewallDeviceEntity) bool) {
	for _, w := range f.firewalls {
		w.devices = slices.DeleteFunc(w.devices, func(d *linodego.FirewallDevice) bool { return is(d.Entity) })
	}
}

func (f *Fake) interfaceOwner(id int) *instance {
	return find(f.instances, func(i *instance) bool {
		return i.InterfaceGeneration == linodego.GenerationLinode && slices.ContainsFunc(i.links, func(l *link) bool { return l.id == id && l.vlan == "" })
	})
}

func (f *Fake) routeFirewalls() {
	const path = "/networking/firewalls"
	listOf(f, path, func() []*firewall { return f.firewalls })
	listWithin(f, path+"/{id}/devices", f.firewall, func(w *firewall) []*linodego.FirewallDevice { return w.devices })
	handle(f, "POST "+path, func(_ *http.Request, in linodego.Firewall) (*firewall, *refusal) {
		taken := slices.ContainsFunc(f.firewalls, func(w *firewall) bool { return w.Label == in.Label })
		if refused := cmp.Or(checkLabel(in.Label, 32, taken), checkTags(in.Tags), checkRules(in.Rules)); refused != nil {
			return nil, refused
		}
		in.ID, in.Status = f.nextID(), linodego.FirewallEnabled
		w := &firewall{Firewall: in}
		f.firewalls = append(f.firewalls, w)
		return w, nil
	})
	within(f, "PUT "+path+"/{id}", f.firewall, func(_ *http.Request, w *firewall, in linodego.FirewallUpdateOptions) (*firewall, *refusal) {
		w.Status = cmp.Or(in.Status, w.Status)
		return w, setTags(&w.Tags, in.Tags)
	})
	within(f, "PUT "+path+"/{id}/rules", f.firewall, func(_ *http.Request, w *firewall, in linodego.FirewallRules) (linodego.FirewallRules, *refusal) {
		refused := checkRules(in)
		if refused == nil {
			w.Rules = in
		}
		return in, refused
	})
	within(f, "DELETE "+path+"/{id}", f.firewall, func(_ *http.Request, w *firewall, _ none) (none, *refusal) { return drop(&f.firewalls, w) })
	within(f, "POST "+path+"/{id}/devices", f.firewall, f.createDevice)
	within(f, "DELETE "+path+"/{id}/devices/{device}", f.firewall, func(r *http.Request, w *firewall, _ none) (none, *refusal) {
		return drop(&w.devices, find(w.devices, func(d *linodego.FirewallDevice) bool { return d.ID == number(r, "device") }))
	})
}

func (f *Fake) createDevice(_ *http.Request, w *firewall, in linodego.FirewallDeviceCreateOptions) (*linodego.FirewallDevice, *refusal) {
	if i := f.instance(in.ID); !map[linodego.FirewallDeviceType]bool{
		linodego.FirewallDeviceLinode:          i != nil && i.InterfaceGeneration != linodego.GenerationLinode,
		linodego.FirewallDeviceLinodeInterface: f.interfaceOwner(in.ID) != nil,
		linodego.FirewallDeviceNodeBalancer:    f.balancer(in.ID) != nil,
	}[in.Type] {
		return nil, invalid("id", "No %s %d can take a firewall", in.Type, in.ID)
	}
	if f.firewallOf(in.ID) != nil {
		return nil, conflict("id", "Too many firewalls for this device")
	}
	return f.guard(w.ID, in.Type, in.ID), nil
}

func checkRules(set linodego.FirewallRules) *refusal {
	if len(set.Inbound)+len(set.Outbound) > 25 {
		return invalid("rules", "At most 25")
	}
	for _, rule := range set.Inbound {
		addresses := slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6)
		if len(addresses) == 0 || len(addresses) > 255 || strings.Count(rule.Ports, ",")+strings.Count(rule.Ports, "-") >= 15 {
			return invalid("rules", "A rule takes 1 to 255 addresses and 15 pieces of ports")
		}
		for n, address := range addresses {
			if source, err := netip.ParsePrefix(address); err != nil || source.Addr().Is4() != (n < len(rule.Addresses.IPv4)) {
				return invalid("rules", "%q is not a range of that family", address)
			}
		}
		if rule.Ports != "" && len(portsOf(rule)) != strings.Count(rule.Ports, ",")+1 {
			return invalid("rules", "%q are not ports of %s", rule.Ports, rule.Protocol)
		}
	}
	return nil
}

// portsOf returns none for a protocol that has none.
func portsOf(rule linodego.FirewallRuleInbound) (all []config.Ports) {
	for piece := range strings.SplitSeq(cmp.Or(rule.Ports, "1-65535"), ",") {
		var ports config.Ports
		if ports.UnmarshalText([]byte(strings.TrimSpace(piece)+"/"+string(rule.Protocol))) == nil {
			all = append(all, ports)
		}
	}
	return all
}

// admitted lists what the firewall, which may be nil, lets in from the sources that are wanted.
func (w *firewall) admitted(wanted func(netip.Prefix) bool) (rules []cloud.Rule) {
	anywhere := linodego.NetworkAddresses{IPv4: []string{"0.0.0.0/0"}, IPv6: []string{"::/0"}}
	inbound := []linodego.FirewallRuleInbound{{Action: "ACCEPT", Protocol: linodego.TCP, Addresses: anywhere}, {Action: "ACCEPT", Protocol: linodego.UDP, Addresses: anywhere}}
	if w != nil && w.Status == linodego.FirewallEnabled && w.Rules.InboundPolicy == "DROP" {
		inbound = w.Rules.Inbound
	}
	for _, rule := range inbound {
		var sources []netip.Prefix
		for _, address := range slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6) {
			if source := netip.MustParsePrefix(address); wanted(source) {
				sources = append(sources, source)
			}
		}
		for _, ports := range portsOf(rule) {
			if sources != nil && rule.Action == "ACCEPT" {
				rules = append(rules, cloud.Rule{Ports: ports, Sources: sources})
			}
		}
	}
	return rules
}

// filter returns the firewall in front of one of the Linode's interfaces, either of which may be nil.
func (f *Fake) filter(i *instance, l *link) *firewall {
	return cmp.Or(f.firewallOf(i.ID), f.firewallOf(value(l).id))
}
