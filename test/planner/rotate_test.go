package planner

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/pki"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

// ownKeys are the distributions whose keys and certificates are all slipway's.
var ownKeys = []string{sim.Plain, sim.Kubeadm}

func TestARotationRollsEachStageAndChecksItBeforeTheNext(t *testing.T) {
	gates := map[pki.Kind]string{
		pki.CAs:            "switch:cluster/served",
		pki.ServiceAccount: "tokens:cluster/pod-tokens",
		pki.Encryption:     "switch:cluster/secrets",
	}
	eachShape(t, ownKeys, func(t *testing.T, f *sim.File, random *rand.Rand) {
		w := created(t, f)
		for kind, gate := range gates {
			g := graphOf(t, preview(t, w, sim.Rotate(kind)))
			g.assertWaits("drop:"+reconcile.StateStep, gate)
			assert.Equal(t, g.Has("trust:cluster/root-ca"), kind == pki.CAs)
			if kind == pki.CAs {
				g.assertWaits("switch:"+reconcile.StateStep, "trust:cluster/root-ca")
			}
			checkRotationStages(g, gate)
			checkRotationRestarts(g, f, kind)
		}

		p := w.Do(sim.Rotate(pick(random, pki.CAs, pki.ServiceAccount, pki.Encryption)))[0]
		for _, step := range p.Steps {
			shown := fmt.Sprint(step.Changes)
			assert.Assert(t, !strings.Contains(shown, "PRIVATE KEY"), step.ID)
		}
		w.AssertSettled()
	})
}

func checkRotationStages(g graph, gate string) {
	const last = "drop:" + reconcile.FinalCopyStep
	for _, step := range g.Steps {
		// The stage that only restarts the kubelets changes no key.
		if step.Stage != "tokens" {
			g.assertWaits(step.ID, step.Stage+":"+reconcile.StateStep)
		}
		g.assertWaits(last, step.ID)
		if step.ID != last {
			g.assertWaits("drop:cluster/rotated", step.ID)
		}
		if step.Node != "" && step.Stage == "switch" {
			g.assertWaits(gate, step.ID)
		}
	}
}

func checkRotationRestarts(g graph, f *sim.File, kind pki.Kind) {
	for _, n := range nodesOf(f) {
		assert.Equal(g.t, g.Has("tokens:"+n.step(distro.Kubelet)), kind == pki.ServiceAccount && n.hasKubelet(), n.name)
	}
	for _, stage := range []string{"trust:", "switch:", "drop:"} {
		for component, role := range roleOf {
			var restarts []string
			for _, n := range nodesOf(f) {
				id := stage + n.step(component)
				assert.Equal(g.t, g.Has(id), n.has(role) && (kind == pki.CAs || component == distro.APIServer), id)
				if !g.Has(id) {
					continue
				}
				for _, other := range restarts {
					g.assertApart(id, other)
				}
				restarts = append(restarts, id)
			}
		}
	}
}

func TestRKE2RestartsItsServersOneAtATimeForEachStageOfItsKey(t *testing.T) {
	eachShape(t, []string{sim.RKE2}, func(t *testing.T, f *sim.File, _ *rand.Rand) {
		w := created(t, f)
		g := graphOf(t, w.Do(sim.Rotate(pki.Encryption))[0])
		var earlier []string
		for _, stage := range []distro.KeyStage{distro.KeyPrepared, distro.KeyRotated, distro.KeySettled} {
			var restarts []string
			for _, n := range nodesOf(f) {
				id := string(stage) + ":" + n.stepFor(distro.APIServer)
				if n.isWorkerOnly() {
					assert.Assert(t, !g.Has(id))
					continue
				}
				g.assertWaits(id, earlier...)
				for _, other := range restarts {
					g.assertApart(id, other)
				}
				restarts = append(restarts, id)
			}
			earlier = restarts
		}
		w.AssertSettled()
	})
}

func TestARotationResumesAndExcludesOthers(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Local, sim.Plain))
	old := w.SavedState().Secrets.EncryptionKey
	result := w.Try(sim.Rotate(pki.Encryption).KilledIn("switch:node/cp-2/kube-apiserver", 0))
	assert.Assert(t, result.Killed, result.Err)
	next := w.SavedState().Secrets.EncryptionKey
	assert.Assert(t, next != old)
	for _, step := range result.Plans[0].Steps {
		shown := fmt.Sprint(step.Changes)
		assert.Assert(t, !strings.Contains(shown, old) && !strings.Contains(shown, next), step.ID)
	}

	assertRefused(t, w, sim.Rotate(pki.CAs), "encryption key has not finished")

	p := w.Do(sim.Rotate(pki.Encryption))[0]
	assert.Equal(t, p.Steps[0].Stage, "switch")
	assert.Check(t, !p.Has("switch:"+reconcile.StateStep), "the switch was saved again")
	p.AssertOrder("switch:node/cp-2/kube-apiserver", "drop:"+reconcile.StateStep)
	assert.Assert(t, slices.Equal(w.SavedState().Secrets.EncryptionKeys(), []string{next}))
}
