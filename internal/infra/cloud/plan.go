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

// Plan implements infra.Observation. Its steps save the addresses, make what the machines share, and then make the machines.
func (o *observed) Plan(ctx context.Context, inputs infra.Inputs) (*infra.Changes, error) {
	if err := o.refuseSameNameCluster(); err != nil {
		return nil, err
	}
	machines := slices.DeleteFunc(slices.Clone(o.machines), func(m *machine) bool { return slices.Contains(inputs.Skip, m.Node) })
	machineSteps := map[*machine][]plan.Step{}
	for _, m := range machines {
		machineSteps[m] = o.machineSteps(m, inputs.Join)
	}
	desired := o.desired(machineSteps)
	shared, err := o.snapshot.Plan(ctx, desired)
	if err != nil && fail.KindOf(err) != fail.Refused {
		return nil, err
	}
	if err := refusal(slices.Concat(o.problems, o.takenNames(), o.addressConflicts, []error{err})...); err != nil {
		return nil, err
	}

	addresses := o.addressSteps()
	balancer := o.balancerSteps(shared.Balancer)
	steps := slices.Concat(
		addresses,
		waitingFor(slices.Concat(shared.Prerequisites, balancer, shared.Egress), addresses),
		waitingFor(shared.Targets, balancer, addresses),
	)
	bastion := machineSteps[o.machine(bastionSlot)]
	for _, m := range machines {
		own := machineSteps[m]
		switch {
		case !m.inFile():
			// This is at most the removal of a bastion, which needs nothing first.
			steps = append(steps, own...)
		case m.Private:
			steps = append(steps, waitingFor(own, shared.Prerequisites, shared.Egress, addresses, bastion)...)
		default:
			steps = append(steps, waitingFor(own, shared.Prerequisites, addresses)...)
		}
		steps = append(steps, waitingFor(o.keySteps(m), own, bastion)...)
	}

	price, priceWarnings := o.price(ctx, false)
	return &infra.Changes{
		Steps:        steps,
		AccessRepair: o.accessRepair(shared),
		Price:        price,
		Warnings:     slices.Concat(o.warnings(), shared.Warnings, priceWarnings),
	}, nil
}

// desired describes what should exist to the driver, which gets its own copy of each machine.
func (o *observed) desired(machineSteps map[*machine][]plan.Step) *Desired {
	desired := &Desired{UserKeys: o.userKeys}
	if o.needsBalancer() {
		desired.Balancer = o.apiPorts()
	}
	for _, m := range o.machines {
		described := new(m.Machine)
		described.ReadyAfter = plan.IDs(machineSteps[m])
		desired.Machines = append(desired.Machines, described)
		if m.ControlPlane && desired.Balancer != nil {
			desired.Balancer.Targets = append(desired.Balancer.Targets, described)
		}
		if !m.inFile() {
			continue
		}
		if m.isBastion() {
			desired.Bastion = described
		}
		if !slices.ContainsFunc(desired.Firewalls, func(f Firewall) bool { return f.Name == m.Firewall }) {
			desired.Firewalls = append(desired.Firewalls, o.firewallFor(m.pool.Roles))
		}
	}
	return desired
}

// balancerSteps returns the driver's step for the load balancer, extended to save the address if the record lacks it.
// Where the driver has no step and only the record is wrong, it returns one that just saves the address.
func (o *observed) balancerSteps(fromDriver []plan.Step) []plan.Step {
	saveAddress := func(ctx context.Context) error {
		address, err := o.snapshot.BalancerAddress(ctx)
		if err != nil {
			return err
		}
		return o.Store.Write(ctx, func(r *infra.Record) { r.Balancer.Outside = o.apiAt(address) })
	}
	address := o.inventory.Balancer
	recorded := address == o.record.Balancer.Host()
	if len(fromDriver) == 0 {
		if recorded {
			return nil
		}
		changes := []plan.Change{{Action: plan.Update, Subject: "API endpoint", Detail: address}}
		return Repair(infra.BalancerStep, "the record of the load balancer", changes, saveAddress)
	}
	step := fromDriver[0]
	if !recorded || address == "" {
		step.Run = inOrder(step.Run, saveAddress)
	}
	return []plan.Step{step}
}

// refusal reports every problem at once, and each only once, since a pool's machines share theirs. It ignores nil ones.
func refusal(problems ...error) error {
	var lines []string
	for _, problem := range problems {
		if problem == nil {
			continue
		}
		line := strings.ReplaceAll(problem.Error(), fail.NextPrefix, "\n  fix: ")
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if lines == nil {
		return nil
	}
	return fail.Refused.Errorf("preflight failed, and nothing was changed:\n%s", strings.Join(lines, "\n")).
		Then("fix each of these, then run the command again")
}

// refuseSameNameCluster refuses if the account has servers of a cluster with this name and another UID.
// Otherwise a lost state would lead to a second cluster, with a new CA, beside the first.
func (o *observed) refuseSameNameCluster() error {
	s := First(o.inventory.Servers, o.ofSameNameCluster)
	if s == nil {
		return nil
	}
	return fail.Refused.Errorf("server %s belongs to another cluster called %s, or to one whose state is lost",
		s.Name, o.Config.Name).
		Then("if it is this cluster, check -f and --workspace, then put its state back or run slipway recover; " +
			"otherwise choose another name")
}

// takenNames returns a problem for each new machine whose name another server has.
func (o *observed) takenNames() (problems []error) {
	for _, m := range o.machines {
		name := o.account.Name(m.Slot)
		taken := slices.ContainsFunc(o.inventory.Servers, func(s Server) bool { return s.Name == name })
		if m.inFile() && m.Server == nil && taken {
			problems = append(problems, fmt.Errorf("there is already a server called %s, which is not this cluster's; "+
				"rename it, the pool or the cluster", name))
		}
	}
	return problems
}

func (o *observed) warnings() (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	keys := "provider." + o.Config.Provider.Name()
	if tcp(sshPort, o.file.Allow.SSH).Open() {
		warn("SSH is open to the whole internet; narrow it with %s.allow.ssh", keys)
	}
	publicControlPlane := slices.ContainsFunc(o.machines, func(m *machine) bool { return m.ControlPlane && !m.Private })
	if (o.needsBalancer() || publicControlPlane) && o.apiPorts().Open() {
		warn("the Kubernetes API is open to the whole internet; narrow it with %s.allow.api", keys)
	}
	if len(o.userKeys) == 0 {
		warn("without a key of your own in %s.sshKeys, slipway recover cannot reach the machines if the state is lost", keys)
	}
	if o.inventory.Balancer == "" && o.record.Balancer.Outside != "" {
		warn("the load balancer was deleted outside slipway, and the new one will have another address; " +
			"run slipway kubeconfig afterwards")
	}
	for _, m := range o.machines {
		if m.vanished() && m.inFile() {
			warn("the server of %s (ID %s) was deleted outside slipway", m.Node, m.identity.ID)
		}
	}
	for _, s := range o.orphans {
		warn("server %s (ID %s) has the cluster's UID but is none of its machines; destroy would delete it", s.Name, s.ID)
	}
	return warnings
}
