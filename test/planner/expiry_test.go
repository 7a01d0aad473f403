package planner

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/pki"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

func TestExpiredMembersRestartTogetherEvenAfterAKill(t *testing.T) {
	eachShape(t, ownKeys, func(t *testing.T, f *sim.File, random *rand.Rand) {
		f.Extra = "pki: {validity: 3h}\n"
		w := created(t, f)
		// A renewal may have saved its certificates and reached no node, before or after the old ones ended.
		for _, killedAt := range []time.Duration{pick(random, 0, 190*time.Minute), 150 * time.Minute} {
			if killedAt > 0 {
				w.Wait(killedAt)
				killIn(t, w, sim.Apply(), reconcile.CopyStep)
			}
			w.Wait(200*time.Minute - killedAt)

			g := graphOf(t, w.Do(sim.Apply().WithOutage())[0])
			assert.Check(t, cmp.Contains(warningsOf(g.Plan), "have expired"))
			for _, n := range nodesWith(f, config.Etcd) {
				g.assertWaits("cluster/renewed", n.step(distro.Etcd))
				for _, peer := range nodesWith(f, config.Etcd) {
					waits := g.waits(n.step(distro.Etcd), peer.step(distro.Etcd))
					assert.Assert(t, !waits, "%s waits for %s, which it needs for quorum", n.name, peer.name)
				}
			}
			assert.Check(t, w.SavedState().OldCertsExpireAt.IsZero())
		}
		assert.Check(t, !strings.Contains(warningsOf(w.Plan()), "have expired"))
	})
}

func TestAnExpiredCAIsReplacedInOneStage(t *testing.T) {
	eachShape(t, ownKeys, func(t *testing.T, f *sim.File, _ *rand.Rand) {
		w := created(t, f)
		old := w.SavedState().Secrets
		w.Wait(11 * year)
		assertRefused(t, w, sim.Renew(), "a CA has expired")

		p := w.Do(sim.Rotate(pki.CAs).WithOutage())[0]
		p.AssertOrder("drop:"+reconcile.StateStep, "drop:"+reconcile.CertificatesStep, "drop:cluster/rotated")
		for _, step := range p.Steps {
			assert.Equal(t, step.Stage, "drop")
		}
		assert.Check(t, cmp.Contains(warningsOf(p), "restart on all nodes together"))
		now := w.SavedState().Secrets
		assert.Check(t, now.Rotation == nil && now.Bridges == "")
		assert.Check(t, !pki.Holds(now.Trusted(pki.ClusterCA), old.Cluster.Cert))
	})
}

func TestAWorkerThatHasGoneDoesNotHoldUpRenewalAfterExpiry(t *testing.T) {
	for _, distribution := range ownKeys {
		t.Run(distribution, func(t *testing.T) {
			f := sim.HighlyAvailable(sim.Local, distribution)
			f.Pools = append(f.Pools, sim.Pool{Name: "extra", Roles: []config.Role{config.Worker}})
			w := created(t, f)
			w.BootWorker("gone", "192.0.2.9", userDataFor(w, "extra"))
			w.Wait(2 * time.Minute)
			adoption := w.Apply()
			assert.Assert(t, w.SavedState().HasNode("gone"), warningsOf(adoption))
			w.Machine("gone").Delete()
			assertRefused(t, w, sim.Renew(), "kubectl delete node gone")

			w.Wait(400 * day)
			p := preview(t, w, sim.Renew())
			assert.Check(t, cmp.Contains(warningsOf(p), "gone is left out"))
			p.AssertOrder("node/cp-3/kube-apiserver", "cluster/renewed")
			for _, step := range p.Steps {
				assert.Check(t, step.Node != "gone", "%s: %v", step.ID, step.Changes)
			}
		})
	}
}

func TestStatusWarnsInProportionToALifetime(t *testing.T) {
	type moment struct {
		age              time.Duration
		warning, problem string
	}
	for validity, moments := range map[string][]moment{
		"3h": {
			{time.Hour, "", ""},
			{130 * time.Minute, "certs renew", ""},
			{4 * time.Hour, "", "expired\nnext: run `slipway certs renew`"},
		},
		"8760h":  {{240 * day, "", ""}, {250 * day, "expires in 114 days", ""}},
		"99999h": {{3000 * day, "", ""}, {3400 * day, "rotate ca", ""}, {3700 * day, "", "expired\nnext: run `slipway rotate ca`"}},
	} {
		f := sim.Small(sim.Local, sim.Plain)
		f.Extra = "pki: {validity: " + validity + "}\n"
		w := created(t, f)
		var age time.Duration
		for _, at := range moments {
			w.Wait(at.age - age)
			age = at.age
			status := w.Status()
			check := func(lines []string, want string) {
				lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "certificate ") })
				said := strings.Join(lines, "\n")
				assert.Check(t, (said == "") == (want == "") && strings.Contains(said, want), "%s after %s: %q", validity, age, said)
			}
			check(status.Warnings, at.warning)
			check(status.Problems, at.problem)
		}
	}
}
