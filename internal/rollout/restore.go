package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"

	"slipway/internal/kube"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// BackUpReplaced implements reconcile.Runner.
func (s *Stage) BackUpReplaced(ctx context.Context) error {
	restore := s.t.Stage.Restore
	return s.Backups.BeforeRestore(ctx, restore.NewestMember, restore.Replaced)
}

// RunProcedure implements reconcile.Runner.
func (s *Stage) RunProcedure(ctx context.Context, w *model.Work, describe model.Procedure) error {
	restore := s.t.Stage.Restore
	cluster, n := s.final(w.Name)
	procedure := describe(cluster, n, restore.Snapshot)

	installer := s.uploadingInstaller(w)
	// The tools do not stay, so their digests are not saved.
	installer.Fetch = s.Supply.Source.Fetch
	// A transfer of its own keeps it from waiting behind the node's programs.
	installer.Uploader = nil
	if procedure.Stop != "" {
		if err := installer.Stop(ctx, w.Service(procedure.Stop)); err != nil {
			return err
		}
	}
	if err := installer.StageTools(ctx, procedure.Tools); err != nil {
		return err
	}
	if procedure.Receive != nil {
		err := restore.ReadSnapshot(func(snapshot io.Reader) error { return installer.Conn.Run(ctx, procedure.Receive.Reading(snapshot)) })
		if err != nil {
			return err
		}
	}
	for _, command := range procedure.Commands {
		if err := installer.Conn.Run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

// StopServices implements reconcile.Runner.
func (s *Stage) StopServices(ctx context.Context, w *model.Work, services []*node.Service) error {
	return wait.All(services, func(service *node.Service) error { return s.installer(w.Name).Stop(ctx, service) })
}

// DeleteStaleNodes implements reconcile.Runner.
func (s *Stage) DeleteStaleNodes(ctx context.Context) error {
	return s.writeToAPI(ctx, "the removal of stale Nodes", func(ctx context.Context, api remote.API) error {
		nodes, err := api.Nodes(ctx)
		for name, live := range nodes {
			if s.t.IsStale(live) {
				err = errors.Join(err, api.DeleteNode(ctx, name))
			}
		}
		return err
	})
}

// RestartOwnPods implements reconcile.Runner. If a webhook has blocked a write, the clean-up stays due.
func (s *Stage) RestartOwnPods(ctx context.Context) error {
	for _, m := range s.t.Manifests {
		err := s.WithAPI(ctx, "the API to restart "+m.Title, func(ctx context.Context, server remote.Server) error {
			return s.restartPods(ctx, server, m)
		})
		if err != nil {
			return err
		}
	}
	if s.webhookBlocked.Load() {
		return nil
	}
	return s.Store.Update(ctx, func(st *record.State) { st.CleanupDue = false })
}

func (s *Stage) restartPods(ctx context.Context, api remote.API, m model.Manifest) error {
	if err := s.predecessorHealthy(ctx, api, m); err != nil {
		return err
	}
	mark := fmt.Sprint("restore-", s.Store.Read().RestoredRevision)
	var failures []error
	for _, object := range m.Objects {
		err := api.Restart(ctx, object, mark)
		if kube.WebhookDown(err) {
			// Its pods need no restart to work, but its status may still be the snapshot's.
			err = api.PodsReady(ctx, object)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
