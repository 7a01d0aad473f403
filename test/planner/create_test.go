package planner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

func TestANewClusterStartsNothingBeforeWhatItNeeds(t *testing.T) {
	eachShape(t, distributions, func(t *testing.T, f *sim.File, _ *rand.Rand) {
		g := graphOf(t, sim.New(t, f.String()).Plan())
		again := sim.New(t, f.String()).Plan()
		assert.Equal(t, g.Document().Fingerprint, again.Document().Fingerprint, "the same file gave different plans")

		for _, step := range g.Steps {
			g.assertWaits(step.ID, reconcile.StateStep)
			g.assertWaits(reconcile.FinalCopyStep, step.ID)
			if step.ID != reconcile.FinalCopyStep {
				g.assertWaits(reconcile.ReadyStep, step.ID)
			}
			if !strings.HasPrefix(step.ID, "node/") {
				continue
			}
			if step.Phase != plan.Preparing {
				assert.Assert(t, g.waits(step.ID, reconcile.CopyStep), "%s may get a key that recover cannot find", step.ID)
			}
			if !strings.HasSuffix(step.ID, "/register") {
				g.assertWaits(step.ID, reconcile.CertificatesStep, infra.MachineStep(step.Node))
			}
			if service, sends := strings.CutSuffix(step.ID, "/send"); sends {
				g.assertWaits(service, step.ID)
			}
		}
		if f.Distribution == sim.RKE2 {
			checkNewRKE2Nodes(g, f)
		} else {
			checkNewNodes(g, f)
		}
	})
}

func checkNewNodes(g graph, f *sim.File) {
	for _, n := range nodesOf(f) {
		assert.Equal(g.t, g.Has(n.step(distro.Etcd)), n.has(config.Etcd), n.name)
		if n.hasKubelet() {
			g.assertWaits(n.step(distro.Kubelet), n.step(distro.RuntimeService))
			if f.CNI != config.CNINone {
				g.assertWaits(n.step(distro.Kubelet), n.step(distro.NetworkService))
			}
			// Under kubeadm, a kubelet starts the API server or the etcd that it would be registered through.
			if f.Distribution == sim.Plain || n.isWorkerOnly() {
				g.assertWaits(n.step(distro.Kubelet), n.step("register"))
			}
		}
		if n.has(config.ControlPlane) {
			g.assertWaits(n.step(distro.Scheduler), n.step(distro.APIServer))
		}
		for _, member := range nodesWith(f, config.Etcd) {
			if n.has(config.ControlPlane) {
				g.assertWaits(n.step(distro.APIServer), member.step(distro.Etcd))
			}
			if n.has(config.Etcd) {
				assert.Assert(g.t, !g.waits(n.step(distro.Etcd), member.step(distro.Etcd)), "the first members need each other for quorum")
			}
		}
	}
}

// checkNewRKE2Nodes follows RKE2, whose first etcd member starts alone. The other servers join it, and the agents come last.
func checkNewRKE2Nodes(g graph, f *sim.File) {
	members := nodesWith(f, config.Etcd)
	for i, member := range members[1:] {
		g.AssertOrder(members[i].stepFor(distro.Etcd), member.step("etcd/join"), member.stepFor(distro.Etcd))
	}
	for _, n := range nodesOf(f) {
		g.assertWaits(n.stepFor(distro.Kubelet), members[0].stepFor(distro.Etcd), n.step("host"), n.step("rke2-join"))
		if n.isWorkerOnly() {
			g.assertWaits(n.stepFor(distro.Kubelet), nodesWith(f, config.ControlPlane)[0].stepFor(distro.APIServer))
		}
	}
}

func TestAKubeletWaitsForTheImagesOfABundle(t *testing.T) {
	for _, distribution := range []string{sim.Plain, sim.Kubeadm} {
		w := sim.New(t, sim.Small(sim.Local, distribution).String())
		p := preview(t, w, withArtifacts(sim.Apply(), mirror{holdsImages: true}))
		p.AssertOrder("node/cp-1/containerd", "node/cp-1/images", "node/cp-1/kubelet")
		p.AssertOrder("node/work-1/containerd", "node/work-1/images", "node/work-1/kubelet")
	}
}

func TestPlanAndRenderHoldNoKey(t *testing.T) {
	for _, distribution := range distributions {
		f := sim.Small(sim.Local, distribution)
		w := created(t, f)
		// New nodes get every file, from the real keys.
		f.Pool("cp").Count = 2
		f.Pool("work").Count = 2
		w.SetFile(f.String())

		// This is before any redaction.
		planned := ""
		for _, step := range w.Plan().Steps {
			planned += fmt.Sprint(step.Changes)
		}
		secrets := w.SavedState().Secrets
		for _, shown := range []string{planned, fmt.Sprintf("%s", render(w))} {
			assert.Check(t, strings.Contains(shown, "encryption.yaml") || distribution == sim.RKE2 && strings.Contains(shown, "token"))
			for _, secret := range []string{"PRIVATE KEY", secrets.EncryptionKey, secrets.ServerToken, secrets.AgentToken} {
				assert.Check(t, secret == "" || !strings.Contains(shown, secret), distribution)
			}
		}
	}
}

func TestASavedPlanHoldsInAnotherCheckoutWithTheSameSecrets(t *testing.T) {
	fingerprint := func(secret string) string {
		w := sim.New(t, `apiVersion: slipway/v1
name: demo
provider: {local: {}}
registries: [{host: example.com, username: a, password: {file: secret}}]
proxy: {url: 'http://example.com', username: a, password: {file: secret}}
pools: [{name: all, roles: [control-plane, etcd], files: [{path: /etc/a, from: {file: secret}}]}]`)
		w.WriteFile("secret", secret)
		return w.Plan().Document().Fingerprint
	}
	one := fingerprint("one")
	assert.Equal(t, one, fingerprint("one"))
	assert.Assert(t, one != fingerprint("two"))
}

func TestAClusterThatWasNeverSeenReadyIsAwaitedAfterItsAddons(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	f.Extra = "addons: [{name: own, manifests: [own.yaml]}]\n"
	w := sim.New(t, f.String())
	w.WriteFile("own.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: own}}")
	killIn(t, w, sim.Apply(), reconcile.ReadyStep)

	w.Apply().AssertOrder("addon/own", reconcile.ReadyStep)
	w.AssertSettled()
}

func TestAMissingInputIsRefusedBeforeAMachineIsMade(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	f.Flags = map[string]map[string]string{"apiServer": {"audit-policy-file": "/etc/audit.yaml", "audit-log-path": "/var/log/a.log"}}
	_, err := sim.New(t, f.String()).TryPlan()
	assert.ErrorContains(t, err, "cp-1: kubernetes.extraArgs.apiServer.audit-policy-file names /etc/audit.yaml, which is neither")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
	assert.Assert(t, !strings.Contains(err.Error(), "a.log"))
}
