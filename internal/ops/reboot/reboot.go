// Package reboot plans slipway reboot: a rolling update in which each node's work is to boot again.
package reboot

import (
	"context"
	"errors"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const stillBooting = "if it is still booting, wait and run the command again; otherwise see slipway status"

// Plan returns the steps that reboot the named nodes, or all, in turn. The boot that each is to end is saved first,
// so a run that is cut short is finished by the next, and no node is rebooted twice.
func Plan(ctx context.Context, env *ops.Env, names []string, ifRequired bool) (*plan.Plan, error) {
	if err := env.RequireOperable(); err != nil {
		return nil, err
	}
	if env.Config.Updates.RebootsPaused {
		return nil, fail.Refused.Errorf("updates.rebootsPaused is set, so nothing was rebooted").Then("take it out of the file, and apply")
	}
	look, snapshot, err := observeRecorded(ctx, env)
	if err != nil {
		return nil, err
	}
	if err := checkAllAnswer(snapshot); err != nil {
		return nil, err
	}
	targets, err := named(snapshot, names)
	if err != nil {
		return nil, err
	}
	boots, err := readBoots(ctx, env, targets)
	if err != nil {
		return nil, err
	}
	skipped := lifecycle.SkipWarnings(look.Inventory, "slipway reboot with its name reboots it")
	work := findWork(look.State, targets, boots, ifRequired)
	if len(work.due) == 0 && len(work.done) == 0 {
		return &plan.Plan{Cluster: env.Config.Name, Warnings: skipped}, nil
	}
	if err := checkSkipped(snapshot, work); err != nil {
		return nil, err
	}
	if err := checkControlPlanes(ctx, env, snapshot, work); err != nil {
		return nil, err
	}
	if env.Observer().EtcdSpace(ctx, look.Inventory).Full() {
		return nil, fail.Refused.Errorf("etcd is full, so no node could be drained or report that it is back").Then("run slipway apply first")
	}
	t := model.Idle(snapshot)
	p, err := steps(rebooter{env: env, provider: look.Provider, t: t, run: env.NewRunner().Stage(t)}, work)
	if err != nil {
		return nil, err
	}
	p.Warnings = append(skipped, p.Warnings...)
	return p, env.CheckDrains(ctx, look.Inventory, p)
}

// observeRecorded reads the recorded nodes. It refuses unless the file has each as it is recorded.
func observeRecorded(ctx context.Context, env *ops.Env) (observe.Look, *model.Snapshot, error) {
	observer := env.Observer()
	look, err := observer.Inventory(ctx, observe.Query{})
	if err != nil {
		return look, nil, err
	}
	observer.SkipIfAsked(ctx, look.Inventory)
	if err := lifecycle.RequireMoved(look.Inventory, look.Moved()); err != nil {
		return look, nil, err
	}
	st := look.State
	layout := look.Layout(env.Spec)
	layout.Nodes = slices.DeleteFunc(layout.Nodes, func(n config.Node) bool { return !st.HasNode(n.Name) })
	for _, name := range st.NodeNames() {
		i := slices.IndexFunc(layout.Nodes, func(n config.Node) bool { return n.Name == name })
		if i < 0 || st.Nodes[name].HalfRemoved || !slices.Equal(st.Nodes[name].Roles, record.RolesOf(layout.Nodes[i])) {
			return look, nil, fail.Refused.Errorf("the file and the cluster disagree about %s", name).Then("run slipway apply first")
		}
	}
	snapshot, err := observer.Nodes(ctx, look.Inventory, model.Stage{Layout: layout, Versions: st.Versions}, remote.RunningLogin)
	if err != nil {
		return look, nil, err
	}
	return look, snapshot, observer.CheckState(snapshot)
}

// checkAllAnswer refuses unless every node was read or is skipped. A drain would otherwise count on a dead one to take its pods.
func checkAllAnswer(s *model.Snapshot) error {
	var unread []string
	var failures []error
	for _, n := range s.Nodes {
		if err := whyUnread(n); err != nil {
			unread = append(unread, n.Name)
			failures = append(failures, errors.New(n.Name+": "+fail.Headline(err)))
		}
	}
	if len(unread) == 0 {
		return nil
	}
	return fail.Refused.Errorf("%w", errors.Join(failures...)).Then("%s%s", stillBooting, lifecycle.OfferSkip(s.Inventory, unread))
}

// checkSkipped refuses a reboot that the skipped control planes and etcd members leave no room for.
func checkSkipped(s *model.Snapshot, w work) error {
	if err := lifecycle.CheckServesWithout(s.Inventory); err != nil {
		return err
	}
	for _, n := range s.Nodes {
		if _, isDue := w.due[n.Name]; isDue && n.Has(config.Etcd) {
			return lifecycle.CheckCanRestartMember(s.Inventory, n.Name)
		}
	}
	return nil
}

// named returns the nodes with these names, or all if there are none. Skipped ones are not among them.
func named(s *model.Snapshot, names []string) ([]*model.Node, error) {
	known := s.Before.NodeNames()
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fail.Invalid.Errorf("the cluster has no node %q", name).Then("name some of %s", strings.Join(known, ", "))
		}
	}
	if len(names) == 0 {
		return s.Nodes, nil
	}
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n *model.Node) bool { return !slices.Contains(names, n.Name) }), nil
}

func readBoots(ctx context.Context, env *ops.Env, targets []*model.Node) ([]node.Boot, error) {
	boots, failures := wait.Map(targets, func(n *model.Node) (node.Boot, error) {
		boot, err := node.ReadBoot(ctx, env.Remote.Host(n.Name))
		return boot, fail.About(n.Name, err)
	})
	if err := errors.Join(failures...); err != nil {
		return nil, fail.Refused.Errorf("%w", err).Then(stillBooting)
	}
	return boots, nil
}

// whyUnread returns nil for a machine that was read.
func whyUnread(n *model.Node) error {
	if n.Trouble == nil && n.Seen == nil {
		return model.ErrNotRunning
	}
	return n.Trouble
}

// work is what is left of a reboot.
type work struct {
	// due holds the ID of the boot to end, on each node that is still to reboot.
	due map[string]string
	// done names the nodes that an earlier run rebooted.
	done []string
}

func findWork(st *record.State, targets []*model.Node, boots []node.Boot, ifRequired bool) work {
	found := work{due: map[string]string{}}
	for i, n := range targets {
		saved := st.Nodes[n.Name].Rebooting
		hasRebooted := saved != "" && saved != boots[i].ID
		switch {
		case ifRequired && boots[i].Stale:
			found.due[n.Name] = boots[i].ID
		case hasRebooted:
			found.done = append(found.done, n.Name)
		case !ifRequired:
			found.due[n.Name] = boots[i].ID
		}
	}
	return found
}

// checkControlPlanes refuses unless etcd and the API servers are healthy.
// One that is not may be rebooted by itself, since that may be its cure.
func checkControlPlanes(ctx context.Context, env *ops.Env, s *model.Snapshot, w work) error {
	err := wait.All(s.Nodes, func(n *model.Node) error {
		_, isDue := w.due[n.Name]
		if n.IsWorkerOnly() || isDue && len(w.due) == 1 {
			return nil
		}
		if s.Before.Nodes[n.Name].Rebooting != "" && !isDue {
			// It may still be starting, and the plan waits for it.
			return nil
		}
		probe := func(service *node.Service) error { return env.Remote.Installer(n.Name).Probe(ctx, service) }
		return fail.About(n.Name, health.ControlPlane(n, probe))
	})
	if err == nil {
		return nil
	}
	refusal := fail.Refused.Errorf("etcd and the API servers must be healthy first: %w", err)
	if len(w.done) > 0 {
		// With two members, etcd has no quorum until the one that has just rebooted is back.
		const next = "%s has rebooted; if it is still booting, wait and run the command again; otherwise see slipway status"
		return refusal.Then(next, strings.Join(w.done, ", "))
	}
	return refusal.Then("see slipway status")
}
