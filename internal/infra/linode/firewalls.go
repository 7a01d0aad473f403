package linode

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func firewallStep(name string) string { return "infra/firewall/" + name }

type firewall struct {
	name    string
	outside []cloud.Rule
	rules   linodego.FirewallRules
}

func (d *driver) machineFirewalls() (all []firewall) {
	for _, f := range d.desired.Firewalls {
		all = append(all, firewall{f.Name, f.Rules, ruleSet(f.Rules, d.network)})
	}
	return all
}

func (d *driver) balancerFirewall() firewall {
	rules := d.desired.Balancer.Rules()
	return firewall{balancerName, rules, ruleSet(rules, netip.Prefix{})}
}

// seenFirewall returns the one with that part after the cluster's name, which may be someone else's.
func (d *driver) seenFirewall(name string) *linodego.Firewall {
	return cloud.First(d.seen.firewalls, func(f linodego.Firewall) bool { return f.Label == d.Name(name) })
}

func (d *driver) checkFirewalls() (problems []string) {
	firewalls := d.machineFirewalls()
	if d.desired.Balancer != nil {
		firewalls = append(firewalls, d.balancerFirewall())
	}
	for _, f := range firewalls {
		problems = append(problems, checkLabel("firewall", d.Name(f.name), longestShortLabel)...)
		if have := d.seenFirewall(f.name); have != nil && !d.owns(have.Tags) {
			problems = append(problems, foreignNameProblem("firewall", have.Label)...)
		}
		if n := len(f.rules.Inbound); n > mostRules {
			problems = append(problems, fmt.Sprintf("the firewall %s needs %d rules and Linode allows %d; under allow, join ports or addresses into ranges",
				d.Name(f.name), n, mostRules))
		}
	}
	return problems
}

// planFirewall returns at most one step, which creates or repairs the firewall.
func (d *driver) planFirewall(f firewall) []plan.Step {
	id := firewallStep(f.name)
	subject := "firewall " + d.Name(f.name)
	have := d.seenFirewall(f.name)
	if have == nil {
		run := func(ctx context.Context) error { return d.createFirewall(ctx, f) }
		return []plan.Step{cloud.Create(id, subject, strings.Join(cloud.Lines(f.outside...), ", "), run)}
	}
	d.ids.Set(id, have.ID)
	tags, settings := retag(subject, have.Tags, d.tags())
	options := linodego.FirewallUpdateOptions{Tags: tags}
	if have.Status != linodego.FirewallEnabled {
		options.Status = linodego.FirewallEnabled
		settings = append(settings, plan.Change{Action: plan.Update, Subject: subject, Detail: "enable it"})
	}
	rules := cloud.LineChanges(subject, ruleLines(have.Rules), ruleLines(f.rules))
	return cloud.Repair(id, subject, slices.Concat(rules, settings), func(ctx context.Context) (err error) {
		if rules != nil {
			_, err = call(ctx, d, func(api *linodego.Client) (*linodego.FirewallRules, error) {
				return api.UpdateFirewallRules(ctx, have.ID, linodego.FirewallRulesUpdateOptions(f.options()))
			})
		}
		if settings != nil && err == nil {
			_, err = call(ctx, d, func(api *linodego.Client) (*linodego.Firewall, error) {
				return api.UpdateFirewall(ctx, have.ID, options)
			})
		}
		return err
	})
}

func (f firewall) options() linodego.FirewallRulesCreateOptions {
	return linodego.FirewallRulesCreateOptions{
		Inbound:        f.rules.Inbound,
		InboundPolicy:  f.rules.InboundPolicy,
		Outbound:       f.rules.Outbound,
		OutboundPolicy: f.rules.OutboundPolicy,
	}
}

func (d *driver) createFirewall(ctx context.Context, f firewall) error {
	label := d.Name(f.name)
	ours := func(have linodego.Firewall) bool {
		return have.Label == label && d.owns(have.Tags) && have.Status != linodego.FirewallDeleted
	}
	made, err := create(ctx, d, (*linodego.Client).ListFirewalls, filter{}, ours, func(api *linodego.Client) (*linodego.Firewall, error) {
		return api.CreateFirewall(ctx, linodego.FirewallCreateOptions{Label: label, Tags: d.tags(), Rules: f.options()})
	})
	if err == nil {
		d.ids.Set(firewallStep(f.name), made.ID)
	}
	return err
}

func (d *driver) devices(ctx context.Context, firewall int) ([]linodego.FirewallDevice, error) {
	return list(ctx, d, under((*linodego.Client).ListFirewallDevices, firewall), filter{})
}

// firewallDevices counts the devices that the named firewall had for the Linode or NodeBalancer.
func (d *driver) firewallDevices(name string, kind linodego.FirewallDeviceType, id int) (devices int) {
	for _, device := range d.seen.devices[cloud.OrZero(d.seenFirewall(name)).ID] {
		if holder := holderOf(device); holder.Type == kind && holder.ID == id {
			devices++
		}
	}
	return devices
}

// holderOf returns the Linode for one of its interfaces.
func holderOf(device linodego.FirewallDevice) linodego.FirewallDeviceEntity {
	if parent := device.Entity.ParentEntity; parent != nil {
		return *parent
	}
	return device.Entity
}

// attachFirewall puts the thing behind the named firewall. It can have only one, so it leaves any other of the cluster's first.
func (d *driver) attachFirewall(ctx context.Context, name string, kind linodego.FirewallDeviceType, id int) error {
	wanted := d.ids.Get(firewallStep(name))
	is := func(device linodego.FirewallDevice) bool { return device.Entity.Type == kind && device.Entity.ID == id }
	for had, devices := range d.seen.devices {
		switch device := cloud.First(devices, is); {
		case device == nil:
		case had == wanted:
			return nil
		default:
			if err := remove(ctx, d, func(api *linodego.Client) error { return api.DeleteFirewallDevice(ctx, had, device.ID) }); err != nil {
				return err
			}
		}
	}
	_, err := create(ctx, d, under((*linodego.Client).ListFirewallDevices, wanted), filter{}, is, func(api *linodego.Client) (*linodego.FirewallDevice, error) {
		return api.CreateFirewallDevice(ctx, wanted, linodego.FirewallDeviceCreateOptions{ID: id, Type: kind})
	})
	return err
}
