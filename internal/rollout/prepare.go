package rollout

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/observe"
	"slipway/internal/preflight"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// Inspect implements reconcile.Runner.
func (s *Stage) Inspect(ctx context.Context, w *model.Work) error {
	if err := s.awaitBoot(ctx, w.Name); err != nil {
		return err
	}
	// The first boot may have restarted sshd.
	if err := s.Remote.AwaitLogin(ctx, w.Name, wait.Stretched(ctx, remote.BootLogin)); err != nil {
		return err
	}
	// The limit is long, because programs for other machines may be filling the link.
	ctx = host.WithReadLimit(ctx, remote.BootLogin)
	facts, err := s.Remote.Host(w.Name).Facts(ctx)
	if err != nil {
		return err
	}
	s.noteFacts(w.Name, facts)
	services, seen, err := s.read(ctx, w)
	if err != nil {
		return err
	}
	if err := s.preflight(ctx, w, services, seen); err != nil {
		return err
	}
	if err := s.checkForeseen(w, services); err != nil {
		return err
	}
	run := s.nodes[w.Name]
	return run.comparing.Do(ctx, func() error {
		run.seen = seen
		return nil
	})
}

func (r *Runner) awaitBoot(ctx context.Context, machine string) error {
	if err := r.Remote.AwaitLogin(ctx, machine, wait.Stretched(ctx, remote.BootLogin)); err != nil {
		return err
	}
	return r.Remote.Host(machine).AwaitBoot(ctx)
}

// read renders the node's services with nothing unknown, and reads what its machine holds of them.
func (s *Stage) read(ctx context.Context, w *model.Work) ([]node.Service, *node.Observed, error) {
	services, err := s.Spec.Distro.Services(s.final(w.Name))
	if err != nil {
		return nil, nil, err
	}
	seen, err := node.Observe(ctx, s.Remote.Host(w.Name), services)
	if err != nil {
		return nil, nil, err
	}
	return services, seen, s.t.CheckData(w.Node, services, seen)
}

// preflight judges a machine that could not be read for the plan. It tries no dials, since its peers may not exist yet.
func (s *Stage) preflight(ctx context.Context, w *model.Work, services []node.Service, seen *node.Observed) (err error) {
	cluster, n := s.final(w.Name)
	judged := preflight.Host{Node: n, Services: services}
	if !w.Leaving {
		judged.Lacks = seen.Lacks(w.Services)
	}
	if w.ExaminesVitals(seen, n.Facts, s.t.Stage.Restore != nil) {
		judged.Vitals, _, err = observe.Vitals(ctx, s.Remote.Host(w.Name), cluster, n, s.t.Before.Secrets)
		if err != nil {
			return err
		}
	}
	report := preflight.Check(cluster, []preflight.Host{judged})
	for _, warning := range report.Warnings() {
		s.Log.Warn(warning)
	}
	if problems := report.List(); problems != nil {
		return fail.Failed.Errorf("preflight failed:%w", problems).Then("fix each of these, then run the command again")
	}
	return nil
}

// checkForeseen fails if the machine needs a package or a service that the plan did not show, having guessed its facts.
func (s *Stage) checkForeseen(w *model.Work, services []node.Service) error {
	var unforeseen []string
	if len(s.t.Packages(w.Node)) == 0 {
		unforeseen = base.Packages(s.final(w.Name)).Names
	}
	for _, service := range services {
		if w.Service(service.Name) == nil {
			unforeseen = append(unforeseen, service.Title)
		}
	}
	if len(unforeseen) == 0 {
		return nil
	}
	return fail.Failed.Errorf("the machine needs what the plan did not show: %s", strings.Join(unforeseen, ", ")).
		Then("run the command again, now that it can be read")
}

// Claim implements reconcile.Runner.
func (s *Stage) Claim(ctx context.Context, w *model.Work) error {
	claim := node.Claim{UID: s.t.Before.UID, Joined: w.HoldsCA}
	// The host may have units of its own that the cluster would displace.
	if w.Has(config.Etcd) {
		claim.Units = append(claim.Units, base.EtcdUnit)
	}
	if w.RunsPods() {
		claim.Units = append(claim.Units, base.RuntimeUnit)
	}
	err := claim.Acquire(ctx, s.Remote.Host(w.Name))
	if node.ClaimedByAnother(err) {
		return fmt.Errorf("this host: %w", infra.ErrTaken)
	}
	return err
}

// InstallPackages implements reconcile.Runner. A machine that was not there to be read may turn out to have them.
func (s *Stage) InstallPackages(ctx context.Context, w *model.Work) error {
	lacking := base.Packages(s.final(w.Name))
	if len(lacking.Names) == 0 {
		return nil
	}
	return lacking.Install(ctx, s.Remote.Host(w.Name))
}

// Pull implements reconcile.Runner.
func (s *Stage) Pull(ctx context.Context, w *model.Work, images []artifact.Ref) error {
	return s.despiteBrokenLinks(w.Name, "images", func() error { return s.installer(w.Name).Pull(ctx, images) })
}
