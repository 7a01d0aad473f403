package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const (
	// rebootLimit allows for a server whose firmware is slow.
	rebootLimit = 20 * time.Minute
	rebootsDone = "cluster/rebooted"
)

// PlanReboot returns the steps that reboot the named nodes, or all, in turn. The boot that each is to end is saved
// first, so a run that is cut short is finished by the next, and no node is rebooted twice.
func (c *Cluster) PlanReboot(ctx context.Context, names []string, ifRequired bool) (*plan.Plan, error) {
	p, err := c.surveyForReboot(ctx)
	if err != nil {
		return nil, err
	}
	targets, err := p.named(names)
	if err != nil {
		return nil, err
	}
	boots := make([]node.Boot, len(targets))
	err = eachAt(targets, func(i int, m *member) (err error) {
		if err = m.absence(); err == nil {
			boots[i], err = node.ReadBoot(ctx, p.conn(m.Name))
		}
		return m.named(err)
	})
	if err != nil {
		return nil, fail.Refused.Errorf("%w", err).Then("if it is still booting, wait and run the command again; otherwise see slipway status")
	}
	due, done := p.before.rebootsDue(targets, boots, ifRequired)
	if len(due)+len(done) == 0 {
		return &plan.Plan{Cluster: c.Name()}, nil
	}
	if err := p.refuseUnfitForReboot(ctx, due); err != nil {
		return nil, err
	}
	return p.rebootPlan(due, done)
}

func (c *Cluster) surveyForReboot(ctx context.Context) (*planner, error) {
	if err := cmp.Or(c.refuseMidRestore(), c.mustExist()); err != nil {
		return nil, err
	}
	if c.config.Updates.RebootsPaused {
		return nil, fail.Refused.Errorf("updates.rebootsPaused is set, so nothing was rebooted").Then("take it out of the file, and apply")
	}
	layout, err := c.observe(ctx)
	if err != nil {
		return nil, err
	}
	p := &planner{before: c.ledger.read()}
	p.survey = c.survey(ctx, layout, c.newDraft(layout, p.before.Versions), runningLoginLimit)
	p.apiServers = p.controlPlanes()
	if err := p.refuseOldState(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.before.Nodes)) {
		if m := p.member(name); m == nil || p.before.Nodes[name].Leaving || !slices.Equal(p.before.Nodes[name].Roles, sortedRoles(m.Node.Node)) {
			return nil, fail.Refused.Errorf("the file and the cluster disagree about %s", name).Then("run slipway apply first")
		}
	}
	p.members = slices.DeleteFunc(p.members, func(m *member) bool { return p.before.Nodes[m.Name].Roles == nil })
	return p, nil
}

// named returns the members with these names, or all if there are none.
func (s *survey) named(names []string) ([]*member, error) {
	var known []string
	for _, m := range s.members {
		known = append(known, m.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fail.Invalid.Errorf("the cluster has no node %q", name).Then("name some of %s", strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return len(names) > 0 && !slices.Contains(names, m.Name) }), nil
}

// absence says why the machine could not be read.
func (m *member) absence() error {
	if m.trouble == nil && m.seen == nil {
		return errors.New("the machine is not running")
	}
	return m.trouble
}

// rebootsDue returns the boot to end on each target that is still to reboot, and the targets that an earlier run rebooted.
func (r *record) rebootsDue(targets []*member, boots []node.Boot, ifRequired bool) (due map[string]string, done []string) {
	due = map[string]string{}
	for i, m := range targets {
		switch saved := r.Nodes[m.Name].Rebooting; {
		case saved != "" && saved != boots[i].ID && (!ifRequired || !boots[i].Stale):
			done = append(done, m.Name)
		case !ifRequired || boots[i].Stale:
			due[m.Name] = boots[i].ID
		}
	}
	return due, done
}

// refuseUnfitForReboot lets an unhealthy control plane or etcd member be rebooted only by itself, since that may be its cure.
func (p *planner) refuseUnfitForReboot(ctx context.Context, due map[string]string) error {
	err := each(p.members, func(m *member) error {
		if m.onlyWorks() || len(due) == 1 && due[m.Name] != "" {
			return nil
		}
		if err := m.absence(); err != nil {
			return m.named(err)
		}
		if p.before.Nodes[m.Name].Rebooting != "" && due[m.Name] == "" {
			// It may still be starting, and the plan waits for it.
			return nil
		}
		return m.named(m.eachVital(func(s *node.Service) error { return p.installer(m.Name).Probe(ctx, s) }))
	})
	if err != nil {
		return fail.Refused.Errorf("etcd and the API servers must be healthy first: %w", err).Then("see slipway status")
	}
	// Without the API, the cordons of an earlier run are found by the next plan.
	live, _ := p.listNodes(ctx)
	for _, m := range p.members {
		m.cordoned = m.seen != nil && kube.Cordoned(live[m.Name])
	}
	return nil
}

// eachVital calls check on the member's etcd and API server.
func (m *member) eachVital(check func(*node.Service) error) error {
	for _, name := range []string{distro.Etcd, distro.APIServer} {
		if s := m.service(name); s != nil {
			if err := check(s); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (p *planner) rebootPlan(due map[string]string, done []string) (*plan.Plan, error) {
	result, work := &plan.Plan{Cluster: p.Name()}, map[string][]plan.Step{}
	for _, name := range done {
		// It may have been cut short before its uncordon, whatever the API could say.
		m := p.member(name)
		m.cordoned, m.returning = m.RunsPods(), true
	}
	if len(done) > 0 {
		result.Warnings = []string{"this finishes an earlier reboot, and leaves out what has rebooted since that began: " + strings.Join(done, ", ")}
	}
	for name, boot := range due {
		work[name] = []plan.Step{p.rebootStep(p.member(name), boot)}
	}
	names := slices.Sorted(maps.Keys(due))
	if len(names) > 0 {
		result.Add(p.markReboots(recordStep, "save which nodes are to reboot", names, due))
	}
	result.Add(p.turnSteps(work, []string{recordStep})...)
	result.AddStage("", p.markReboots(rebootsDone, "save that the reboots are over", append(names, done...), nil))
	return result, result.Seal()
}

func (c *Cluster) markReboots(id, summary string, names []string, boots map[string]string) plan.Step {
	return plan.Step{
		ID: id, Summary: summary, Changes: []plan.Change{{Action: plan.Update, Subject: "reboots under way", Detail: strings.Join(names, ", ")}},
		Next: "check that " + c.StateLocation() + " can be written",
		Run: func(ctx context.Context) error {
			return c.ledger.write(ctx, func(r *record) {
				for _, name := range names {
					r.edit(name, func(n *nodeRecord) { n.Rebooting = boots[name] })
				}
			})
		},
	}
}

func (p *planner) rebootStep(m *member, boot string) plan.Step {
	step := plan.Step{
		ID: nodeStep(m.Name, "reboot"), Node: m.Name, Summary: "reboot",
		Changes:    []plan.Change{{Action: plan.Restart, Subject: "machine " + m.Name}},
		Disruption: "whatever still runs on the machine stops until it is back",
		Next:       "see slipway status and the machine's console, then run the command again",
		Run: func(ctx context.Context) error {
			if err := p.awaitVitalPeers(ctx, m); err != nil {
				return err
			}
			if m.Has(config.Etcd) {
				p.yieldLead(ctx, m.Name)
			}
			return p.reboot(ctx, m.Name, boot)
		},
	}
	if m.Has(config.Etcd) && len(p.before.with(config.Etcd)) < 3 || slices.Equal(p.before.with(config.ControlPlane), []string{m.Name}) {
		step.Disruption += "; the API is away until then"
	}
	return step
}

// reboot takes no failure to connect as final: the machine may be the bastion, or behind one that is rebooting too.
func (c *Cluster) reboot(ctx context.Context, name, boot string) error {
	_, adopted := c.adopted[name]
	asked := false
	return wait.Until(ctx, name+" to boot again", rebootLimit, func(ctx context.Context) error {
		now, err := node.ReadBoot(ctx, c.conn(name))
		switch {
		case err != nil:
			// Its advice would be for a machine that is down unexpectedly.
			cause := headline(err)
			return errors.New(cause)
		case now.ID != boot:
			return c.conn(name).AwaitBoot(ctx)
		case asked:
		default:
			if !adopted {
				err = c.provided.seen.Reboot(ctx, name)
				if err == nil {
					break
				}
				if !errors.Is(err, errors.ErrUnsupported) {
					return wait.Permanent(err)
				}
			}
			err = node.Reboot(ctx, c.conn(name), boot)
			// Any other status is that of a command which the shutdown ended.
			if exit, ran := errors.AsType[*host.ExitError](err); ran && exit.Status == 1 && exit.Stderr != "" {
				return wait.Permanent(err)
			}
		}
		asked = err == nil
		return errors.Join(errors.New("it has not gone down yet"), err)
	})
}
