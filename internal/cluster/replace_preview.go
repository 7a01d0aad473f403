package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/preflight"
)

// preview is what the returns of a replacement will need.
type preview struct {
	// removes are the other nodes and claims that the file has them delete.
	removes   []string
	artifacts []artifact.Ref
}

// previewReturns plans each round's return as if its removal had run, and throws the plans away.
// So whatever would refuse a return refuses the first removal.
func (r *Replacement) previewReturns(ctx context.Context, listed *infra.Layout, now []*leaver) (all preview, _ error) {
	before := r.c.ledger.read()
	anew := leaverNames(now)
	// A sound node that keeps its roles is, after its round, much as it is now. Later rounds are planned with it in place,
	// so that etcd always has a member. A worker that moves to another host stays forgotten, which frees the old host.
	var unchanged []string
	for i := 0; i <= len(r.waiting); i++ {
		if i > 0 {
			anew = append(anew, r.waiting[i-1])
		}
		one, err := r.previewReturn(ctx, listed, anew, slices.Concat(unchanged, r.waiting[i:]))
		if err != nil {
			return all, r.explain(err)
		}
		all.removes, all.artifacts = append(all.removes, one.removes...), append(all.artifacts, one.artifacts...)
		if removesLiveNode(i, now) {
			last := anew[len(anew)-1]
			movesHost := listed.UserOwned && listed.Machines[last].Trouble != nil
			if slices.Equal(before.Nodes[last].Roles, rolesIn(listed, last)) && (!movesHost || before.Nodes[last].HoldsData) {
				anew, unchanged = anew[:len(anew)-1], append(unchanged, last)
			}
		}
	}
	return all, nil
}

func rolesIn(layout *infra.Layout, name string) []config.Role {
	i := slices.IndexFunc(layout.Nodes, func(n config.Node) bool { return n.Name == name })
	return sortedRoles(layout.Nodes[i])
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

// previewReturn plans from a record that lacks the nodes to be made anew. That record is never saved.
func (r *Replacement) previewReturn(ctx context.Context, listed *infra.Layout, anew, kept []string) (preview, error) {
	c := r.c
	actual := c.ledger.read()
	imagined := actual.clone()
	for _, name := range anew {
		imagined.forget(name)
		imagined.keepPin(name, r.successors[name].Pin)
	}
	if actual.holdsData() && !imagined.holdsData() {
		return preview{}, fail.Refused.Errorf("the file changes the roles of every etcd member").
			Then("change and replace some of them first, and the others afterwards")
	}
	c.imagine(imagined, listed.UserOwned)
	defer c.imagine(actual, listed.UserOwned)

	layout, err := c.observeKeeping(ctx, kept)
	if err != nil {
		return preview{}, err
	}
	if !slices.ContainsFunc(layout.Nodes, func(n config.Node) bool { return n.Has(config.ControlPlane) }) {
		return preview{}, fail.Refused.Errorf("the cluster would have no control plane").Then("let one that is named keep that role")
	}
	for _, name := range anew {
		if layout.UserOwned {
			err = errors.Join(err, actual.refuseTakenHost(name, layout.Machines[name], anew))
		} else if layout.Has(name) {
			layout.Machines[name] = remade(layout.Machines[name], expectedAnew(listed.Machines[name], r.successors[name]))
		}
	}
	if err != nil {
		return preview{}, err
	}
	result, rest, err := c.planLayout(ctx, layout, amendment{})
	if err != nil {
		return preview{}, err
	}
	if rest.first == nil {
		return preview{}, fail.Refused.Errorf("the way to the nodes needs repair").Then("run slipway apply first")
	}
	found := preview{removes: slices.Concat(result.Removes, rest.replacements.sound, rest.replacements.claims.names())}
	for _, m := range rest.first.members {
		if !slices.Contains(anew, m.Name) {
			continue
		}
		found.artifacts = append(found.artifacts, artifactsOf(m.services)...)
		if err := rest.first.preflightNewRoles(ctx, m, actual.Nodes[m.Name].Roles); err != nil {
			return preview{}, err
		}
	}
	return found, c.refuseMissingArtifacts(ctx, found.artifacts)
}

// imagine makes the record the one that is read, without saving it. Only a provider of the user's hosts keeps what it has read.
func (c *Cluster) imagine(r *record, borrowed bool) {
	c.ledger.mu.Lock()
	c.ledger.record = *r
	c.ledger.mu.Unlock()
	if borrowed {
		c.Refresh()
	}
}

// remade describes a provider's machine as it is once the old one has been deleted.
func remade(machine infra.Machine, expected host.Facts) infra.Machine {
	machine.Status, machine.Trouble, machine.Outdated, machine.Facts = infra.Absent, nil, "", nil
	machine.Expected = expected
	return machine
}

// expectedAnew stands in for the facts of the machine that takes the old one's place.
func expectedAnew(old infra.Machine, successor infra.Successor) host.Facts {
	facts := old.Expected
	facts.Arch = cmp.Or(successor.Arch, facts.Arch)
	return facts
}

// refuseTakenHost refuses a node's new host if that will still be another node when it is needed.
func (r *record) refuseTakenHost(name string, machine infra.Machine, gone []string) error {
	for other, identity := range r.Infra.Machines {
		if !slices.Contains(gone, other) && machine.Trouble == nil && identity.PrivateAddress == machine.PrivateAddress {
			return fail.Refused.Errorf("the host for %s (%s) is still the node %s", name, machine.PrivateAddress, other).
				Then("give %s another host, or move %s off that one first", name, other)
		}
	}
	return nil
}

// preflightNewRoles judges a host that is still a node for the roles that it gains. Its own services hold ports and disk space
// until it is cleaned, so only a finding that its present roles would not also have counts.
func (p *planner) preflightNewRoles(ctx context.Context, m *member, present []config.Role) error {
	// A Supervisor's agent listens on a server's ports.
	if m.seen == nil || m.vitals != nil || p.traits.AgentsUseServerPorts || slices.Equal(present, sortedRoles(m.Node.Node)) {
		return nil
	}
	cluster := &p.draft.Cluster
	vitals, err := p.conn(m.Name).Vitals(ctx, preflight.Folders(cluster, m.Node)...)
	if err != nil {
		return m.named(err)
	}
	vitals.Traces = slices.DeleteFunc(vitals.Traces, func(trace string) bool {
		return slices.Contains(present, config.Etcd) || !strings.HasPrefix(trace, distro.EtcdDataDir+"/")
	})
	after := preflight.Host{Node: m.Node, Services: m.services, Vitals: &vitals}
	var peers []preflight.Host
	for _, other := range p.members {
		if other.seen != nil {
			peers = append(peers, other.host())
		}
	}
	after.Dials = preflight.Dials(cluster, after, peers)
	_ = eachAt(after.Dials, func(i int, d preflight.Dial) error {
		after.Dials[i].Err = p.try(ctx, &d)
		return nil
	})

	asItIs, pool := *m.Node, *m.Pool
	pool.Roles, asItIs.Pool = present, &pool
	before := preflight.Host{Node: &asItIs, Vitals: &vitals}
	for _, d := range m.deltas {
		if !d.Fresh {
			before.Services = append(before.Services, *d.Service)
		}
	}
	known := preflight.Check(cluster, []preflight.Host{before})
	added := slices.DeleteFunc(preflight.Check(cluster, []preflight.Host{after}), func(f preflight.Finding) bool {
		return slices.ContainsFunc(known, func(k preflight.Finding) bool { return k.Problem == f.Problem })
	})
	if problems := added.Problems(); problems != "" {
		return fail.Refused.Errorf("preflight failed:%s", problems).Then("fix each of these, then run the command again")
	}
	return nil
}

// artifactsOf lists all that a blank machine needs for the services.
func artifactsOf(services []node.Service) []artifact.Ref {
	var refs []artifact.Ref
	for _, d := range node.Compare(services, &node.Observed{}, node.AsExpected) {
		for _, program := range d.Programs {
			refs = append(refs, program.Ref)
		}
		refs = append(refs, d.Images...)
	}
	return refs
}

func distinctRefs(refs []artifact.Ref) []artifact.Ref {
	byName := func(a, b artifact.Ref) int { return strings.Compare(a.String(), b.String()) }
	return slices.Compact(slices.SortedFunc(slices.Values(refs), byName))
}

func (c *Cluster) refuseMissingArtifacts(ctx context.Context, refs []artifact.Ref) error {
	if err := each(distinctRefs(refs), func(ref artifact.Ref) error { return c.source.Check(ctx, ref) }); err != nil {
		return fail.Refused.Errorf("%w", distinct(err))
	}
	return nil
}

// artifactsForRemaking lists what the named machines of a provider need once they have been made anew.
func (c *Cluster) artifactsForRemaking(layout *infra.Layout, versions artifact.Versions, names []string) ([]artifact.Ref, error) {
	var refs []artifact.Ref
	d, successors := c.newDraft(layout, versions), c.successors(names)
	for _, n := range slices.DeleteFunc(slices.Clone(d.Nodes), func(n *distro.Node) bool { return !slices.Contains(names, n.Name) }) {
		n.Facts = expectedAnew(layout.Machines[n.Name], successors[n.Name])
		services, err := c.distro.Services(&d.Cluster, n)
		if err != nil {
			return nil, err
		}
		refs = append(refs, artifactsOf(services)...)
	}
	return refs, nil
}

// prefetchSteps has the new nodes' artifacts on this computer, and verified, before an old node is touched.
func (c *Cluster) prefetchSteps(refs []artifact.Ref) []plan.Step {
	if len(refs) == 0 {
		return nil
	}
	return []plan.Step{{
		ID: artifactsStep, Summary: "fetch and verify what the new nodes need",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "programs and images"}},
		Next:    "check the network or the bundle, then run the command again",
		Run: func(ctx context.Context) error {
			_, err := c.fetch(ctx, distinctRefs(refs)...)
			return err
		},
	}}
}
