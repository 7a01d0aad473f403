package rollout

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/model"
	"slipway/internal/node"
)

// linkAttempts is how often a step is tried on a machine whose link keeps breaking.
const linkAttempts = 3

// Send implements reconcile.Runner. If the link breaks, Converge sends the programs instead.
func (s *Stage) Send(ctx context.Context, w *model.Work, service string) error {
	run := s.nodes[w.Name]
	if run.linkBroke.Load() {
		return nil
	}
	deltas, err := s.finalDeltas(ctx, w)
	if err == nil {
		err = s.uploadingInstaller(w).Stage(ctx, deltaOf(deltas, service))
	}
	if errors.Is(err, host.ErrBroken) {
		run.linkBroke.Store(true)
		return nil
	}
	return err
}

// Converge implements reconcile.Runner. It goes on through restarts of the machine.
func (s *Stage) Converge(ctx context.Context, w *model.Work, service string) error {
	err := s.despiteBrokenLinks(w.Name, service, func() error { return s.converge(ctx, w, service) })
	return s.resumeAfter(ctx, w, service, err)
}

func (s *Stage) converge(ctx context.Context, w *model.Work, service string) error {
	// After a broken link the machine may have rebooted, so it is read again, and sent its programs again.
	linkBroke := s.nodes[w.Name].linkBroke.Load()
	compare := s.finalDeltas
	if linkBroke {
		compare = s.compareAgain
	}
	deltas, err := compare(ctx, w)
	if err != nil {
		return err
	}
	d := deltaOf(deltas, service)
	if len(d.Changes) == 0 {
		return s.installer(w.Name).AwaitHealth(ctx, d.Service)
	}
	if linkBroke || w.Unread() {
		if err := s.uploadingInstaller(w).Stage(ctx, d); err != nil {
			return err
		}
	}
	return s.install(ctx, w, d)
}

// install restarts a service on its new files, once the rest of the cluster can do without it.
func (s *Stage) install(ctx context.Context, w *model.Work, d node.Delta) error {
	service := d.Service
	if err := s.awaitPeers(ctx, w, service); err != nil {
		return err
	}
	if service.ActiveLate && s.t.APIIsDown() {
		// Its unit turns active only once an API server answers, and those wait for this step.
		d.Service = new(*service)
		d.Service.MustBeActive = false
	}
	d.Serving = w.InUse(service.Name)
	d.OneWay = s.upgradesData(d)
	installer := s.installer(w.Name)
	works := s.workCheck(ctx, w, service)
	installer.Verify = s.verifier(w, d, works)
	installer.VerifyRollback = s.rollbackVerifier(w, service, works)
	if hook := s.hook(w, service); hook != nil {
		d.BeforeStart = func(ctx context.Context) error { return installer.Conn.Run(ctx, hook.Command) }
	}

	if d.Serving && service.Is(distro.Etcd) {
		s.MoveEtcdLeader(ctx, w.Name)
	}
	if err := s.suspend(ctx, w, service.Name); err != nil {
		return err
	}
	if d.OneWay {
		if err := s.noteReached(ctx, service); err != nil {
			return err
		}
	}
	beforeStamp := func() error {
		if service.Is(distro.Etcd) && (!d.Fresh || s.t.Stage.Restore != nil) {
			s.clearUnseenAlarm(ctx, w.Name)
		}
		return s.recordHealthy(ctx, w, service)
	}
	if err := installer.Install(ctx, d, beforeStamp); err != nil {
		return err
	}
	if d.Serving || d.Fresh || !s.restartsElsewhere(service) {
		return nil
	}
	// Instances that are in use are about to restart, in the belief that this one is repaired.
	_, err := installer.AwaitSteady(ctx, []node.Service{*service}, node.WatchTime)
	return err
}

// hook returns the hook that the plan showed for the service, or nil. It is made again with the machine's real facts.
func (s *Stage) hook(w *model.Work, service *node.Service) *distro.Hook {
	if s.t.BeforeStart(w, w.Node.Node, service) == nil {
		return nil
	}
	_, n := s.final(w.Name)
	return s.t.BeforeStart(w, n, service)
}

// recordHealthy saves what follows from the service's health, before it is stamped.
func (s *Stage) recordHealthy(ctx context.Context, w *model.Work, service *node.Service) error {
	if err := s.noteReached(ctx, service); err != nil {
		return err
	}
	if service.Data == "" || s.t.Before.Nodes[w.Name].HoldsData {
		return nil
	}
	return s.recordMember(ctx, w)
}

// restartsElsewhere reports whether the stage restarts the service on a node where it is in use.
func (s *Stage) restartsElsewhere(service *node.Service) bool {
	return slices.ContainsFunc(s.t.Work, func(w *model.Work) bool { return w.InUse(service.Name) })
}

// uploadingInstaller returns an installer whose transfers share a command, and are compressed if the machine can unpack them.
func (s *Stage) uploadingInstaller(w *model.Work) node.Installer {
	installer := s.installer(w.Name)
	installer.Uploader = &s.nodes[w.Name].uploader
	if _, n := s.final(w.Name); n.Facts.Zstd && s.Supply.Packer != nil {
		installer.Pack = s.Supply.Packer.Pack
	}
	return installer
}

// finalDeltas compares the node's services, with nothing unknown, with what the plan saw. It does so once.
// A later stage was planned from a prediction, so there the machine is read first.
func (s *Stage) finalDeltas(ctx context.Context, w *model.Work) (deltas []node.Delta, err error) {
	run := s.nodes[w.Name]
	err = run.comparing.Do(ctx, func() (err error) {
		switch {
		case run.deltas != nil:
		case s.t.Predicted:
			run.deltas, err = s.compareAgain(ctx, w)
		default:
			run.deltas, err = s.compareWith(w, run.seen)
		}
		deltas = run.deltas
		return err
	})
	return deltas, err
}

func (s *Stage) compareWith(w *model.Work, seen *node.Observed) ([]node.Delta, error) {
	services, err := s.Spec.Distro.Services(s.final(w.Name))
	if err != nil {
		return nil, err
	}
	return s.t.Deltas(w.Node, services, seen, s.Store.Read().Verified), nil
}

func (s *Stage) compareAgain(ctx context.Context, w *model.Work) ([]node.Delta, error) {
	if err := s.awaitBoot(ctx, w.Name); err != nil {
		return nil, err
	}
	services, seen, err := s.read(ctx, w)
	if err != nil {
		return nil, err
	}
	return s.t.Deltas(w.Node, services, seen, s.Store.Read().Verified), nil
}

// deltaOf returns an empty delta for a service that has none, such as a retired one that is gone by now.
func deltaOf(deltas []node.Delta, service string) node.Delta {
	if i := slices.IndexFunc(deltas, func(d node.Delta) bool { return d.Service.Name == service }); i >= 0 {
		return deltas[i]
	}
	return node.Delta{Service: &node.Service{Name: service}}
}

// despiteBrokenLinks repeats work on a machine whose link breaks.
func (s *Stage) despiteBrokenLinks(machine, subject string, work func() error) error {
	for attempt := 1; ; attempt++ {
		err := work()
		if !errors.Is(err, host.ErrBroken) || attempt == linkAttempts {
			return err
		}
		s.Log.Warn("trying again", "node", machine, "service", subject, "after", err)
		s.nodes[machine].linkBroke.Store(true)
	}
}
