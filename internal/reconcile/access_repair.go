package reconcile

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// AccessRepair returns the plan that only restores SSH access to the blocked nodes.
// A whole plan needs every node read, so it cannot be made while a firewall or the bastion keeps slipway out.
// check follows the repair, and fails if there is more to do.
func AccessRepair(spec *model.Spec, survey *model.Survey, check func(context.Context) error) (*plan.Plan, error) {
	const warning = "slipway cannot log in to %s, so this plan only repairs the way there; any other change takes another apply"
	p := &plan.Plan{
		Cluster: spec.Config.Name, Partial: true, Price: survey.Machines.Price,
		Warnings: append([]string{fmt.Sprintf(warning, strings.Join(survey.Blocked, ", "))}, survey.Machines.Warnings...),
	}
	p.Add(plan.InPhase(plan.Provisioning, survey.Machines.AccessRepair.Steps...)...)
	p.AddStage("", plan.Step{
		ID: "cluster/reopened", Summary: "read the nodes, and see whether more is to be done", Phase: plan.Verifying,
		Changes: []plan.Change{{Action: plan.Verify, Subject: "SSH to every node"}, {Action: plan.Verify, Subject: node.CopyPath}},
		Next:    again("check that allow.ssh covers this computer"),
		Run:     check,
	})
	return p, p.Seal()
}
