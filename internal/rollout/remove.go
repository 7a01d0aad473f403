package rollout

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// CheckVolumes implements reconcile.Runner.
func (r *Runner) CheckVolumes(ctx context.Context, controlPlanes []string, name string, allowed model.Claims) error {
	return r.Remote.WithAPI(ctx, controlPlanes, "the list of volumes on "+name, func(ctx context.Context, server remote.Server) error {
		found, err := server.LocalClaims(ctx, name)
		if err != nil {
			return err
		}
		unplanned := slices.DeleteFunc(model.NewClaims(r.Store.Read(), found).Names(), func(claim string) bool {
			return slices.Contains(allowed.Names(), claim)
		})
		if len(unplanned) == 0 {
			return nil
		}
		return wait.Permanent(
			fail.Failed.Errorf("%s holds the data of %s, which the plan did not name, so it was kept", name, strings.Join(unplanned, ", ")).
				Then("move that data and delete the claim, or run the command again with --allow-remove %s added",
					strings.Join(unplanned, ",")))
	})
}

// Retire implements reconcile.Runner. The API server stops while its etcd still answers, so that it hands its clients over.
func (r *Runner) Retire(ctx context.Context, leaving *model.Removal) error {
	if err := r.markHalfRemoved(ctx, leaving.Name); err != nil || leaving.Server == nil {
		return err
	}
	return r.installer(leaving.Name).Stop(ctx, leaving.Server)
}

// retireMember is Retire for a node that etcd still lists. A server that runs the member itself still starts at boot,
// because the others may have no quorum without it.
func (r *Runner) retireMember(ctx context.Context, leaving *model.Removal) error {
	if leaving.Server == nil || !r.Spec.Distro.Etcd().JoinsItself() {
		return r.Retire(ctx, leaving)
	}
	if err := r.markHalfRemoved(ctx, leaving.Name); err != nil {
		return err
	}
	return r.installer(leaving.Name).StopUntilBoot(ctx, leaving.Server)
}

func (r *Runner) markHalfRemoved(ctx context.Context, name string) error {
	return r.Store.Update(ctx, func(st *record.State) {
		st.EditNode(name, func(n *record.Node) { n.HalfRemoved = true })
	})
}

// Uninstall implements reconcile.Runner. It needs nothing of the file.
func (r *Runner) Uninstall(ctx context.Context, name string) error {
	if err := r.Remote.AwaitLogin(ctx, name, remote.RunningLogin); err != nil {
		return fail.Failed.Errorf("the host still holds the cluster's keys and services: %w", err).
			Then("bring it back and run the command again; to give up on a destroy whose host is gone for good, delete %s",
				r.Store.Location())
	}
	machine, st := r.Remote.Host(name), r.Store.Read()
	facts, err := machine.Facts(ctx)
	switch {
	case err != nil:
		return err
	case facts.Cluster == "":
		// A host that has the cluster's CA is the cluster's, even without a marker.
		vitals, err := machine.Vitals(ctx)
		if err != nil || !preflight.Ours(st.Secrets, vitals.CAs) {
			return err
		}
		if err := (node.Claim{UID: st.UID, Joined: true}).Acquire(ctx, machine); err != nil {
			return err
		}
	case facts.Cluster != st.UID:
		r.Log.Warn(name + " belongs to another slipway cluster, so it was left as it is")
	}
	return node.Uninstall(ctx, machine, st.UID)
}

// Forget implements reconcile.Runner.
func (r *Runner) Forget(ctx context.Context, controlPlanes []string, leaving *model.Removal) error {
	if leaving.HasKubelet && len(controlPlanes) > 0 {
		what := "the API to delete Node " + leaving.Name
		err := r.Remote.WithAPI(ctx, controlPlanes, what, func(ctx context.Context, server remote.Server) error {
			return deleteNode(ctx, server, leaving)
		})
		if err != nil {
			return err
		}
	}
	return r.Store.Update(ctx, func(st *record.State) {
		st.Forget(leaving.Name)
		st.KeepPin(leaving.Name, leaving.Pin)
	})
}

// deleteNode deletes the Node. It keeps the record of the drain if the node returns, since some workloads may be waiting for that.
func deleteNode(ctx context.Context, api remote.API, leaving *model.Removal) error {
	if err := api.DeleteNode(ctx, leaving.Name); err != nil {
		return err
	}
	if leaving.Returns {
		return api.NoteReplaced(ctx, leaving.Name)
	}
	return api.ForgetDrain(ctx, leaving.Name)
}
