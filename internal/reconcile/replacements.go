package reconcile

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// A cloud's machine that is replaced gets addresses which are not known until the old one has gone.
// So its step shows bounds: the most that it may do to the rest of the cluster. The run plans the removal and the return
// when it gets there, and stops before either if that would go beyond the bounds.

// Replacement is one machine that apply makes anew.
type Replacement struct {
	Node string
	// Live is set if the node is still in the cluster. The stages have taken out one that is not.
	Live bool
	// Claims are those whose data the plan has named. No others may be lost.
	Claims model.Claims

	// newNodes is how many nodes the return may add. The first return brings back all that were dead.
	newNodes int
	// allowed holds the IDs of the steps that may change anything other than those nodes.
	allowed []string
	// bounds describe the allowed steps to the user.
	bounds []plan.Change
	// Some clouds name a node after its address, so one that an earlier step has made anew may have any name by now.
	// remadeServices are those that may change on such a node, and keptNodes are all the other nodes.
	remadeServices, keptNodes []string
}

// ReplacementSteps returns a step for each outdated machine. They follow the comparison's last stage.
func ReplacementSteps(c *Comparison, found model.Replacements, run func(context.Context, Replacement) error) ([]plan.Step, error) {
	var steps []plan.Step
	// predicted is the cluster before the step. pending are the nodes of earlier steps that it does not yet show as replaced.
	predicted, pending := c.Last(), found.Dead
	for i, name := range found.All() {
		r := Replacement{Node: name, Live: slices.Contains(found.Live, name), Claims: found.Claims}
		returning := found.Dead
		if r.Live {
			var err error
			predicted, err = afterReplacing(predicted, pending)
			if err != nil {
				return nil, err
			}
			returning = []string{name}
			pending = returning
		}
		if err := r.setBounds(predicted, returning, found.All()[:i]); err != nil {
			return nil, err
		}
		own := []plan.Change{
			{Action: plan.Delete, Subject: "machine of " + name, Detail: c.First().Inventory.Provided.Machines[name].Outdated},
			{Action: plan.Create, Subject: "machine of " + name, Detail: "with all that the node runs"},
		}
		steps = append(steps, plan.Step{
			ID: NodeStep(name, "replace"), Node: name, Summary: "take the node out, and make it anew",
			Effect:     plan.Effect{Verb: "Replaces"},
			Changes:    slices.Concat(found.Claims.Changes(name), own, r.bounds),
			Disruption: "its pods are evicted, and all data on the machine is lost",
			Next:       seeStatus,
			Run:        func(ctx context.Context) error { return run(ctx, r) },
		})
	}
	return steps, nil
}

// afterReplacing predicts the cluster once the nodes have left it and come back. They then follow the other machines'
// addresses as any node that joins late does, and those that were dead are no longer missing.
func afterReplacing(last *model.Transition, names []string) (*model.Transition, error) {
	if len(names) == 0 {
		return last, nil
	}
	whole := last.Inventory.Layout(last.Spec)
	left, err := last.Next(model.Stage{Layout: lifecycle.Without(whole, names), Versions: last.Stage.Versions})
	if err != nil {
		return nil, err
	}
	return left.Next(model.Stage{Layout: whole, Versions: last.Stage.Versions})
}

// setBounds compares the cluster as last leaves it with one in which all about the returning machines has changed.
// remade are the nodes that earlier steps replace.
func (r *Replacement) setBounds(last *model.Transition, returning, remade []string) error {
	provided := last.Inventory.Provided
	stage := model.Stage{Layout: withStandIns(last.Stage.Layout, provided, returning), Versions: last.Stage.Versions}
	after, err := last.Next(stage)
	if err != nil {
		return err
	}

	work := after.Work
	if !r.Live {
		// Others have turned away from a dead node, and may turn back to it by its name or its place in the file.
		back, err := afterReplacing(last, returning)
		if err != nil {
			return err
		}
		work = slices.Concat(work, back.Work)
	}

	r.newNodes = len(returning)
	r.allowed = []string{renewedStep, rebootsPausedStep}
	allow := func(id string, action plan.Action, subject, detail string) {
		if slices.Contains(r.allowed, id) {
			return
		}
		r.allowed = append(r.allowed, id)
		r.bounds = append(r.bounds, plan.Change{Action: action, Subject: subject, Detail: detail})
	}
	const forAddress = "if the new machine's addresses need it"
	for _, w := range work {
		isRemade := slices.Contains(remade, w.Name)
		if !isRemade {
			r.keptNodes = append(r.keptNodes, w.Name)
		}
		for _, d := range w.Deltas {
			if len(d.Changes) == 0 {
				continue
			}
			name := d.Service.Name
			allow(NodeStep(w.Name, name), boundAction(d.Service), name+" on "+w.Name, forAddress)
			if isRemade {
				r.remadeServices = append(r.remadeServices, name)
			}
		}
	}
	for _, m := range after.Manifests {
		if !m.Watched && len(m.ChangesSince(last.Manifests)) > 0 {
			allow(manifestStep(m.Name), plan.Update, m.Title, forAddress)
		}
	}
	if slices.ContainsFunc(returning, func(name string) bool { return provided.Machines[name].BehindBastion }) {
		allow(infra.MachineStep(infra.Bastion), plan.Delete, "bastion", "if no machine is behind it any more")
	}
	shared := plan.Change{Action: plan.Update, Subject: "load balancer and firewalls", Detail: "as the new machine and the file need"}
	r.bounds = append(r.bounds, shared)
	return nil
}

func boundAction(s *node.Service) plan.Action {
	if s.Runs() {
		return plan.Restart
	}
	return plan.Update
}

// withStandIns returns the layout with another name and other addresses for each of the returning nodes.
func withStandIns(layout, provided *infra.Layout, returning []string) *infra.Layout {
	changed := lifecycle.Without(layout, returning)
	// No machine has an address of this range, which is kept for documentation.
	address := netip.MustParseAddr("192.0.2.0")
	for _, n := range provided.Nodes {
		if !slices.Contains(returning, n.Name) {
			continue
		}
		address = address.Next()
		machine := lifecycle.Remade(provided.Machines[n.Name])
		machine.Address = address.String()
		machine.PrivateAddress = address.String()
		machine.PublicAddress = plan.Unknown
		n.Name += ".new"
		changed.Nodes = append(changed.Nodes, n)
		changed.Machines[n.Name] = machine
	}
	return changed
}

// Check fails if the plan of the removal or of the return goes beyond the bounds. before is the state that it starts from.
func (r Replacement) Check(p *plan.Plan, before *record.State) error {
	var beyond, added []string
	for _, step := range p.Steps {
		switch {
		case slices.Contains(r.allowed, step.ID):
		case step.Node == "" && step.Phase != plan.Changing && !deletes(step):
			// These save the state, check health, or fit the load balancer and the firewalls to the new machine.
		case step.Node == r.Node && before.HasNode(r.Node) && r.Live:
		case step.Node != "" && step.Node != infra.Bastion && !before.HasNode(step.Node):
			added = append(added, step.Node)
		case r.allowsOnRemadeNode(step):
		default:
			beyond = append(beyond, step.ID)
		}
	}
	slices.Sort(added)
	if added = slices.Compact(added); len(added) > r.newNodes {
		beyond = append(beyond, "adding "+strings.Join(added, " and "))
	}
	if len(beyond) == 0 {
		return nil
	}
	const text = "the cluster has changed since the plan, and now needs steps that it did not show: %s"
	return fail.Failed.Errorf(text, strings.Join(beyond, ", ")).
		Then("run slipway apply again, which shows them")
}

func (r Replacement) allowsOnRemadeNode(step plan.Step) bool {
	changes := func(service string) bool { return step.ID == NodeStep(step.Node, service) }
	return !slices.Contains(r.keptNodes, step.Node) && slices.ContainsFunc(r.remadeServices, changes)
}

func deletes(step plan.Step) bool { return hasAction(step.Changes, plan.Delete) }
