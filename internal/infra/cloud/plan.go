package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Plan implements infra.Provider.
func (p *Provider) Plan(ctx context.Context) ([]plan.Step, error) {
	e := p.seen
	design := e.design()
	if err := e.refuseNamesakes(); err != nil {
		return nil, err
	}
	e.refuseTakenNames()
	shared, warnings, err := p.driver.Plan(ctx, design)
	if err != nil && fail.KindOf(err) != fail.Refused {
		return nil, err
	}
	if err := refusal(slices.Concat(e.problems, e.displaced, []error{err})...); err != nil {
		return nil, err
	}
	shared = e.recordingBalancer(shared)
	for i := range shared {
		shared[i].After = append(slices.Clone(shared[i].After), addressesStep)
	}
	steps := slices.Concat(e.addressSteps(), shared)
	p.way = e.wayIn(shared)
	for _, m := range e.machines {
		after := append(prerequisites(shared, m.Private), addressesStep)
		if m.Private {
			after = append(after, infra.MachineStep(bastionSlot))
		}
		steps = slices.Concat(steps, e.machineSteps(m, after), e.keySteps(m))
	}
	p.statement = infra.Statement{Warnings: slices.Concat(e.warnings(design), warnings)}
	p.price(ctx, false)
	return steps, nil
}

// CanMake implements infra.Booter.
func (p *Provider) CanMake(ctx context.Context, machine string) error {
	_, err := p.driver.Resolve(ctx, p.seen.machine(machine).wanted)
	if err != nil && fail.KindOf(err) != fail.Refused {
		return err
	}
	return refusal(append(slices.Clone(p.seen.problems), err)...)
}

// refusal reports every problem at once, and each only once, since a pool's machines share theirs.
func refusal(problems ...error) error {
	var lines []string
	for _, problem := range problems {
		if problem == nil {
			continue
		}
		if line := strings.ReplaceAll(problem.Error(), fail.NextPrefix, "\n  fix: "); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if lines == nil {
		return nil
	}
	return fail.Refused.Errorf("preflight failed, and nothing was changed:\n%s", strings.Join(lines, "\n")).Then("fix each of these, then run the command again")
}

func (e *estate) design() *Design {
	design := &Design{UserKeys: e.userKeys}
	if e.balanced() {
		design.Balancer = e.front()
	}
	for _, m := range e.machines {
		design.Machines = append(design.Machines, &m.Machine)
		if m.ControlPlane && design.Balancer != nil {
			design.Balancer.Targets = append(design.Balancer.Targets, &m.Machine)
		}
		if m.pool == nil {
			continue
		}
		if m.Slot == bastionSlot {
			design.Bastion = &m.Machine
		}
		if !slices.ContainsFunc(design.Firewalls, func(f Firewall) bool { return f.Name == m.Firewall }) {
			design.Firewalls = append(design.Firewalls, e.firewallFor(m.pool.Roles))
		}
	}
	return design
}

// refuseNamesakes keeps a lost state from leading to a second cluster, with a new CA, beside the first.
func (e *estate) refuseNamesakes() error {
	i := slices.IndexFunc(e.sighting.Servers, e.namesake)
	if i < 0 {
		return nil
	}
	return fail.Refused.Errorf("server %s belongs to another cluster called %s, or to one whose state is lost", e.sighting.Servers[i].Name, e.Config.Name).
		Then("if it is this cluster, check -f and --workspace, then put its state back or run slipway recover; otherwise choose another name")
}

func (e *estate) refuseTakenNames() {
	for _, m := range e.machines {
		name := e.account.Name(m.Slot)
		if m.pool != nil && m.Server == nil && slices.ContainsFunc(e.sighting.Servers, func(s Server) bool { return s.Name == name }) {
			e.refuse("there is already a server called %s, which is not this cluster's; rename it, the pool or the cluster", name)
		}
	}
}

// prerequisites names the driver's steps that wait for no load balancer and no machine, or only for the bastion.
func prerequisites(shared []plan.Step, private bool) (ids []string) {
	var late func(id string) bool
	late = func(id string) bool {
		if strings.HasPrefix(id, infra.MachineStep("")) {
			return !private || id != infra.MachineStep(bastionSlot)
		}
		i := slices.IndexFunc(shared, func(s plan.Step) bool { return s.ID == id })
		return id == infra.BalancerStep || i >= 0 && slices.ContainsFunc(shared[i].After, late)
	}
	for _, step := range shared {
		if !late(step.ID) {
			ids = append(ids, step.ID)
		}
	}
	return ids
}

// recordingBalancer has the load balancer's step end by saving its address.
func (e *estate) recordingBalancer(shared []plan.Step) []plan.Step {
	record := func(ctx context.Context) error {
		address, err := e.driver.Balancer(ctx)
		if err != nil {
			return err
		}
		return e.Ledger.Write(ctx, func(r *infra.Record) { r.Balancer.Outside = e.apiAt(address) })
	}
	i := slices.IndexFunc(shared, func(s plan.Step) bool { return s.ID == infra.BalancerStep })
	switch {
	case e.sighting.Balancer == e.record.Balancer.Host() && (e.sighting.Balancer != "" || i < 0):
		return shared
	case i < 0:
		return append(shared, Repair(infra.BalancerStep, "the record of the load balancer", []plan.Change{{Action: plan.Update, Subject: "API endpoint", Detail: e.sighting.Balancer}}, record)...)
	}
	run := shared[i].Run
	shared[i].Run = func(ctx context.Context) error {
		if err := run(ctx); err != nil {
			return err
		}
		return record(ctx)
	}
	return shared
}

func (e *estate) warnings(design *Design) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	keys := "provider." + e.Config.Provider.Name()
	if tcp(sshPort, e.file.Allow.SSH).Open() {
		warn("SSH is open to the whole internet; narrow it with %s.allow.ssh", keys)
	}
	exposed := design.Balancer != nil || slices.ContainsFunc(e.machines, func(m *machine) bool { return m.ControlPlane && !m.Private })
	if exposed && tcp(0, e.file.Allow.API).Open() {
		warn("the Kubernetes API is open to the whole internet; narrow it with %s.allow.api", keys)
	}
	if len(design.UserKeys) == 0 {
		warn("without a key of your own in %s.sshKeys, slipway recover cannot reach the machines if the state is lost", keys)
	}
	if design.Balancer != nil && e.sighting.Balancer == "" && e.record.Balancer.Outside != "" {
		warn("the load balancer was deleted outside slipway, and the new one will have another address; run slipway kubeconfig afterwards")
	}
	for _, m := range e.machines {
		if m.vanished() && m.pool != nil {
			warn("the server of %s (ID %s) was deleted outside slipway", m.Node, m.identity.ID)
		}
	}
	for _, s := range e.strays {
		warn("server %s (ID %s) has the cluster's UID but is none of its machines; destroy would delete it", s.Name, s.ID)
	}
	return warnings
}
