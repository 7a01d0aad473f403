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
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

func TestAnUpgradeCanBeTakenBackUntilItIsReached(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	f.Version = "1.34.3"
	w := created(t, f)
	setVersion := func(version string) {
		f.Version = version
		w.SetFile(f.String())
	}
	original := w.SavedState().Versions
	w.Machine("work-1").Unstamp(distro.Kubelet)
	assert.Assert(t, !w.Apply().Has(reconcile.BackupStep), "a backup was planned with no upgrade")

	setVersion("1.35.2")
	w.Plan().AssertOrder(reconcile.BackupStep, reconcile.StateStep)
	killIn(t, w, sim.Apply(), "node/cp-1/kube-apiserver")
	setVersion("1.34")
	w.Apply()
	assert.Equal(t, w.SavedState().Versions, original)

	setVersion("1.35.2")
	killIn(t, w, sim.Apply(), "node/cp-1/kube-scheduler")
	setVersion("1.34.3")
	assertRefused(t, w, sim.Apply(), "cannot go back from 1.35.2 to 1.34.3")
	setVersion("1.36")
	assertRefused(t, w, sim.Apply(), "set kubernetes.version to 1.35.2 and apply, which finishes that upgrade")

	// Every node gets the new version, and the run is killed before its last step has saved that.
	setVersion("1.35.2")
	killIn(t, w, sim.Apply(), reconcile.ReadyStep)
	assert.DeepEqual(t, plan.IDs(w.Apply().Steps), []string{reconcile.ReadyStep, reconcile.FinalCopyStep})
	setVersion("1.36")
	assert.Assert(t, w.Plan().Has("node/cp-1/kube-apiserver"))
}

func TestEtcdGoesThroughThePatchThatItsNextMinorRequires(t *testing.T) {
	for from, want := range map[string][]string{
		"3.5.16": {": update etcd 3.5.37", "upgrade: update etcd 3.6.14", "upgrade: update kube-apiserver 1.34.3"},
		"3.5.32": {": update etcd 3.6.14", ": update kube-apiserver 1.34.3"},
	} {
		f := sim.Small(sim.Local, sim.Plain)
		f.Version = "1.33.4"
		f.Etcd = from
		w := created(t, f)
		f.Version = "1.34.3"
		f.Etcd = "3.6.14"
		w.SetFile(f.String())

		var got []string
		for _, step := range w.Apply().Steps {
			if strings.HasSuffix(step.ID, "node/cp-1/etcd") || strings.HasSuffix(step.ID, "node/cp-1/kube-apiserver") {
				got = append(got, step.Stage+": "+step.Summary)
			}
		}
		assert.DeepEqual(t, got, want)
	}
}

// A later stage is planned from what the first will leave, where every service runs. Only those that change may be waited for.
func TestALaterStageTouchesOnlyTheServicesThatChange(t *testing.T) {
	eachShape(t, ownKeys, func(t *testing.T, f *sim.File, _ *rand.Rand) {
		f.Version = "1.34.3"
		w := sim.New(t, withKubernetesKey(f, "components: {etcd: 3.5.16, containerd: 2.3.9}"))
		w.Apply()
		w.SetFile(withKubernetesKey(f, "components: {etcd: 3.6.14, containerd: 2.3.99}"))

		p := w.Plan()
		for _, n := range nodesOf(f) {
			runtime := "upgrade:" + n.step(distro.RuntimeService)
			assert.Equal(t, p.Has(runtime), slices.Contains(w.Machine(n.name).Services(), distro.RuntimeService), n.name)
			assert.Assert(t, !p.Has(runtime) || p.Step(runtime).Disruption != "", "%s is not taken to be in use", runtime)
			assert.Assert(t, !p.Has("upgrade:"+n.step(distro.Kubelet)), n.name)
		}
	})
}

func TestUpgradesKeepTheirOrderWhateverHasDrifted(t *testing.T) {
	eachShape(t, distributions, func(t *testing.T, f *sim.File, random *rand.Rand) {
		f.MaxUnavailable = 1 + random.IntN(3)
		w := created(t, f)
		for _, choices := range [][]condition{
			{outdated, outdated, outdated, intact, edited},
			{outdated, outdated, outdated, outdated, outdated, intact, edited, edited, stopped},
		} {
			d := drawDrift(w, f, random, choices...)
			// Only an API that answers can show a cordon.
			apiAnswers := slices.ContainsFunc(nodesOf(f), func(n node) bool { return w.Machine(n.name).Healthy(distro.APIServer) })
			cordoned := map[string]bool{}
			for _, n := range nodesOf(f) {
				if apiAnswers && n.hasKubelet() && random.IntN(5) == 0 {
					cordoned[n.name] = true
					w.Cordon(n.name)
				}
			}

			g := graphOf(t, w.Apply())
			for _, n := range nodesOf(f) {
				checkDrain(g, f, d, n, cordoned)
				checkUpgradeOrder(g, f, d, n)
			}
			g.assertTurns(f)
			w.Wait(time.Minute)
		}
		w.AssertSettled()
	})
}

// replacedOn lists the steps that give a kubelet or a runtime that is in use new programs.
func (d drift) replacedOn(n node) []string {
	if d.down[n.stepFor(distro.Kubelet)] {
		return nil
	}
	ids := slices.Compact([]string{n.stepFor(distro.Kubelet), n.stepFor(distro.RuntimeService)})
	return slices.DeleteFunc(ids, func(id string) bool { return d.conditions[id] != outdated || !d.inUse[id] })
}

func checkDrain(g graph, f *sim.File, d drift, n node, cordoned map[string]bool) {
	replaced := d.replacedOn(n)
	podsHaveRoom := len(nodesWith(f, config.Worker)) > 1 || !n.has(config.Worker)
	drains := len(replaced) > 0 && podsHaveRoom && n.hasKubelet()
	assert.Equal(g.t, g.Has(n.step("drain")), drains, n.step("drain"))
	comesBack := drains || cordoned[n.name] && !g.Has(n.step("uncordon/early"))
	assert.Equal(g.t, g.Has(n.step("uncordon")), comesBack, n.step("uncordon"))
	if comesBack {
		g.assertWaits(n.step("uncordon"), d.changed(n.stepFor(distro.Kubelet), n.stepFor(distro.RuntimeService), n.step(distro.Proxy))...)
	}
	if !drains {
		return
	}
	for _, id := range replaced {
		g.assertWaits(id, n.step("drain"))
	}
	for _, other := range nodesOf(f) {
		if cordoned[other.name] && !cordoned[n.name] && (!n.isWorkerOnly() || !other.isWorkerOnly()) {
			back := other.step("uncordon/early")
			if !g.Has(back) {
				back = other.step("uncordon")
			}
			g.assertWaits(n.step("drain"), back)
		}
	}
}

// checkUpgradeOrder demands etcd, then the API servers, then the kubelets.
func checkUpgradeOrder(g graph, f *sim.File, d drift, n node) {
	replaced := d.replacedOn(n)
	for _, other := range nodesOf(f) {
		if f.Distribution == sim.RKE2 {
			// A server's components are one program, so only the agents can follow them all.
			if n.isWorkerOnly() && !other.isWorkerOnly() && len(replaced) > 0 {
				g.assertWaits(replaced[0], d.changed(other.stepFor(distro.APIServer))...)
			}
			continue
		}
		for _, id := range d.changed(n.step(distro.APIServer)) {
			g.assertWaits(id, d.changed(other.step(distro.Etcd))...)
		}
		for _, id := range slices.Concat(replaced, d.changed(n.step(distro.Proxy))) {
			g.assertWaits(id, d.changed(other.step(distro.APIServer))...)
		}
		if g.Has(n.step("drain")) {
			controlPlane := d.changed(other.step(distro.APIServer), other.step(distro.ControllerManager), other.step(distro.Scheduler))
			g.assertWaits(n.step("drain"), controlPlane...)
		}
	}

	// A new kubelet would kill the static pods, so they are stopped first.
	kubelet := n.step(distro.Kubelet)
	if f.Distribution != sim.Kubeadm || !n.has(config.ControlPlane) || !slices.Contains(replaced, kubelet) {
		return
	}
	pods := []string{distro.APIServer, distro.ControllerManager, "kube-scheduler"}
	if n.has(config.Etcd) {
		pods = append(pods, distro.Etcd)
	}
	for _, pod := range pods {
		stopped := plan.Change{Action: plan.Restart, Subject: pod, Detail: "stopped while kubelet restarts"}
		assert.Assert(g.t, cmp.Contains(g.Step(kubelet).Changes, stopped))
	}
}

func TestAnRKE2AgentThatWasLeftCordonedIsStillUpgradedAfterTheServers(t *testing.T) {
	f := sim.HighlyAvailable(sim.Local, sim.RKE2)
	w := created(t, f)
	killIn(t, w, sim.Reboot("work-1"), "node/work-1/reboot")
	f.Version = "1.36"
	w.SetFile(f.String())

	w.Apply().AssertOrder(
		"node/work-1/uncordon/early", "node/work-1/workloads/early", "node/cp-1/drain", "node/cp-3/rke2-server",
		"node/work-1/drain", "node/work-1/rke2-agent", "node/work-1/uncordon",
	)
	w.AssertSettled()
}

func TestWorkersRestartAndDrainInBatches(t *testing.T) {
	for _, distribution := range distributions {
		f := sim.HighlyAvailable(sim.Local, distribution)
		f.Pool("work").Count = 3
		f.MaxUnavailable = 2
		w := created(t, f)
		for _, kubelets := range []condition{edited, outdated} {
			ids := map[string]string{}
			for _, n := range nodesOf(f) {
				ids[n.name] = n.stepFor(distro.Kubelet)
				w.Machine(n.name).Unstamp(n.service(distro.Kubelet))
				if kubelets == outdated {
					w.Machine(n.name).ReplacePrograms(n.service(distro.Kubelet))
				}
			}
			g := graphOf(t, w.Plan())
			assert.Equal(t, g.Has("node/work-1/drain"), kubelets == outdated)
			g.AssertOrder(ids["cp-1"], ids["cp-2"], ids["cp-3"])
			g.assertWaits(ids["work-3"], ids["work-1"], ids["work-2"])
			assert.Check(t, !g.waits(ids["work-1"], ids["work-2"]) && !g.waits(ids["work-2"], ids["work-1"]), kubelets)
			// A kubeadm control plane's kubelet starts before the API, so its restarts are a series of their own.
			if distribution != sim.Kubeadm || kubelets == outdated {
				g.assertWaits(ids["work-1"], ids["cp-3"])
			}
		}
	}
}
