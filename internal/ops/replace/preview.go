package replace

import (
	"context"
	"errors"
	"slices"
	"strings"

	"slipway/internal/apply"
	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/record"
)

// needs is what the returns of a replacement will need.
type needs struct {
	// removes are the other nodes and claims that the file has them delete.
	removes   []string
	artifacts []artifact.Ref
}

// previewReturns plans each round's return as if its removal had run, and throws the plans away.
// So whatever would refuse a return refuses the first removal.
// It stops at a round that needs an etcd member back first. That round's own removal previews the rest.
func (r *Replacement) previewReturns(ctx context.Context, listed *model.Inventory, first model.Removals) (all needs, _ error) {
	anew := first.Names()
	var back []string
	regainsMember := !removesLiveNode(0, first) && r.namesMemberBesides(listed.Provided, r.waiting)
	for i := 0; i <= len(r.waiting); i++ {
		if i > 0 {
			anew = append(anew, r.waiting[i-1])
		}
		imagined := withoutNodes(listed, anew)
		if listed.State.HoldsData() && !imagined.HoldsData() {
			if i > 0 && regainsMember {
				break
			}
			return all, r.explain(fail.Refused.Errorf("the file changes the roles of every etcd member").
				Then("change and replace some of them first, and the others afterwards"))
		}
		one, err := r.previewReturn(ctx, listed, imagined, anew, slices.Concat(back, r.waiting[i:]))
		if err != nil {
			return all, r.explain(err)
		}
		all.removes = append(all.removes, one.removes...)
		all.artifacts = append(all.artifacts, one.artifacts...)

		if last := len(anew) - 1; removesLiveNode(i, first) && comesBackAsItIs(listed, anew[last]) {
			back = append(back, anew[last])
			anew = anew[:last]
		}
	}
	return all, nil
}

// comesBackAsItIs reports whether a working node is, after its round, much as it is now: it keeps its roles.
// Later rounds are then planned with it in place, so that etcd always has a member.
// A worker that moves to another host stays forgotten, which frees the old host.
func comesBackAsItIs(listed *model.Inventory, name string) bool {
	layout, recorded := listed.Provided, listed.State.Nodes[name]
	i := slices.IndexFunc(layout.Nodes, func(n config.Node) bool { return n.Name == name })
	movesHost := layout.UserOwned && layout.Machines[name].Trouble != nil
	return slices.Equal(recorded.Roles, record.RolesOf(layout.Nodes[i])) && (!movesHost || recorded.HoldsData)
}

// explain says that a preview's error has stopped the removal.
func (r *Replacement) explain(err error) error {
	next := "fix that, then run the command again"
	if known, ok := errors.AsType[*fail.Error](err); ok && known.Next != "" {
		next = known.Next
	}
	cause := strings.TrimSuffix(err.Error(), fail.NextPrefix+next)
	if strings.Contains(err.Error(), "slipway replace") {
		next += "; a node that must be replaced too goes in the same command: " + r.Command() + " NODE"
	}
	kind := fail.KindOf(err)
	if kind == fail.Failed {
		kind = fail.Refused
	}
	return kind.Errorf("%s could not be made anew, so nothing was removed: %s", strings.Join(r.names, ", "), cause).Then("%s", next)
}

// previewReturn plans from the imagined state, which lacks the nodes to be made anew. That state is never saved.
func (r *Replacement) previewReturn(
	ctx context.Context, listed *model.Inventory, imagined *record.State, anew, kept []string,
) (needs, error) {
	result, err := apply.Plan(ctx, r.env, apply.Request{Query: observe.Query{
		State: imagined, Waiting: kept, ReviewWorkers: true,
		Adjust: func(layout *infra.Layout) error { return asIfRemoved(layout, listed, anew) },
	}})
	if err != nil {
		return needs{}, err
	}
	if result.Comparison == nil {
		return needs{}, fail.Refused.Errorf("the way to the nodes needs repair").Then("run slipway apply first")
	}

	outdated, t := result.Survey.Replacements, result.Comparison.First()
	found := needs{removes: slices.Concat(result.Plan.Removes, outdated.Live, outdated.Claims.Names())}
	for _, w := range t.Work {
		if !slices.Contains(anew, w.Name) {
			continue
		}
		found.artifacts = append(found.artifacts, model.ArtifactsFor(w.Services)...)
		if err := r.preflightNewRoles(ctx, t, w, listed.State.Nodes[w.Name].Roles); err != nil {
			return needs{}, err
		}
	}
	return found, r.env.Supply.Check(ctx, found.artifacts)
}

// withoutNodes returns the state as the nodes' removal would leave it.
func withoutNodes(listed *model.Inventory, names []string) *record.State {
	st := listed.State.Clone()
	for _, name := range names {
		st.Forget(name)
		st.KeepPin(name, listed.Provided.Machines[name].Successor.Pin)
	}
	return st
}

// asIfRemoved edits the layout as if the nodes' machines had been deleted. The user's own hosts stay, and are only checked.
func asIfRemoved(layout *infra.Layout, listed *model.Inventory, anew []string) error {
	if !slices.ContainsFunc(layout.Nodes, func(n config.Node) bool { return n.Has(config.ControlPlane) }) {
		return fail.Refused.Errorf("the cluster would have no control plane").Then("let one that is named keep that role")
	}
	var problems []error
	for _, name := range anew {
		machine := layout.Machines[name]
		switch {
		case layout.UserOwned:
			problems = append(problems, checkHostIsFree(listed.State, name, machine, anew))
		case layout.Has(name):
			present := listed.Provided.Machines[name]
			machine.Successor = present.Successor
			// The expected facts hold the address, and a machine that is made anew may get another.
			if present.PrivateAddress == machine.PrivateAddress {
				machine.Expected = present.Expected
			}
			layout.Machines[name] = lifecycle.Remade(machine)
		}
	}
	return errors.Join(problems...)
}

// checkHostIsFree refuses a node's new host if that will still be another node when it is needed.
func checkHostIsFree(st *record.State, name string, machine infra.Machine, gone []string) error {
	for other, identity := range st.Infra.Machines {
		if !slices.Contains(gone, other) && machine.Trouble == nil && identity.PrivateAddress == machine.PrivateAddress {
			return fail.Refused.Errorf("the host for %s (%s) is still the node %s", name, machine.PrivateAddress, other).
				Then("give %s another host, or move %s off that one first", name, other)
		}
	}
	return nil
}
