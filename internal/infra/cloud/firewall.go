package cloud

import (
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Firewall is what one kind of machine lets in from outside. All that goes out is allowed.
type Firewall struct {
	// Name is at most 7 characters.
	Name  string
	Rules []Rule
}

// Rule opens ports to IPv4 and IPv6 ranges.
type Rule struct {
	config.Ports
	Sources []netip.Prefix
}

// Anywhere is every address.
func Anywhere() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
}

// Open reports whether the rule lets in every address of either family.
func (r Rule) Open() bool {
	return slices.ContainsFunc(r.Sources, func(source netip.Prefix) bool { return source.Bits() == 0 })
}

// Lines describes the rules with one line for each port range and source, as in "22/tcp from ::/0".
func Lines(rules ...Rule) (lines []string) {
	for _, rule := range rules {
		for _, source := range rule.Sources {
			lines = append(lines, rule.String()+" from "+source.String())
		}
	}
	return lines
}

// LineChanges compares two sets of lines, such as a firewall's rules or a load balancer's targets.
func LineChanges(subject string, have, want []string) []plan.Change {
	text := func(lines []string) string {
		var b strings.Builder
		for _, line := range slices.Compact(slices.Sorted(slices.Values(lines))) {
			b.WriteString(line + "\n")
		}
		return b.String()
	}
	if text(have) == text(want) {
		return nil
	}
	return []plan.Change{{Action: plan.Update, Subject: subject, Diff: plan.Diff(text(have), text(want))}}
}

func tcp(port int, sources []netip.Prefix) Rule {
	if sources == nil {
		sources = Anywhere()
	}
	return Rule{config.Ports{Protocol: "tcp", First: port, Last: port}, sources}
}

// Forwarded lists the load balancer's ports, the API's first.
func (b *Balancer) Forwarded() []int { return append([]int{b.First}, b.JoinPorts...) }

// Rules has one for each port that is forwarded.
func (b *Balancer) Rules() (rules []Rule) {
	for _, port := range b.Forwarded() {
		rules = append(rules, tcp(port, b.Sources))
	}
	return rules
}

// String lists the ports, as in "80/tcp, 443/tcp".
func (b *Balancer) String() string {
	var ports []string
	for _, rule := range b.Rules() {
		ports = append(ports, rule.String())
	}
	return strings.Join(ports, ", ")
}

// apiPorts are what the control planes offer to the outside, with or without a load balancer.
func (p *Provider) apiPorts() *Balancer {
	return &Balancer{Rule: tcp(p.Config.Kubernetes.API.Port, p.file.Allow.API), JoinPorts: p.account.JoinPorts}
}

// firewallFor returns the firewall of a machine with those roles. Each mix of roles has one,
// since Linode allows a machine no more.
func (p *Provider) firewallFor(roles []config.Role) Firewall {
	allow := p.file.Allow
	firewall := Firewall{Name: "etcd", Rules: []Rule{tcp(sshPort, allow.SSH)}}
	controlPlane := slices.Contains(roles, config.ControlPlane)
	worker := slices.Contains(roles, config.Worker)
	if controlPlane {
		firewall.Name = "control"
		firewall.Rules = append(firewall.Rules, p.apiPorts().Rules()...)
	}
	if worker {
		firewall.Name = "worker"
		for _, ports := range allow.Ports {
			firewall.Rules = append(firewall.Rules, Rule{ports, Anywhere()})
		}
	}
	switch {
	case controlPlane && worker:
		firewall.Name = "mixed"
	case len(roles) == 0:
		firewall.Name = bastionSlot
	}
	return firewall
}

const (
	sshPort     = 22
	bastionSlot = infra.Bastion
)
