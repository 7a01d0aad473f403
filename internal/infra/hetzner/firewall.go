package hetzner

import (
	"context"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func firewallStep(name string) string { return "infra/firewall/" + name }

// planFirewalls returns the IDs of the steps that it adds, by the desired firewall's Name.
// It adds no rule for the private network or the load balancer: Hetzner filters only the public interface.
func (d *driver) planFirewalls(p *draft) map[string][]string {
	added := map[string][]string{}
	for _, want := range p.Firewalls {
		name, rules := d.Name(want.Name), rulesOf(want)
		if len(rules) > firewallRules {
			p.refuse(fail.Refused.Errorf("firewall %s would have %d rules, and Hetzner allows %d", name, len(rules), firewallRules).
				Then("merge the entries of provider.hetzner.allow into ranges"))
		}
		firewall, err := named(d, d.seen.firewalls, d.firewall, name)
		switch {
		case p.refuse(err):
		case firewall == nil:
			detail := strings.Join(ruleLines(rules), ", ")
			added[want.Name] = p.add(cloud.Create(firewallStep(name), firewallKind+" "+name, detail, func(ctx context.Context) error {
				return d.createFirewall(ctx, name, rules)
			}))
		default:
			d.ids.Set(ref{firewallKind, name}, firewall.ID)
			added[want.Name] = p.add(d.repairFirewall(firewall, rules)...)
		}
	}
	return added
}

func (d *driver) createFirewall(ctx context.Context, name string, rules []hcloud.FirewallRule) error {
	var result hcloud.FirewallCreateResult
	_, err := create(ctx, d, firewallKind, name, d.firewall, d.api.Firewall.GetByName, func() (_ *hcloud.Firewall, err error) {
		result, _, err = d.api.Firewall.Create(ctx, hcloud.FirewallCreateOpts{Name: name, Labels: d.labels(), Rules: rules})
		return result.Firewall, err
	})
	if err != nil {
		return err
	}
	return d.await(ctx, "create firewall "+name, result.Actions...)
}

func (d *driver) repairFirewall(firewall *hcloud.Firewall, rules []hcloud.FirewallRule) []plan.Step {
	r := d.firewall(firewall)
	drift := cloud.LineChanges(r.String(), ruleLines(firewall.Rules), ruleLines(rules))
	changes := append(cloud.LabelChanges(r.String(), r.labels, d.labels()), drift...)
	return cloud.Repair(firewallStep(r.name), r.String(), changes, func(ctx context.Context) error {
		if err := r.relabel(ctx, d.labels()); err != nil || drift == nil {
			return err
		}
		return d.act(ctx, "set the rules of "+r.String(), func() ([]*hcloud.Action, error) {
			return bare(d.api.Firewall.SetRules(ctx, firewall, hcloud.FirewallSetRulesOpts{Rules: rules}))
		})
	})
}

// rulesOf leaves out what it has already opened, since Hetzner refuses duplicate rules.
func rulesOf(firewall cloud.Firewall) (rules []hcloud.FirewallRule) {
	seen := map[string]bool{}
	for _, want := range firewall.Rules {
		for sources := range slices.Chunk(want.Sources, ruleSources) {
			rule := hcloud.FirewallRule{
				Direction: hcloud.FirewallRuleDirectionIn,
				Protocol:  hcloud.FirewallRuleProtocol(want.Protocol),
				Port:      new(want.Range()),
			}
			for _, source := range sources {
				if line := want.String() + source.String(); !seen[line] {
					seen[line] = true
					rule.SourceIPs = append(rule.SourceIPs, *ipNetOf(source))
				}
			}
			if rule.SourceIPs != nil {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// ruleLines also describes the rules that slipway never makes, so that they show as drift.
func ruleLines(rules []hcloud.FirewallRule) (lines []string) {
	for _, rule := range rules {
		traffic := string(rule.Protocol)
		if rule.Port != nil {
			traffic = *rule.Port + "/" + traffic
		}
		for _, source := range rule.SourceIPs {
			lines = append(lines, traffic+" from "+source.String())
		}
		for _, destination := range rule.DestinationIPs {
			lines = append(lines, traffic+" to "+destination.String())
		}
	}
	return lines
}
