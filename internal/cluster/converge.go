package cluster

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// linkAttempts is how often a step is tried on a machine whose link keeps breaking.
const linkAttempts = 3

func (p *planner) compresses(m *member) bool { return m.Facts.Zstd && p.packer != nil }

// delta returns the service's delta once nothing is unknown. An interrupted machine is read again for it.
func (p *planner) delta(ctx context.Context, m *member, service string, reread bool) (d node.Delta, err error) {
	var deltas []node.Delta
	if reread {
		deltas, err = p.reread(ctx, m)
	} else {
		m.final.once.Do(func() { m.final.turn = wait.NewTurn() })
		err = m.final.turn.Do(ctx, func() error {
			if !m.final.done {
				m.final.deltas, m.final.err = p.finalDeltas(ctx, m)
				m.final.done = true
			}
			deltas = m.final.deltas
			return m.final.err
		})
	}
	// A service that was being retired may be gone by now.
	if i := slices.IndexFunc(deltas, func(d node.Delta) bool { return d.Service.Name == service }); i >= 0 {
		return deltas[i], err
	}
	return node.Delta{Service: &node.Service{Name: service}}, err
}

// finalDeltas reads the machine only in a later stage, whose plan rests on what the earlier ones were to leave.
func (p *planner) finalDeltas(ctx context.Context, m *member) ([]node.Delta, error) {
	if p.previous != nil {
		return p.reread(ctx, m)
	}
	r := p.ledger.read()
	services, err := p.distro.Services(p.draft.final(r), m.Node)
	return p.deltas(m, services, m.seen, r.genuine), err
}

func (p *planner) reread(ctx context.Context, m *member) ([]node.Delta, error) {
	if err := p.awaitLogin(ctx, m.Name, bootLoginLimit); err != nil {
		return nil, err
	}
	if err := p.conn(m.Name).AwaitBoot(ctx); err != nil {
		return nil, err
	}
	r := p.ledger.read()
	services, err := p.distro.Services(p.draft.final(r), m.Node)
	if err != nil {
		return nil, err
	}
	seen, err := node.Observe(ctx, p.conn(m.Name), services)
	if err != nil {
		return nil, err
	}
	return p.deltas(m, services, seen, r.genuine), p.refuseLostData(m, services, seen)
}

// send stages the service's programs ahead of time. If the link breaks, converge sends them instead.
func (p *planner) send(ctx context.Context, m *member, service string) error {
	if m.interrupted.Load() {
		return nil
	}
	d, err := p.delta(ctx, m, service, false)
	if err == nil {
		err = p.upload(ctx, m, d)
	}
	if errors.Is(err, host.ErrBroken) {
		m.interrupted.Store(true)
		return nil
	}
	return err
}

func (p *planner) upload(ctx context.Context, m *member, d node.Delta) error {
	installer := p.installer(m.Name)
	if installer.Courier = &m.courier; p.compresses(m) {
		installer.Pack = p.packer.Pack
	}
	return installer.Stage(ctx, d)
}

// converge brings one service on one node to its wanted state, through restarts of the machine.
func (p *planner) converge(ctx context.Context, m *member, service string) error {
	for attempt := 1; ; attempt++ {
		interrupted := m.interrupted.Load()
		d, err := p.delta(ctx, m, service, interrupted)
		if err == nil {
			err = p.install(ctx, m, d, interrupted || m.unseen())
		}
		if !errors.Is(err, host.ErrBroken) || attempt == linkAttempts {
			return err
		}
		p.options.Log.Warn("trying again", "node", m.Name, "service", service, "after", err)
		m.interrupted.Store(true)
	}
}

func (p *planner) install(ctx context.Context, m *member, d node.Delta, unsent bool) error {
	installer := p.installer(m.Name)
	if len(d.Changes) == 0 {
		return installer.AwaitHealth(ctx, d.Service)
	}
	if unsent {
		if err := p.upload(ctx, m, d); err != nil {
			return err
		}
	}
	if err := p.awaitPeers(ctx, m, d.Service); err != nil {
		return err
	}
	d.Serving = m.serving[d.Service.Name]
	works := p.workCheck(ctx, m, d.Service)
	installer.Verify = p.verifier(m, d, works)
	installer.VerifyRollback = p.rollbackVerifier(m, d.Service, works)
	if d.Serving && d.Service.Is(distro.Etcd) {
		p.yieldLead(ctx, m.Name)
	}
	if err := p.suspend(ctx, m, d.Service.Name); err != nil {
		return err
	}
	if d.OneWay = p.upgradesData(d); d.OneWay {
		if err := p.noteReached(ctx, d.Service); err != nil {
			return err
		}
	}
	if before := p.beforeStart(m, d.Service); before != nil {
		d.BeforeStart = func(ctx context.Context) error { return installer.Conn.Run(ctx, before.Command) }
	}
	err := installer.Install(ctx, d, func() error {
		if err := p.noteReached(ctx, d.Service); err != nil {
			return err
		}
		if d.Service.Data == "" || p.before.Nodes[m.Name].HoldsData {
			return nil
		}
		return p.seat(ctx, m)
	})
	if err != nil || d.Serving || d.Fresh || !p.rolls(d.Service) {
		return err
	}
	// Instances that serve are about to restart, in the belief that this one is repaired.
	_, err = installer.AwaitSteady(ctx, []node.Service{*d.Service}, node.WatchTime)
	return err
}
