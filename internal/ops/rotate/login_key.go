package rotate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const loginAgain = "fix the cause, then run slipway rotate login-key again"

// PlanLoginKey returns the steps that replace slipway's SSH login key, from where an earlier run stopped.
// At every moment, the key in the state opens every machine.
func PlanLoginKey(ctx context.Context, env *ops.Env) (*plan.Plan, error) {
	if err := env.RequireOperable(); err != nil {
		return nil, err
	}
	look, err := env.Observer().Inventory(ctx, observe.Query{ReviewWorkers: true})
	if err != nil {
		return nil, err
	}
	env.Observer().SkipIfAsked(ctx, look.Inventory)
	if err := lifecycle.CheckServesWithout(look.Inventory); err != nil {
		return nil, err
	}
	machines, skipped, err := machinesWithLoginKey(ctx, env, look.Inventory)
	if err != nil {
		return nil, err
	}
	r := loginRotation{env, machines, skipped}

	p := &plan.Plan{Cluster: env.Config.Name, Headline: "Rotates the SSH login key"}
	p.Warnings = lifecycle.SkipWarnings(look.Inventory, "run slipway apply at once, since the old key opens it until then")
	p.Warnings = append(p.Warnings, look.Warnings...)
	p.Warnings = append(p.Warnings, "user data that was printed earlier names the old key, so print it again")
	if env.Config.Provider.Cloud() != nil {
		p.Warnings = append(p.Warnings, "run slipway apply afterwards, which registers the new key with the cloud")
	}
	p.AddStage("catch-up", r.catchUpSteps()...)
	if look.State.LoginRotation.Retired == "" {
		p.AddStage("trust", r.newKeyStep())
		p.AddStage("trust", r.onEachMachine(plan.Create, "accept the new login key too", r.allowNext)...)
		p.AddStage("switch", r.switchStep())
	}
	// The copies come first, so that recover never finds a key that has been revoked.
	p.AddStage("drop", reconcile.CopyState(reconcile.CopyStep, "copy the state to the control planes", r.copyState(look.Inventory)))
	p.AddStage("drop", r.onEachMachine(plan.Delete, "accept only the new login key", r.revokeRetired)...)
	p.AddStage("drop", finishStep(env, r.finish))
	return p, p.Seal()
}

// machinesWithLoginKey lists the machines that slipway made or adopted, and refuses unless all answer or are skipped.
// The user's own hosts take the user's key.
func machinesWithLoginKey(ctx context.Context, env *ops.Env, inv *model.Inventory) (names, skipped []string, _ error) {
	st := inv.State
	names = slices.Sorted(maps.Keys(inv.SelfJoined))
	for _, name := range names {
		if !st.HasNode(name) {
			return nil, nil, fail.Refused.Errorf("%s has joined by itself with the old key, and is not adopted yet", name).
				Then("run slipway apply, which adopts it, and then slipway rotate login-key")
		}
	}
	if !inv.Provided.UserOwned {
		names = slices.AppendSeq(names, maps.Keys(st.Infra.Machines))
	}
	if st.Infra.Bastion.ID != "" {
		names = append(names, infra.Bastion)
	}
	slices.Sort(names)
	skipped = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !inv.IsSkipped(name) })
	names = slices.DeleteFunc(names, inv.IsSkipped)
	unreachable := env.Remote.Unreachable(ctx, names)
	if len(unreachable) == 0 {
		return names, skipped, nil
	}
	next := "run slipway apply, which starts a machine that is stopped and makes one that is gone"
	if !slices.Contains(unreachable, infra.Bastion) {
		next += lifecycle.OfferSkip(inv, unreachable)
	}
	const text = "slipway cannot log in to %s, where the old key would stay"
	return nil, nil, fail.Refused.Errorf(text, strings.Join(unreachable, ", ")).Then("%s", next)
}

type loginRotation struct {
	env *ops.Env
	// machines get the new key now. The state notes for the skipped ones that they still have the old.
	machines, skipped []string
}

// catchUpSteps finish the earlier rotations that a machine has missed, so that all start from the same key.
func (r loginRotation) catchUpSteps() (steps []plan.Step) {
	st := r.env.Store.Read()
	for _, name := range r.machines {
		if !st.Nodes[name].OldLogin.IsZero() {
			steps = append(steps, reconcile.UpdateLogin(name, r.env.NewRunner().UpdateLogin))
		}
	}
	return steps
}

// copyState returns the function that gives the state to the control planes that are not skipped.
func (r loginRotation) copyState(inv *model.Inventory) func(context.Context) error {
	controlPlanes := slices.DeleteFunc(inv.State.With(config.ControlPlane), inv.IsSkipped)
	return func(ctx context.Context) error {
		return r.env.Copies.SwapOn(ctx, controlPlanes, func(_ string, swap func() error) error { return swap() })
	}
}

// finish ends the rotation. A machine that was skipped only after the switch has both keys.
func (r loginRotation) finish(st *record.State) {
	for _, name := range r.skipped {
		st.KeepOldLogin(name, "", st.LoginRotation.Retired)
	}
	st.LoginRotation = record.LoginRotation{}
}

func (r loginRotation) newKeyStep() plan.Step {
	return reconcile.SaveState(r.env.Spec, []plan.Change{{Action: plan.Create, Subject: "SSH login key"}}, func(ctx context.Context) error {
		key, err := pki.NewSSHKey()
		if err != nil {
			return err
		}
		return r.env.Store.Update(ctx, func(st *record.State) { st.LoginRotation.Next = cmp.Or(st.LoginRotation.Next, key) })
	})
}

func (r loginRotation) onEachMachine(action plan.Action, summary string, work func(context.Context, host.Conn) error) []plan.Step {
	var steps []plan.Step
	for _, name := range r.machines {
		steps = append(steps, plan.Step{
			ID: reconcile.NodeStep(name, "login"), Node: name, Summary: summary,
			Changes: []plan.Change{{Action: action, Subject: "authorized key"}},
			Next:    loginAgain,
			Run:     func(ctx context.Context) error { return work(ctx, r.env.Remote.Host(name)) },
		})
	}
	return steps
}

func (r loginRotation) allowNext(ctx context.Context, conn host.Conn) error {
	st := r.env.Store.Read()
	current, currentErr := pki.SSHPublicKey(st.LoginKey)
	next, nextErr := pki.SSHPublicKey(st.LoginRotation.Next)
	if err := errors.Join(currentErr, nextErr); err != nil {
		return err
	}
	return node.AllowLogin(ctx, conn, current, next)
}

func (r loginRotation) revokeRetired(ctx context.Context, conn host.Conn) error {
	return node.RevokeLogin(ctx, conn, r.env.Store.Read().LoginRotation.Retired)
}

func (r loginRotation) switchStep() plan.Step {
	return plan.Step{
		ID: reconcile.StateStep, Summary: "log in with the new key, and save it as slipway's", Phase: plan.Saving,
		Changes: []plan.Change{{Action: plan.Update, Subject: "SSH login key"}},
		Next:    loginAgain,
		Run:     r.switchKey,
	}
}

// switchKey logs in to every machine anew with the next key, and only then makes that the state's.
func (r loginRotation) switchKey(ctx context.Context) error {
	env, st := r.env, r.env.Store.Read()
	retired, err := pki.SSHPublicKey(st.LoginKey)
	if err != nil {
		return err
	}
	if err := env.Rewire(st.LoginRotation.Next); err != nil {
		return err
	}
	if _, err := env.Observer().Machines(ctx, observe.Query{}); err != nil {
		return err
	}
	err = wait.All(r.machines, func(name string) error {
		if err := env.Remote.AwaitLogin(ctx, name, remote.RunningLogin); err != nil {
			return fmt.Errorf("%s does not accept the new key: %s", name, fail.Headline(err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return env.Store.Update(ctx, func(st *record.State) {
		for _, name := range r.skipped {
			st.KeepOldLogin(name, st.LoginKey, retired)
		}
		st.LoginKey = st.LoginRotation.Next
		st.LoginRotation = record.LoginRotation{Retired: retired}
	})
}
