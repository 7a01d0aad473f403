package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kube"
)

// refuseUnlisted refuses a node that the file would not make anew.
func (c *Cluster) refuseUnlisted(layout *infra.Layout, name string) error {
	var names []string
	for _, n := range layout.Nodes {
		names = append(names, n.Name)
	}
	unlisted := fail.Invalid.Errorf("the file has no node %q", name)
	switch n, recorded := c.ledger.read().Nodes[name]; {
	case slices.Contains(names, name):
		return nil
	case n.Joined != joinedRecord{}:
		return unlisted.Then("it joined by itself: drain it, delete its machine and its Node, and boot another with slipway userdata")
	case recorded && layout.UserOwned:
		return unlisted.Then("give the host that takes its place name: %s, or remove it with slipway apply --allow-remove %[1]s", name)
	case recorded:
		return unlisted.Then("put it back in the file, or remove it with slipway apply --allow-remove %s", name)
	}
	return unlisted.Then("name one of %s", strings.Join(names, ", "))
}

// refuseOtherNodes reports the nodes that are not named and that only a replacement can bring in line, since each would stop the return.
func (r *Replacement) refuseOtherNodes(listed *infra.Layout) error {
	before := r.c.ledger.read()
	var others []string
	var problems []error
	for _, n := range listed.Nodes {
		recorded, known := before.Nodes[n.Name]
		if !known || slices.Contains(r.names, n.Name) {
			continue
		}
		var problem error
		switch machine := listed.Machines[n.Name]; {
		case !slices.Equal(recorded.Roles, sortedRoles(n)):
			problem = fmt.Errorf("the file also changes the roles of %s, from %v to %v", n.Name, recorded.Roles, sortedRoles(n))
		case machine.Outdated != "":
		case recorded.Leaving:
			problem = fmt.Errorf("%s is half removed", n.Name)
		case machine.Trouble != nil:
			problem = fmt.Errorf("%s cannot be used: %s", n.Name, headline(machine.Trouble))
		}
		if problem != nil {
			others, problems = append(others, n.Name), append(problems, problem)
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fail.Refused.Errorf("%s could not be made anew, so nothing was removed: %w", strings.Join(r.names, ", "), errors.Join(problems...)).
		Then("put %s back as before, or replace them all with %s", strings.Join(others, ", "), replaceCommand(slices.Concat(r.names, others)...))
}

// refuseSoleEtcd refuses to leave etcd without a member that stays one throughout.
func (r *Replacement) refuseSoleEtcd(due []string) error {
	members := r.c.ledger.read().with(config.Etcd)
	if len(members) == 1 && slices.Contains(due, members[0]) {
		return fail.Refused.Errorf("%s is etcd's only member, and holds the only copy of the cluster", members[0]).
			Then("add two members first, or use slipway backup and restore")
	}
	return nil
}

func (c *Cluster) refuseUnmakeable(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := c.provided.seen.CanMake(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// refuseRemoval checks that the rest of the cluster can do without the node and those that go with it, since nothing is repaired first.
func (c *Cluster) refuseRemoval(ctx context.Context, l *leaver, round []*leaver, controlPlanes []string) error {
	if l.Has(config.Etcd) {
		council, err := c.convene(ctx, leaverNames(round)...)
		if err != nil {
			return fail.Refused.Errorf("without %s: %w", l.Name, err).Then("bring the other etcd members back, or use slipway restore")
		}
		if seat, seated := c.ledger.read().seatOf(l.Name, council.roster); seated && !council.spares(seat, l.sound) {
			return fail.Refused.Errorf("etcd cannot spare %s: %w", l.Name, errors.Join(council.ailing...)).Then("repair or replace those members first")
		}
	}
	if len(controlPlanes) == 0 && l.away != nil && slices.ContainsFunc(round, func(l *leaver) bool { return l.Has(config.ControlPlane) }) {
		return nil
	}
	if _, err := c.readyAPI(ctx, controlPlanes); err != nil {
		return fail.Refused.Errorf("without %s, %w", l.Name, err).Then("add or repair another control plane first")
	}
	return nil
}

// refuseBlockedDrains looks for what would stop a later round, before the first has removed anything.
// Without an API, which the first round may bring back, each drain is left to find that for itself.
func (r *Replacement) refuseBlockedDrains(ctx context.Context, controlPlanes []string) error {
	if r.Done() {
		return nil
	}
	client, _ := r.c.readyAPI(ctx, controlPlanes)
	if client.API == nil {
		return nil
	}
	for _, name := range r.waiting {
		if err := client.CheckDrain(ctx, name); errors.Is(err, kube.ErrUnmanaged) {
			return fail.Refused.Errorf("%s could not be drained, so nothing was removed: %w", name, err).
				Then("move or delete each such pod yourself, then run the command again")
		}
	}
	return nil
}

// checkRoles goes through the rounds, and refuses one that would take the last control plane, or the last worker while
// the file has another that could be brought up first. The file's only worker can be replaced, with a warning.
func (r *Replacement) checkRoles(ctx context.Context, listed *infra.Layout, now []*leaver) (warnings []string, _ error) {
	c := r.c
	live, err := c.listNodes(ctx)
	readinessKnown := err == nil
	// serving holds the roles of the nodes that are in service.
	serving := map[string][]config.Role{}
	for name, n := range c.ledger.read().Nodes {
		unreadyWorker := readinessKnown && slices.Contains(n.Roles, config.Worker) && c.nodeReady(live[name]) != nil
		if !n.Leaving && !unreadyWorker {
			serving[name] = n.Roles
		}
	}
	isLast := func(name string, role config.Role) bool {
		for other, roles := range serving {
			if other != name && slices.Contains(roles, role) {
				return false
			}
		}
		return slices.Contains(serving[name], role)
	}
	rounds := [][]string{leaverNames(now)}
	for _, name := range r.waiting {
		rounds = append(rounds, []string{name})
	}
	for i, round := range rounds {
		// The first round's control planes have been checked live, and its dead nodes serve nobody.
		if removesLiveNode(i, now) {
			name := round[0]
			if i > 0 && isLast(name, config.ControlPlane) {
				return nil, fail.Refused.Errorf("%s would be the only control plane when its turn came", name).
					Then("add another control plane first, or name a node that becomes one before %s", name)
			}
			if isLast(name, config.Worker) {
				if err := r.refuseLastWorker(listed, name); err != nil {
					return nil, err
				}
				warnings = append(warnings, name+" is the only worker, so its pods have nowhere to run while it is out")
			}
		}
		// The return brings up every node of the file, but for those that wait.
		for _, n := range listed.Nodes {
			if !slices.Contains(r.waiting[i:], n.Name) {
				serving[n.Name] = n.Pool.Roles
			}
		}
	}
	return warnings, nil
}

func (r *Replacement) refuseLastWorker(listed *infra.Layout, last string) error {
	i := slices.IndexFunc(listed.Nodes, func(n config.Node) bool { return n.Name != last && n.Has(config.Worker) })
	if i < 0 {
		return nil
	}
	other := listed.Nodes[i].Name
	rest := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return name == other })
	return fail.Refused.Errorf("%s is the last worker in service, since %s is not, so nothing was removed", last, other).
		Then("bring %s into service first, or have it made anew first with %s", other, replaceCommand(append([]string{other}, rest...)...))
}
