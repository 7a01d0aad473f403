package reboot

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
	"slipway/internal/rollout"
	"slipway/internal/wait"
)

// bootLimit allows for a server whose firmware is slow.
const bootLimit = 20 * time.Minute

// rebooter makes and runs the steps.
type rebooter struct {
	env      *ops.Env
	provider infra.Observation
	t        *model.Transition
	run      *rollout.Stage
}

func steps(r rebooter, w work) (*plan.Plan, error) {
	p := &plan.Plan{Cluster: r.env.Config.Name}
	if len(w.done) > 0 {
		p.Warnings = []string{
			"this finishes an earlier reboot, and leaves out what has rebooted since that began: " + strings.Join(w.done, ", "),
		}
	}
	due := slices.Sorted(maps.Keys(w.due))
	if len(due) > 0 {
		p.Add(r.saveStep(reconcile.StateStep, "save which nodes are to reboot", due, w.due))
	}
	p.AddStage("", reconcile.RollingUpdate(r.t, r.run, r.updates(w), nil)...)
	p.AddStage("", r.saveStep("cluster/rebooted", "save that the reboots are over", append(due, w.done...), nil))
	return p, p.Seal()
}

func (r rebooter) updates(w work) []reconcile.Update {
	var updates []reconcile.Update
	for _, n := range r.t.Work {
		// Without the API, the cordons of an earlier run are found by the next plan.
		update := reconcile.Update{Work: n, Uncordons: n.Seen != nil && kubeobj.Cordoned(r.t.Inventory.APINodes[n.Name])}
		boot, isDue := w.due[n.Name]
		switch {
		case isDue:
			update.Steps = []plan.Step{r.rebootStep(n, boot)}
		case slices.Contains(w.done, n.Name):
			// It may have been cut short before its uncordon, whatever the API could say.
			update.Uncordons = n.RunsPods()
		case !update.Uncordons:
			continue
		}
		updates = append(updates, update)
	}
	return updates
}

// saveStep saves the boot that each of the nodes is to end. A node that has none in boots is no longer rebooting.
func (r rebooter) saveStep(id, summary string, names []string, boots map[string]string) plan.Step {
	return plan.Step{
		ID: id, Summary: summary, Phase: plan.Saving,
		Changes: []plan.Change{{Action: plan.Update, Subject: "reboots under way", Detail: strings.Join(names, ", ")}},
		Next:    reconcile.CheckWritable(r.env.Store.Location()),
		Run: func(ctx context.Context) error {
			return r.env.Store.Update(ctx, func(st *record.State) {
				for _, name := range names {
					st.EditNode(name, func(n *record.Node) { n.Rebooting = boots[name] })
				}
			})
		},
	}
}

func (r rebooter) rebootStep(n *model.Work, boot string) plan.Step {
	step := plan.Step{
		ID: reconcile.NodeStep(n.Name, "reboot"), Node: n.Name, Summary: "reboot", Effect: plan.Effect{Verb: "Reboots"},
		Changes:    []plan.Change{{Action: plan.Restart, Subject: "machine " + n.Name}},
		Disruption: "whatever still runs on the machine stops until it is back",
		Next:       "see slipway status and the machine's console, then run the command again",
		Run: func(ctx context.Context) error {
			if err := r.run.AwaitOtherControlPlanes(ctx, n); err != nil {
				return err
			}
			if n.Has(config.Etcd) {
				r.run.MoveEtcdLeader(ctx, n.Name)
			}
			return r.reboot(ctx, n, boot)
		},
	}
	st := r.t.Before
	losesQuorum := n.Has(config.Etcd) && len(st.With(config.Etcd)) < 3
	isOnlyAPIServer := slices.Equal(st.With(config.ControlPlane), []string{n.Name})
	if losesQuorum || isOnlyAPIServer {
		step.Disruption += "; the API is away until then"
	}
	return step
}

// reboot ends the boot with that ID, and waits for the next.
// It takes no failure to connect as final: the machine may be the bastion, or behind one that is rebooting too.
func (r rebooter) reboot(ctx context.Context, n *model.Work, boot string) error {
	asked := false
	return wait.Until(ctx, n.Name+" to boot again", wait.Stretched(ctx, bootLimit), func(ctx context.Context) error {
		machine := r.env.Remote.Host(n.Name)
		now, err := node.ReadBoot(ctx, machine)
		switch {
		case err != nil:
			// Its advice would be for a machine that is down unexpectedly.
			return errors.New(fail.Headline(err))
		case now.ID != boot:
			return machine.AwaitBoot(ctx)
		case !asked:
			err = r.ask(ctx, n, boot)
			asked = err == nil
		}
		return errors.Join(errors.New("it has not gone down yet"), err)
	})
}

// ask starts the reboot: through the provider if the machine would not come back by itself, and otherwise through systemd.
func (r rebooter) ask(ctx context.Context, n *model.Work, boot string) error {
	if !n.SelfJoined {
		switch err := r.provider.Reboot(ctx, n.Name); {
		case err == nil:
			return nil
		case !errors.Is(err, errors.ErrUnsupported):
			return wait.Permanent(err)
		}
	}
	err := node.Reboot(ctx, r.env.Remote.Host(n.Name), boot)
	// Any other status is that of a command which the shutdown ended.
	if exit, ran := errors.AsType[*host.ExitError](err); ran && exit.Status == 1 && exit.Stderr != "" {
		return wait.Permanent(err)
	}
	return err
}
