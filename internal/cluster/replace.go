package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Replacement is one replace command. It goes in rounds, each a removal and then a return, until Done.
// The nodes that are dead go in the first round, together. Each of the others has a round of its own.
type Replacement struct {
	c     *Cluster
	names []string
	// waiting are the nodes for later rounds, in order. They stay in the cluster as they are recorded.
	waiting []string
	// begun is set once a removal has been planned.
	begun bool
	// anew are the nodes that the last return made.
	anew []string
	// successors are as the provider described them before any name was recalled.
	successors map[string]infra.Successor
	// approved, if set, are the claims that an outer plan has named. No others may be lost.
	approved *localClaims
}

// Replace starts a replacement of the nodes. It contacts nothing.
func (c *Cluster) Replace(names ...string) *Replacement {
	r := &Replacement{c: c}
	for _, name := range names {
		if !slices.Contains(r.names, name) {
			r.names = append(r.names, name)
		}
	}
	if c.config.Provider.SSH != nil {
		c.options.User = &rememberingUser{User: c.options.User}
		c.Refresh()
	}
	return r
}

// Done reports whether no node is left for another round.
func (r *Replacement) Done() bool { return len(r.waiting) == 0 }

// Out lists the nodes that the last return set out to make.
func (r *Replacement) Out() []string { return r.anew }

// Command is what the user typed, and what finishes a replacement that was cut short.
func (r *Replacement) Command() string { return replaceCommand(r.names...) }

func replaceCommand(names ...string) string { return "slipway replace " + strings.Join(names, " ") }

// returning lists the nodes that an unfinished replacement has recorded anew.
func (r *record) returning() []string { return strings.Fields(r.Returning) }

func (r *record) setReturning(names []string) {
	r.Returning = strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
}

// PlanRemoval returns the steps that take the next round's nodes out of the cluster. It first checks all that can be known of
// this round and the later ones, and its Removes covers them all. It is empty if a node is out already, or on its way back.
func (r *Replacement) PlanRemoval(ctx context.Context) (*plan.Plan, error) {
	c := r.c
	if err := cmp.Or(c.refuseMidRestore(), c.mustExist()); err != nil {
		return nil, err
	}
	if err := cmp.Or(Validate(c.config, c.options.Now()), refuseEdits(c.fixedEdits()), c.refuseVersions(c.wantedVersions())); err != nil {
		return nil, err
	}
	listed, err := c.observeProvided(ctx)
	if err != nil {
		return nil, err
	}
	due, err := r.due(listed)
	if err != nil || len(due) == 0 {
		return &plan.Plan{Cluster: c.Name()}, err
	}
	if err := cmp.Or(r.refuseOtherNodes(listed), r.refuseSoleEtcd(due), c.refuseUnmakeable(ctx, due)); err != nil {
		return nil, err
	}
	r.successors = c.successors(due)
	layout, err := c.recall(ctx, listed, due)
	if err != nil {
		return nil, err
	}
	before := c.ledger.read()
	p := &planner{before: before, survey: c.survey(ctx, layout, c.newDraft(layout, before.Versions), statusPatience)}
	if rest, err := p.finishing("replace " + strings.Join(slices.Sorted(slices.Values(r.names)), " ")); rest != nil || err != nil {
		return rest, err
	}
	d, err := c.departuresOf(ctx, layout, due...)
	if err != nil {
		return nil, err
	}
	if r.approved != nil {
		d.claims = *r.approved
	}
	for _, l := range d.leavers {
		l.claims, l.pin = d.claims, r.successors[l.Name].Pin
	}
	now := r.chooseRound(d.leavers)
	staying := slices.DeleteFunc(c.runningControlPlanes(layout), func(name string) bool { return slices.Contains(leaverNames(now), name) })
	for _, l := range now {
		if err := c.refuseRemoval(ctx, l, now, staying); err != nil {
			return nil, err
		}
	}
	if err := r.refuseBlockedDrains(ctx, staying); err != nil {
		return nil, err
	}
	warnings, err := r.checkRoles(ctx, listed, now)
	if err != nil {
		return nil, err
	}
	preview, err := r.previewReturns(ctx, listed, now)
	if err != nil {
		return nil, err
	}
	if _, err := c.observeProvided(ctx, due...); err != nil {
		return nil, err
	}

	result := &plan.Plan{Cluster: c.Name(), Warnings: slices.Concat(c.config.Warnings(), d.warnings(), warnings, r.roundWarnings(due))}
	result.Removes = slices.Compact(slices.Sorted(slices.Values(append(d.removes(), preview.removes...))))
	// The removal follows the file as the return does, so an old file is refused before it.
	if result.Basis, err = c.basis(before.UID, before); err != nil {
		return nil, err
	}
	if len(now) > 0 {
		result.Add(inSequence(append(c.prefetchSteps(preview.artifacts), c.removalSteps(now, staying)...)...)...)
	}
	return result, result.Seal()
}

// due lists the nodes that are still to be removed.
func (r *Replacement) due(listed *infra.Layout) ([]string, error) {
	if r.begun {
		due := r.waiting
		r.waiting = nil
		return due, nil
	}
	var due []string
	before := r.c.ledger.read()
	for _, name := range r.names {
		if err := r.c.refuseUnlisted(listed, name); err != nil {
			return nil, err
		}
		_, recorded := before.Nodes[name]
		if made := slices.Contains(before.returning(), name) && listed.Machines[name].Trouble == nil; recorded && !made {
			due = append(due, name)
		}
	}
	return due, nil
}

// chooseRound returns the leavers to remove now, and has the others wait. A sound one waits while any named node is missing.
func (r *Replacement) chooseRound(leavers []*leaver) []*leaver {
	missing := !r.begun && len(leavers) < len(r.names)
	now := slices.DeleteFunc(slices.Clone(leavers), func(l *leaver) bool { return l.sound })
	if len(now) == 0 && !missing {
		now = leavers[:1]
	}
	r.begun = true
	r.waiting = leaverNames(slices.DeleteFunc(slices.Clone(leavers), func(l *leaver) bool { return slices.Contains(now, l) }))
	return now
}

// removesLiveNode reports whether a round takes out one working node. Only the first can take dead ones instead.
func removesLiveNode(round int, first []*leaver) bool {
	return round > 0 || len(first) == 1 && first[0].sound
}

func (r *Replacement) roundWarnings(due []string) []string {
	var warnings []string
	made := slices.DeleteFunc(r.c.ledger.read().returning(), func(name string) bool {
		return !slices.Contains(r.names, name) || slices.Contains(due, name)
	})
	if len(made) > 0 && len(r.anew) == 0 {
		warnings = append(warnings, "this finishes an earlier replace, and leaves out what that has made anew: "+strings.Join(made, ", "))
	}
	if !r.Done() {
		warnings = append(warnings, fmt.Sprintf("afterwards, and one at a time, this command also replaces %s", strings.Join(r.waiting, ", ")))
	}
	return warnings
}

func (c *Cluster) successors(names []string) map[string]infra.Successor {
	successors := map[string]infra.Successor{}
	for _, name := range names {
		successors[name] = c.observedMachine(name).Successor
	}
	return successors
}

// recall takes each name to mean the recorded machine, where the file has given it to another.
func (c *Cluster) recall(ctx context.Context, layout *infra.Layout, names []string) (*infra.Layout, error) {
	if !layout.UserOwned || !slices.ContainsFunc(names, func(name string) bool { return layout.Machines[name].Trouble != nil }) {
		return layout, nil
	}
	return c.observeProvided(ctx, names...)
}

// PlanReturn follows the removal and a Refresh. It applies the file to all but the nodes that wait for their round.
// It leaves out the add-ons, none of which may keep a node from coming back.
func (r *Replacement) PlanReturn(ctx context.Context) (*plan.Plan, error) {
	c, before := r.c, r.c.ledger.read()
	r.anew = slices.DeleteFunc(slices.Clone(r.names), func(name string) bool {
		_, recorded := before.Nodes[name]
		return recorded
	})
	var amended amendment
	if len(r.anew) > 0 {
		made := slices.DeleteFunc(before.returning(), func(name string) bool { return !slices.Contains(r.names, name) })
		made = append(made, r.anew...)
		amended.edit = func(r *record) { r.setReturning(made) }
	}
	if r.Done() {
		result, _, err := c.planNodes(ctx, amended)
		return result, err
	}
	layout, err := c.observeKeeping(ctx, r.waiting)
	if err != nil {
		return nil, err
	}
	// Machines that are outdated and not named are left for the last round.
	result, _, err := c.planLayout(ctx, layout, amended)
	if err != nil {
		return nil, err
	}
	c.bill(result)
	return result, nil
}

// observeKeeping returns the file's layout, but with the kept nodes as they are recorded. A plan gives those only routes.
func (c *Cluster) observeKeeping(ctx context.Context, kept []string) (*infra.Layout, error) {
	layout, err := c.observeProvided(ctx, kept...)
	if err != nil {
		return nil, err
	}
	for i, n := range layout.Nodes {
		if machine := layout.Machines[n.Name]; slices.Contains(kept, n.Name) {
			machine.Outdated = ""
			layout.Nodes[i], layout.Machines[n.Name] = c.ledger.read().leavingNode(n.Name), machine
		}
	}
	return layout, nil
}

// waitingNodes lists those that observeKeeping has kept.
func waitingNodes(layout *infra.Layout) []string {
	var names []string
	for _, n := range layout.Nodes {
		if n.Pool.Name == leavingPool {
			names = append(names, n.Name)
		}
	}
	return names
}

// AbandonReturn has the next replacement start over with the last round's nodes, since a new machine may be what failed.
func (r *Replacement) AbandonReturn(ctx context.Context) error {
	return r.c.ledger.write(ctx, func(next *record) {
		next.setReturning(slices.DeleteFunc(next.returning(), func(name string) bool {
			return len(r.names) == 1 || slices.Contains(r.anew, name)
		}))
	})
}
