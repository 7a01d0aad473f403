package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// replacements are the nodes whose machines differ from the file in a way that only a replacement can change.
type replacements struct {
	*Cluster
	layout *infra.Layout
	// broken are dead or half removed, and go first. The stages take them out, as they do any such node.
	broken, sound []string
	// claims are those with data on the sound ones.
	claims localClaims
}

func (c *Cluster) replacements(layout *infra.Layout) (replacements, error) {
	r, o := c.ledger.read(), replacements{Cluster: c, layout: layout}
	for _, n := range layout.Nodes {
		machine := layout.Machines[n.Name]
		if machine.Outdated == "" {
			continue
		}
		for _, role := range []config.Role{config.Etcd, config.ControlPlane} {
			if slices.Equal(r.with(role), []string{n.Name}) {
				return o, fail.Refused.Errorf("%s would have to be replaced (%s), and it is the only %s node", n.Name, machine.Outdated, role).
					Then("undo the edit and add two more first, or use slipway backup, destroy and restore; a type that you change in the cloud's console needs no replacement")
			}
		}
		if machine.Status != infra.Running || r.Nodes[n.Name].Leaving {
			o.broken = append(o.broken, n.Name)
		} else {
			o.sound = append(o.sound, n.Name)
		}
	}
	return o, o.refuseNoControlPlane()
}

// refuseNoControlPlane stops a plan that would delete every control plane before it had made another.
func (o replacements) refuseNoControlPlane() error {
	isControlPlane := func(n config.Node) bool { return n.Has(config.ControlPlane) }
	if slices.ContainsFunc(o.withoutBroken().Nodes, isControlPlane) {
		return nil
	}
	var reasons []string
	for _, n := range o.layout.Nodes {
		if isControlPlane(n) {
			reasons = append(reasons, fmt.Sprintf("%s (%s)", n.Name, o.layout.Machines[n.Name].Outdated))
		}
	}
	return fail.Refused.Errorf("no control plane is in service, and each would have to be replaced: %s", strings.Join(reasons, ", ")).
		Then("make the file say what the machines are and apply, which brings them back; then edit it and apply again")
}

// check refuses replacements whose new machines could not be given their programs, and finds the claims that they lose.
func (o *replacements) check(ctx context.Context, versions artifact.Versions) error {
	names := slices.Concat(o.broken, o.sound)
	if len(names) == 0 {
		return nil
	}
	o.claims = o.findLocalClaims(ctx, o.sound)
	refs, err := o.artifactsForRemaking(o.layout, versions, names)
	if err != nil {
		return err
	}
	return o.refuseMissingArtifacts(ctx, refs)
}

// withoutBroken is the layout that the stages bring the cluster to.
func (o replacements) withoutBroken() *infra.Layout {
	layout := *o.layout
	layout.Nodes = slices.DeleteFunc(slices.Clone(layout.Nodes), func(n config.Node) bool { return slices.Contains(o.broken, n.Name) })
	return &layout
}

// appendTo ends the plan with the replacements, one at a time.
func (o replacements) appendTo(result *plan.Plan) error {
	var steps []plan.Step
	for _, name := range slices.Concat(o.broken, o.sound) {
		steps = append(steps, plan.Step{
			ID: nodeStep(name, "replace"), Node: name, Summary: "take the node out, and make it anew",
			Changes: append(o.claims.changes(name),
				plan.Change{Action: plan.Delete, Subject: "machine of " + name, Detail: o.layout.Machines[name].Outdated},
				plan.Change{Action: plan.Create, Subject: "machine of " + name, Detail: "with all that the node runs"},
			),
			Disruption: "its pods are evicted, and all data on the machine is lost",
			Next:       "see slipway status, then apply again",
			Run:        func(ctx context.Context) error { return o.replace(ctx, name) },
		})
	}
	result.AddStage("replace", inSequence(steps...)...)
	result.Removes = slices.Concat(result.Removes, o.sound, o.claims.names())
	result.Warnings = append(result.Warnings, o.claims.warnings...)
	return result.Seal()
}

// replace does what the command does. All else has been done by now, so the second plan concerns only this node.
func (o replacements) replace(ctx context.Context, name string) error {
	c := o.Cluster
	watch := func(event plan.Event) {
		if event.Kind == plan.Finished {
			c.options.Log.Debug("replacing", "node", name, "done", event.Step.ID)
		}
	}
	if slices.Contains(o.sound, name) {
		c.Refresh()
		replacement := c.Replace(name)
		replacement.approved = &o.claims
		removal, err := replacement.PlanRemoval(ctx)
		if err == nil {
			err = plan.Run(ctx, removal, watch)
		}
		if err != nil {
			return err
		}
	}
	c.Refresh()
	back, _, err := c.planInPlace(ctx, amendment{})
	if err != nil {
		return err
	}
	if len(back.Removes) > 0 {
		return fmt.Errorf("%s stopped during the replacement", strings.Join(back.Removes, " and "))
	}
	return plan.Run(ctx, back, watch)
}
