package replace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/quorum"
	"slipway/internal/record"
)

// checkFile refuses a file that no return could apply.
func (r *Replacement) checkFile() error {
	env, st := r.env, r.env.Store.Read()
	if err := env.RequireOperable(); err != nil {
		return err
	}
	return cmp.Or(
		env.RequireValid(),
		lifecycle.CheckFixedSettings(env.Spec, st),
		lifecycle.CheckVersions(env.Spec, st, lifecycle.WantedVersions(env.Config, st)),
	)
}

// checkListed refuses a node that the file would not make anew.
func checkListed(listed *model.Inventory, name string) error {
	unlisted := fail.Invalid.Errorf("the file has no node %q", name)
	switch recorded := listed.State.HasNode(name); {
	case listed.Provided.Has(name):
		return nil
	case listed.IsSelfJoined(name):
		return unlisted.Then("it joined by itself: drain it, delete its machine and its Node, and boot another with slipway userdata")
	case recorded && listed.Provided.UserOwned:
		return unlisted.Then("give the host that takes its place name: %s, or remove it with slipway apply --allow-remove %[1]s", name)
	case recorded:
		return unlisted.Then("put it back in the file, or remove it with slipway apply --allow-remove %s", name)
	}
	var names []string
	for _, n := range listed.Provided.Nodes {
		names = append(names, n.Name)
	}
	return unlisted.Then("name one of %s", strings.Join(names, ", "))
}

// checkOtherNodes reports the nodes that need a replacement but are not named, since each would stop the return.
func (r *Replacement) checkOtherNodes(listed *model.Inventory) error {
	var others []string
	var problems []error
	for _, n := range listed.Provided.Nodes {
		recorded, known := listed.State.Nodes[n.Name]
		if !known || slices.Contains(r.names, n.Name) || listed.IsSkipped(n.Name) {
			continue
		}
		if problem := whyNeedsReplacing(n, recorded, listed.Provided.Machines[n.Name]); problem != nil {
			others = append(others, n.Name)
			problems = append(problems, problem)
		}
	}
	if len(problems) == 0 {
		return nil
	}
	const text = "%s could not be made anew, so nothing was removed: %w"
	next := fmt.Sprintf("put %s back as before, or replace them all with %s",
		strings.Join(others, ", "), command(slices.Concat(r.names, others)...))
	answers := func(name string) bool { return listed.Provided.Machines[name].Trouble == nil }
	if !slices.ContainsFunc(others, answers) {
		next += lifecycle.OfferSkip(listed, others)
	}
	return fail.Refused.Errorf(text, strings.Join(r.names, ", "), errors.Join(problems...)).Then("%s", next)
}

func whyNeedsReplacing(n config.Node, recorded record.Node, machine infra.Machine) error {
	switch {
	case !slices.Equal(recorded.Roles, record.RolesOf(n)):
		return fmt.Errorf("the file also changes the roles of %s, from %v to %v", n.Name, recorded.Roles, record.RolesOf(n))
	case machine.Outdated != "":
		// The last return replaces it.
		return nil
	case recorded.HalfRemoved:
		return fmt.Errorf("%s is half removed", n.Name)
	case machine.Trouble != nil:
		return fmt.Errorf("%s cannot be used: %s", n.Name, fail.Headline(machine.Trouble))
	}
	return nil
}

// checkMoves refuses while the control planes and etcd members that a removal counts on are not at their recorded addresses.
func (r *Replacement) checkMoves(listed *model.Inventory) error {
	servers := lifecycle.MovedServers(listed)
	if !listed.MovesBreakQuorum() {
		servers = slices.DeleteFunc(servers, func(name string) bool { return slices.Contains(r.names, name) })
	}
	return lifecycle.RequireMoved(listed, servers)
}

// checkNotSoleEtcd refuses to remove etcd's only member.
func checkNotSoleEtcd(st *record.State, leaving []string) error {
	members := st.With(config.Etcd)
	if len(members) == 1 && slices.Contains(leaving, members[0]) {
		return fail.Refused.Errorf("%s is etcd's only member, and holds the only copy of the cluster", members[0]).
			Then("add two members first; if it is lost, run slipway restore BACKUP --allow-remove %s", members[0])
	}
	return nil
}

// checkEtcdStays is checkNotSoleEtcd for all rounds, unless the first adds another member that the command names.
func (r *Replacement) checkEtcdStays(listed *model.Inventory, due []string) error {
	if !r.begun && r.namesMemberBesides(listed.Provided, due) {
		return nil
	}
	return checkNotSoleEtcd(listed.State, due)
}

// namesMemberBesides reports whether the command names a node, apart from those, that the file makes an etcd member.
func (r *Replacement) namesMemberBesides(listed *infra.Layout, those []string) bool {
	return slices.ContainsFunc(listed.Nodes, func(n config.Node) bool {
		return n.Has(config.Etcd) && slices.Contains(r.names, n.Name) && !slices.Contains(those, n.Name)
	})
}

func checkCanMake(ctx context.Context, listed observe.Look, names []string) error {
	for _, name := range names {
		if err := listed.Provider.CanMake(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func isDeadEtcdOnly(n *model.Removal) bool {
	return n.Unreachable != nil && !n.Has(config.ControlPlane) && !n.Has(config.Worker)
}

// checkRound refuses unless the rest of the cluster can do without the round's nodes, since nothing is repaired first.
// It returns the control planes through whose API those nodes leave.
func (r *Replacement) checkRound(ctx context.Context, recorded *model.Inventory, round model.Removals) (staying []string, _ error) {
	staying = slices.DeleteFunc(recorded.RunningControlPlanes(), func(name string) bool { return slices.Contains(round.Names(), name) })
	_, apiErr := r.env.Remote.ReadyAPI(ctx, staying)
	// Dead nodes that held only etcd can leave without an API server, since that may need their return to start.
	if apiErr != nil && len(round.Where(isDeadEtcdOnly).Nodes) == len(round.Nodes) {
		staying = nil
	}
	removesControlPlane := slices.ContainsFunc(round.Nodes, func(n *model.Removal) bool { return n.Has(config.ControlPlane) })
	for _, removal := range round.Nodes {
		if err := r.checkEtcd(ctx, removal, round); err != nil {
			return nil, err
		}
		// If the last control planes are dead, there is no API to lose.
		apiIsGone := len(staying) == 0 && (removesControlPlane && removal.Unreachable != nil || isDeadEtcdOnly(removal))
		if apiErr != nil && !apiIsGone {
			return nil, fail.Refused.Errorf("without %s, %w", removal.Name, apiErr).Then("add or repair another control plane first")
		}
	}
	return staying, nil
}

func (r *Replacement) checkEtcd(ctx context.Context, removal *model.Removal, round model.Removals) error {
	if !removal.Has(config.Etcd) {
		return nil
	}
	others, err := quorum.Check(ctx, r.env.Remote, r.env.Store.Read(), round.Names()...)
	if err != nil {
		return fail.Refused.Errorf("without %s: %w", removal.Name, err).Then("bring the other etcd members back, or use slipway restore")
	}
	if member, listed := others.MemberOf(removal.Name); listed && !others.CanRemove(member, removal.Works) {
		const text = "too few other etcd members are healthy to remove %s: %w"
		return fail.Refused.Errorf(text, removal.Name, errors.Join(others.Unhealthy...)).
			Then("repair or replace those members first")
	}
	return nil
}
