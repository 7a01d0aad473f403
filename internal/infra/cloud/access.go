package cloud

import (
	"slices"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// accessRepair returns the steps that restore SSH access to the machines that already run. It makes no node and no load balancer.
func (o *observed) accessRepair(shared *SharedSteps) infra.AccessRepair {
	// A bastion with no recorded address is new, so no running machine is reached through it.
	var bastion, egress []plan.Step
	if m := o.machine(bastionSlot); m != nil && m.inFile() && m.identity.PrivateAddress != "" {
		bastion = waitingFor(o.machineSteps(m, nil), shared.Prerequisites)
		egress = shared.Egress
	}
	network := slices.Concat(shared.Prerequisites, egress)
	networkDrifted := slices.ContainsFunc(network, altersWhatExists)

	repair := infra.AccessRepair{Steps: slices.Concat(network, bastion)}
	for _, m := range o.machines {
		if m.status != infra.Running || m.isBastion() {
			continue
		}
		own := waitingFor(o.machineSteps(m, nil), shared.Prerequisites)
		if m.Private {
			own = waitingFor(own, egress)
		}
		repair.Steps = append(repair.Steps, own...)
		if networkDrifted || len(own) > 0 || m.Private && len(bastion) > 0 {
			repair.Behind = append(repair.Behind, m.Node)
		}
	}
	return repair
}

// altersWhatExists reports whether the step does more than create something.
func altersWhatExists(step plan.Step) bool {
	return slices.ContainsFunc(step.Changes, func(change plan.Change) bool { return change.Action != plan.Create })
}
