package linode

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
)

const (
	mostRules     = 25
	mostAddresses = 255
	// mostPieces bounds a rule's ports. A range counts as two.
	mostPieces = 15

	accept, drop = "ACCEPT", "DROP"
	everyPort    = "1-65535"
)

// ruleSet lets in those rules, and all that comes from inside if that is valid: a firewall filters the VPC too.
func ruleSet(rules []cloud.Rule, inside netip.Prefix) linodego.FirewallRules {
	set := linodego.FirewallRules{InboundPolicy: drop, OutboundPolicy: accept, Outbound: []linodego.FirewallRuleOutbound{}}
	add := func(label string, protocol linodego.NetworkProtocol, ports string, from linodego.NetworkAddresses) {
		set.Inbound = append(set.Inbound, linodego.FirewallRuleInbound{
			Action: accept, Label: label, Protocol: protocol, Ports: ports, Addresses: from,
		})
	}
	for _, rule := range rules {
		protocol := linodego.NetworkProtocol(strings.ToUpper(rule.Protocol))
		for sources := range slices.Chunk(rule.Sources, mostAddresses) {
			from := addressesOf(sources...)
			shared := cloud.First(set.Inbound, func(r linodego.FirewallRuleInbound) bool {
				return r.Protocol == protocol && pieces(r.Ports)+pieces(rule.Range()) <= mostPieces &&
					slices.Equal(r.Addresses.IPv4, from.IPv4) && slices.Equal(r.Addresses.IPv6, from.IPv6)
			})
			if shared == nil {
				add(fmt.Sprintf("outside-%d", len(set.Inbound)+1), protocol, rule.Range(), from)
			} else if !slices.Contains(strings.Split(shared.Ports, ","), rule.Range()) {
				shared.Ports += "," + rule.Range()
			}
		}
	}
	if inside.IsValid() {
		add("inside-tcp", linodego.TCP, everyPort, addressesOf(inside))
		add("inside-udp", linodego.UDP, everyPort, addressesOf(inside))
		add("inside-icmp", linodego.ICMP, "", addressesOf(inside))
		add("inside-ipencap", linodego.IPENCAP, "", addressesOf(inside))
	}
	return set
}

func pieces(ports string) int { return 1 + strings.Count(ports, ",") + strings.Count(ports, "-") }

func addressesOf(sources ...netip.Prefix) (addresses linodego.NetworkAddresses) {
	for _, source := range sources {
		if source.Addr().Is4() {
			addresses.IPv4 = append(addresses.IPv4, source.String())
		} else {
			addresses.IPv6 = append(addresses.IPv6, source.String())
		}
	}
	return addresses
}

// ruleLines describes what a firewall does, however its rules are grouped and labelled.
func ruleLines(set linodego.FirewallRules) []string {
	lines := []string{strings.ToLower("all else in: " + set.InboundPolicy), strings.ToLower("all else out: " + set.OutboundPolicy)}
	add := func(rule linodego.FirewallRuleInbound, direction string) {
		if rule.RuleSet != 0 {
			lines = append(lines, fmt.Sprintf("rule set %d", rule.RuleSet))
		}
		for ports := range strings.SplitSeq(rule.Ports, ",") {
			for _, address := range slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6) {
				if prefix, err := netip.ParsePrefix(address); err == nil {
					address = prefix.String()
				}
				line := fmt.Sprintf("%s/%s %s %s", cmp.Or(strings.TrimSpace(ports), "all"), rule.Protocol, direction, address)
				if rule.Action != accept {
					line = rule.Action + " " + line
				}
				lines = append(lines, strings.ToLower(line))
			}
		}
	}
	for _, rule := range set.Inbound {
		add(rule, "from")
	}
	for _, rule := range set.Outbound {
		add(linodego.FirewallRuleInbound(rule), "to")
	}
	return lines
}
