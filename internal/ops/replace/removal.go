package replace

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
)

// PlanRemoval returns the steps that take the next round's nodes out of the cluster. It first checks all that can be known of
// this round and the later ones, and its Removes covers all that. It is empty if a node is out already, or on its way back.
func (r *Replacement) PlanRemoval(ctx context.Context) (*plan.Plan, error) {
	env, observer := r.env, r.env.Observer()
	if err := r.checkFile(); err != nil {
		return nil, err
	}
	if r.begun {
		env.HangUp()
	}
	// listed takes each name to mean the file's machine, and recorded to mean the one that the node has now.
	// They differ only on the user's own hosts.
	listed, err := observer.Inventory(ctx, observe.Query{})
	if err != nil {
		return nil, err
	}
	due, err := r.due(listed.Inventory)
	if err != nil || len(due) == 0 {
		return &plan.Plan{Cluster: env.Config.Name}, err
	}
	if env.SkipUnreachable {
		observer.Skip(ctx, listed.Inventory, func(n config.Node) bool { return !slices.Contains(r.names, n.Name) })
	}
	if err := r.checkMoves(listed.Inventory); err != nil {
		return nil, err
	}
	err = cmp.Or(r.checkOtherNodes(listed.Inventory), r.checkEtcdStays(listed.Inventory, due), checkCanMake(ctx, listed, due))
	if err != nil {
		return nil, err
	}
	recorded := listed
	if listed.Provided.UserOwned {
		recorded, err = observer.Inventory(ctx, observe.Query{Keep: due})
		if err != nil {
			return nil, err
		}
	}
	rest, err := env.PlanLeftOver(ctx, record.ReplaceCommand(r.names), recorded.Inventory, recorded.Provided)
	if rest != nil || err != nil {
		return rest, err
	}

	all, err := r.observeRemovals(ctx, listed.Provided, recorded.Inventory, due)
	if err != nil {
		return nil, err
	}
	round := r.chooseRound(all)
	if err := checkNotSoleEtcd(listed.State, round.Names()); err != nil {
		return nil, err
	}
	staying, err := r.checkRound(ctx, recorded.Inventory, round)
	if err != nil {
		return nil, err
	}
	roleWarnings, err := r.checkRoles(listed.Provided, recorded.Inventory, round)
	if err != nil {
		return nil, err
	}
	needs, err := r.previewReturns(ctx, listed.Inventory, round)
	// The previews have taken some of the names to mean new machines.
	observer.Route(recorded)
	if err != nil {
		return nil, err
	}

	p := &plan.Plan{
		Cluster:  env.Config.Name,
		Warnings: slices.Concat(env.Config.Warnings(), all.Warnings(), roleWarnings, r.roundWarnings(listed.State, due)),
		Removes:  slices.Compact(slices.Sorted(slices.Values(append(all.Removes(), needs.removes...)))),
	}
	if len(round.Nodes) > 0 {
		removal, warnings := r.removalSteps(ctx, recorded.Inventory, round, staying)
		p.Add(plan.Sequence(slices.Concat(prefetchSteps(env, needs.artifacts), removal)...)...)
		p.Warnings = append(p.Warnings, warnings...)
	}
	if err := env.CheckDrains(ctx, recorded.Inventory, p, r.waiting...); err != nil {
		return nil, err
	}
	// The removal follows the file as the return does, so an old file is refused before it.
	p.Basis, err = env.Basis(listed.State.UID, listed.State)
	return p, cmp.Or(err, p.Seal())
}

// removalSteps take the round's nodes out. If etcd is full, they first make room for the writes that this needs.
func (r *Replacement) removalSteps(
	ctx context.Context, recorded *model.Inventory, round model.Removals, staying []string,
) (_ []plan.Step, warnings []string) {
	run := r.env.NewRunner()
	members := r.env.Observer().EtcdSpace(ctx, recorded)
	switch {
	case !members.Full():
		return reconcile.RemovalSteps(run, round, staying), nil
	case removesLiveNode(0, round) || !members.Below(model.EtcdQuota(r.env.Config)):
		return reconcile.RemovalStepsOnFullEtcd(run, round, staying, members), nil
	}
	// Only the return can give etcd the file's larger quota, and apply refuses to while a node is dead.
	steps := reconcile.RemovalSteps(run, round, staying)
	if drained := reconcile.DrainedBy(steps); len(drained) > 0 {
		warnings = []string{"etcd takes no writes until it has its larger quota, so no pod is evicted from " + strings.Join(drained, ", ")}
	}
	return slices.DeleteFunc(steps, reconcile.IsDrain), warnings
}

// due lists the nodes that are still to be removed.
func (r *Replacement) due(listed *model.Inventory) ([]string, error) {
	if r.begun {
		due := r.waiting
		r.waiting = nil
		return due, nil
	}
	var due []string
	for _, name := range r.names {
		if err := checkListed(listed, name); err != nil {
			return nil, err
		}
		isBack := slices.Contains(listed.State.ReturningNodes(), name) && listed.Provided.Machines[name].Trouble == nil
		if listed.State.HasNode(name) && !isBack {
			due = append(due, name)
		}
	}
	return due, nil
}

func (r *Replacement) observeRemovals(
	ctx context.Context, listed *infra.Layout, recorded *model.Inventory, due []string,
) (model.Removals, error) {
	all, err := r.env.Observer().Removals(ctx, recorded, recorded.Provided, due)
	if err != nil {
		return all, err
	}
	if r.approved != nil {
		all.Claims = *r.approved
	}
	for _, removal := range all.Nodes {
		removal.Pin = listed.Machines[removal.Name].Successor.Pin
	}
	return all, lifecycle.CheckQuorum(recorded.State, all)
}

// chooseRound returns the nodes to remove now, and has the others wait. One that works waits while any named node is missing.
func (r *Replacement) chooseRound(all model.Removals) model.Removals {
	someAreMissing := !r.begun && len(all.Nodes) < len(r.names)
	round := all.Where(func(removal *model.Removal) bool { return !removal.Works })
	if len(round.Nodes) == 0 && !someAreMissing {
		round.Nodes = all.Nodes[:1]
	}
	r.begun = true
	r.waiting = all.Where(func(removal *model.Removal) bool { return !slices.Contains(round.Nodes, removal) }).Names()
	return round
}

// removesLiveNode reports whether the round with that index takes out one working node. Only the first can take dead ones instead.
func removesLiveNode(index int, first model.Removals) bool {
	return index > 0 || len(first.Nodes) == 1 && first.Nodes[0].Works
}

func (r *Replacement) roundWarnings(st *record.State, due []string) []string {
	var warnings []string
	made := slices.DeleteFunc(r.own(st.ReturningNodes()), func(name string) bool { return slices.Contains(due, name) })
	if len(made) > 0 && len(r.anew) == 0 {
		warnings = append(warnings, "this finishes an earlier replace, and leaves out what that has made anew: "+strings.Join(made, ", "))
	}
	if !r.Done() {
		warnings = append(warnings, "afterwards, and one at a time, this command also replaces "+strings.Join(r.waiting, ", "))
	}
	return warnings
}

// prefetchSteps has the new nodes' artifacts on this computer, and verified, before an old node is touched.
func prefetchSteps(env *ops.Env, refs []artifact.Ref) []plan.Step {
	if len(refs) == 0 {
		return nil
	}
	return []plan.Step{{
		ID: reconcile.ArtifactsStep, Summary: "fetch and verify what the new nodes need", Phase: plan.Preparing,
		Changes: []plan.Change{{Action: plan.Verify, Subject: "programs and images"}},
		Next:    "check the network or the bundle, then run the command again",
		Run: func(ctx context.Context) error {
			_, err := env.Supply.Fetch(ctx, artifact.Distinct(refs)...)
			return err
		},
	}}
}
