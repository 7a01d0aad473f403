package hetzner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// draft gathers a plan, and every reason to refuse it.
type draft struct {
	*cloud.Desired
	steps    cloud.SharedSteps
	problems []error
}

// add adds steps that every machine waits for, and returns their IDs.
func (p *draft) add(steps ...plan.Step) []string {
	p.steps.Prerequisites = append(p.steps.Prerequisites, steps...)
	return plan.IDs(steps)
}

func (p *draft) warn(format string, args ...any) {
	p.steps.Warnings = append(p.steps.Warnings, fmt.Sprintf(format, args...))
}

// refuse reports whether there was a problem.
func (p *draft) refuse(problem error) bool {
	if problem != nil {
		p.problems = append(p.problems, problem)
	}
	return problem != nil
}

func (d *driver) Plan(ctx context.Context, desired *cloud.Desired) (*cloud.SharedSteps, error) {
	zone, err := d.zone(ctx, d.file.Location)
	if err != nil {
		return nil, err
	}
	p := &draft{Desired: desired}
	d.checkNames(p)
	d.planKeys(p)
	network := d.planNetwork(p, zone)
	firewalls := d.planFirewalls(p)
	if desired.Bastion != nil {
		d.planRoute(p, slices.Concat(network, firewalls[desired.Bastion.Firewall]))
	}
	d.planGroups(p)
	d.planBalancer(p, network)
	if err := errors.Join(p.problems...); err != nil {
		return nil, err
	}
	return &p.steps, nil
}

func (d *driver) checkNames(p *draft) {
	if m := find(p.Machines, func(m *cloud.Machine) bool { return len(d.Name(m.Slot)) > longestName }); m != nil {
		p.refuse(fail.Refused.Errorf("the server name %s is over %d characters", d.Name(m.Slot), longestName).
			Then("shorten the name of the cluster or the pool"))
	}
	for _, key := range slices.Sorted(maps.Keys(d.file.Labels)) {
		if strings.HasPrefix(key, "hetzner.cloud/") {
			p.refuse(fail.Refused.Errorf("the label %s has a prefix that Hetzner keeps for itself", key).
				Then("choose another in provider.hetzner.labels"))
		}
	}
}

func toBeMade(m *cloud.Machine) bool { return m.Boot.ID != "" }

// leaving reports whether the machine has left the file.
func leaving(m *cloud.Machine) bool { return m.Firewall == "" }

func groupStep(name string) string { return "infra/placement-group/" + name }

func (d *driver) planGroups(p *draft) {
	planned := map[string]bool{}
	for _, m := range p.Machines {
		if m.Group == "" {
			continue
		}
		if s := d.seen.serverOf(m); s != nil && s.PlacementGroup == nil {
			p.warn("server %s is in no placement group, and Hetzner adds only a stopped server to one; `slipway replace %s` puts that right",
				s.Name, m.Node)
		}
		if !planned[m.Group] {
			planned[m.Group] = true
			d.planGroup(p, d.Name(m.Group))
		}
	}
}

func (d *driver) planGroup(p *draft, name string) {
	group, err := named(d, d.seen.groups, d.group, name)
	if p.refuse(err) {
		return
	}
	if group != nil {
		d.ids.Set(ref{groupKind, name}, group.ID)
		p.add(d.labelStep(groupStep(name), d.group(group))...)
		return
	}
	p.add(cloud.Create(groupStep(name), groupKind+" "+name, "spread", func(ctx context.Context) error {
		var result hcloud.PlacementGroupCreateResult
		_, err := create(ctx, d, groupKind, name, d.group, d.api.PlacementGroup.GetByName, func() (_ *hcloud.PlacementGroup, err error) {
			result, _, err = d.api.PlacementGroup.Create(ctx, hcloud.PlacementGroupCreateOpts{
				Name: name, Labels: d.labels(), Type: hcloud.PlacementGroupTypeSpread,
			})
			return result.PlacementGroup, err
		})
		if err != nil {
			return err
		}
		return d.await(ctx, "create placement group "+name, result.Action)
	}))
}
