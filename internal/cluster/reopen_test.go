package cluster

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/hetzner"
	"slipway/internal/infra/hetzner/fakehetzner"
	"slipway/internal/infra/infratest"
	"slipway/internal/plan"
)

// shutOut is a real provider whose machines never answer.
type shutOut struct{ *cloud.Provider }

func (p shutOut) Observe(ctx context.Context, _ infra.Query) (infra.Observation, error) {
	seen, err := p.Provider.Observe(ctx, infra.Query{Record: p.Store.Read()})
	return shutOutObservation{seen}, err
}

func (p shutOut) Sketch(infra.Record) *infra.Layout             { return p.Provider.Sketch(p.Store.Read()) }
func (shutOut) Attach(context.Context) (infra.Connector, error) { return fakeObservation{}, nil }

type shutOutObservation struct{ infra.Observation }

func (shutOutObservation) Conn(machine string) *host.SSH { return fakeObservation{}.Conn(machine) }

func onHetzner(t *testing.T, test func(*cloudtest.World)) {
	cloudtest.Subject{
		Driver: hetzner.New, Provider: "hetzner", Location: "location: fsn1",
		Fake: func(_ *testing.T, settings cloudtest.Settings) cloudtest.Fake { return fakehetzner.New(settings) },
	}.Run(t, cloudtest.Settings{Delay: time.Second}, func(w *cloudtest.World) {
		isolate(w.T)
		w.Pools = append(w.Pools, infratest.Pool{Name: "inner", Roles: "worker", Count: 2, Keys: "private: true"})
		test(w)
	})
}

func openShutOut(w *cloudtest.World) *Cluster {
	cfg := w.Config()
	cfg.State.Path = w.T.TempDir()
	c, err := Open(w.T.Context(), cfg, Options{Log: slog.New(slog.DiscardHandler), Now: time.Now})
	assert.NilError(w.T, err)
	c.provider, c.source = shutOut{w.Open().(*cloud.Provider)}, fakeSource{}
	return c
}

func planShutOut(w *cloudtest.World) (*plan.Plan, error) {
	c := openShutOut(w)
	defer c.Close()
	return c.Plan(w.T.Context())
}

func TestANodeBehindASilentBastionIsNotTakenForDead(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		w.Apply()
		c := openShutOut(w)
		defer c.Close()
		layout, err := c.observeMachines(w.T.Context())
		assert.NilError(w.T, err)
		_, err = c.departuresOf(w.T.Context(), layout, "inner-1")
		assert.ErrorContains(w.T, err, "the bastion does not answer")
		public, err := c.departuresOf(w.T.Context(), layout, "work-1")
		assert.NilError(w.T, err)
		assert.Check(w.T, public.leavers[0].away != nil)
	})
}

func TestApplyRepairsTheWayToNodesThatItCannotReach(t *testing.T) {
	for name, c := range map[string]struct {
		mishap func(*cloudtest.World)
		step   string
	}{
		"this computer's address changed": {func(w *cloudtest.World) { w.Keys = append(w.Keys, "allow: {ssh: [203.0.113.0/24]}") }, "infra/firewall/prod-control"},
		"the bastion was deleted":         {func(w *cloudtest.World) { w.Fake.DeleteServer("prod-bastion") }, infra.MachineStep(infra.Bastion)},
		"the bastion was stopped":         {func(w *cloudtest.World) { w.Fake.StopServer("prod-bastion") }, infra.MachineStep(infra.Bastion)},
	} {
		t.Run(name, func(t *testing.T) {
			onHetzner(t, func(w *cloudtest.World) {
				w.Apply()
				c.mishap(w)
				// Neither a node that is to come nor one that is to go may be touched unseen.
				w.Pools[1].Count, w.Pools[2].Count = 2, 1
				p, err := planShutOut(w)
				assert.NilError(w.T, err)
				assert.Check(w.T, cmp.Contains(plan.IDs(p.Steps), c.step))
				assert.Check(w.T, cmp.Contains(strings.Join(p.Warnings, "\n"), "inner-1"))
				assert.Check(w.T, cmp.Len(p.Removes, 0))
				servers := slices.Sorted(slices.Values(append(w.Names("server"), "prod-bastion")))
				p.Steps = slices.DeleteFunc(p.Steps, func(step plan.Step) bool { return step.ID == reopenedStep })
				assert.NilError(w.T, plan.Run(w.T.Context(), p, nil))
				assert.DeepEqual(w.T, w.Names("server"), slices.Compact(servers))
				assert.Check(w.T, !slices.Contains(plan.IDs(w.Plan().Steps), c.step))

				_, err = planShutOut(w)
				assert.ErrorContains(w.T, err, "preflight failed", "with nothing left to repair, the nodes are at fault")
			})
		})
	}
}

func TestASavedPlanNoticesEveryKeyOfTheCloud(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		seen := map[string]bool{}
		for _, key := range []string{"labels: {team: a}", "labels: {team: b}", "publicNet: {ipv6: false}"} {
			w.Keys = []string{w.Subject.Location, key}
			p, err := planShutOut(w)
			assert.NilError(w.T, err)
			assert.Check(w.T, !seen[p.Document().Fingerprint], key)
			seen[p.Document().Fingerprint] = true
		}
	})
}
