package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/plan"
)

func versioned(kubernetes, etcd string) string {
	return threeAndTwo + fmt.Sprintf("kubernetes: {version: %q, components: {etcd: %s}}\n", kubernetes, etcd)
}

// routeTo returns the stages from the state in dir to the file.
func routeTo(t *testing.T, dir, file string) ([]stage, error) {
	c := open(t, dir, file)
	defer c.Close()
	versions, err := c.resolveVersions(t.Context())
	assert.NilError(t, err)
	return c.route(t.Context(), departures{Cluster: c}, stage{layout: c.sketch(), versions: versions})
}

// beginUpgrade leaves the state as a run does that is killed once those services are healthy on one node.
func beginUpgrade(t *testing.T, dir, file string, healthy ...string) {
	c := open(t, dir, file)
	defer c.Close()
	versions, err := c.resolveVersions(t.Context())
	assert.NilError(t, err)
	p := &planner{survey: &survey{Cluster: c, draft: c.newDraft(c.sketch(), versions)}}
	assert.NilError(t, c.ledger.write(t.Context(), func(r *record) { r.aimAt(versions) }))
	for _, service := range healthy {
		assert.NilError(t, p.noteReached(t.Context(), &node.Service{Name: service}))
	}
}

func TestUnsupportedMovesAreRefusedWithTheRoute(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, versioned("1.33.4", "3.5.16"))
	for file, want := range map[string]string{
		versioned("1.36", "3.5.16"):   "Kubernetes cannot skip a minor version, from 1.33.4 to 1.36.8\nnext: set kubernetes.version to a release of each of 1.34, 1.35, 1.36 in turn",
		versioned("1.32", "3.5.16"):   "Kubernetes cannot go back from 1.33.4 to 1.32.",
		versioned("1.33.3", "3.5.16"): "Kubernetes cannot go back from 1.33.4 to 1.33.3",
		versioned("1.33", "3.7.1"):    "each of 3.6, 3.7 in turn",
		versioned("1.33", "3.5.9"):    "etcd cannot go back from 3.5.16 to 3.5.9",
		versioned("1.33", "4.0.0"):    "no way from etcd 3.5.16 to 4.0.0",
		strings.Replace(versioned("1.34", "3.5.16"), "count: 3", "count: 5", 1): "control planes cannot come or go",
	} {
		_, err := routeTo(t, dir, file)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fail.KindOf(err), fail.Refused)
	}
}

func TestAnUpgradeCanBeTakenBackUntilItIsReached(t *testing.T) {
	isolate(t)
	dir, old, next := t.TempDir(), versioned("1.33.4", "3.5.16"), versioned("1.34.3", "3.5.16")
	create(t, dir, old)
	before, err := routeTo(t, dir, old)
	assert.NilError(t, err)
	assert.Assert(t, before[0].opening == nil, "a backup was planned with no upgrade")
	stages, err := routeTo(t, dir, next)
	assert.NilError(t, err)
	assert.Equal(t, stages[0].opening(nil)[0].ID, backupStepID)
	v := stages[0].versions
	assert.Equal(t, fmt.Sprintln(v.CoreDNS, v.Pause, v.Crictl, v.Containerd), "1.12.1 3.10.1 1.34.0 2.3.9\n")

	beginUpgrade(t, dir, next, distro.Etcd)
	stages, err = routeTo(t, dir, versioned("1.33", "3.5.16"))
	assert.NilError(t, err)
	assert.Equal(t, stages[0].versions, before[0].versions)

	beginUpgrade(t, dir, next, distro.APIServer)
	_, err = routeTo(t, dir, old)
	assert.ErrorContains(t, err, "cannot go back from 1.34.3 to 1.33.4")
	_, err = routeTo(t, dir, versioned("1.35", "3.5.16"))
	assert.ErrorContains(t, err, "set kubernetes.version to 1.34.3 and apply, which finishes that upgrade")

	// Every node has the new version, and the run was killed before its last step.
	c := open(t, dir, next)
	p := &planner{survey: &survey{Cluster: c, draft: c.newDraft(c.sketch(), c.wantedVersions())}, before: c.ledger.read()}
	assert.Equal(t, len(p.readySteps(nil)), 1)
	assert.NilError(t, p.settle(t.Context()))
	c.Close()
	_, err = routeTo(t, dir, versioned("1.35", "3.5.16"))
	assert.NilError(t, err)
}

func TestEtcdGoesThroughThePatchThatItsNextMinorRequires(t *testing.T) {
	isolate(t)
	for from, want := range map[string]string{"3.5.16": "1.33.4/3.5.37 upgrade:1.34.3/3.6.14", "3.5.32": "1.34.3/3.6.14"} {
		dir := t.TempDir()
		create(t, dir, versioned("1.33.4", from))
		stages, err := routeTo(t, dir, versioned("1.34.3", "3.6.14"))
		assert.NilError(t, err)
		var got []string
		for _, st := range stages {
			got = append(got, strings.TrimPrefix(st.name+":", ":")+st.versions.Kubernetes+"/"+st.versions.Etcd)
		}
		assert.Equal(t, strings.Join(got, " "), want)
	}
}

func TestAnyPatchInTheBundleThatIsLateEnoughIsTheWaypoint(t *testing.T) {
	running := flawedVersions().With("etcd", "3.5.16")
	c, dir := openRunning(t, running, ""), t.TempDir()
	// The last one is the bundle's own choice for that Kubernetes.
	for _, etcd := range []string{"3.5.33", "3.6.14", "3.5.16"} {
		assert.NilError(t, artifact.WriteBundle(t.Context(), dir, downloads{}, running.With("etcd", etcd), []string{"amd64"}, nil))
	}
	var err error
	c.source, err = artifact.OpenBundle(dir)
	assert.NilError(t, err)
	between, err := c.waypoint(t.Context(), running.With("etcd", "3.6.14"), "3.5.32")
	assert.NilError(t, err)
	assert.Equal(t, between.Etcd, "3.5.33")
}

// A service that is taken to serve is expected to have a step, which others wait for or leave work to.
func TestALaterStageCountsOnlyChangedServicesAsServing(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), drawFile(r)
		create(r, dir, file)
		c := open(r, dir, file)
		defer c.Close()
		first, _, err := planRunning(r, c, func(*member, node.Service) condition { return intact })
		assert.NilError(r, err)
		later, err := first.next(stage{name: "later", layout: c.sketch(), versions: c.wantedVersions().With("containerd", "2.3.99")})
		assert.NilError(r, err)
		for _, m := range later.members {
			assert.Equal(r, m.serving[distro.RuntimeService], m.service(distro.RuntimeService) != nil, m.Name)
			assert.Assert(r, !m.serving[distro.Kubelet], "the kubelet of %s has no step", m.Name)
		}
	})
}

func TestOldKubeletsOfOthersHoldAnUpgradeBack(t *testing.T) {
	live := map[string]*kube.Node{}
	for name, version := range map[string]string{"ours": "v1.30.1", "near": "v1.31.0", "far": "v1.30.9+other1", "silent": ""} {
		live[name] = &kube.Node{}
		live[name].Status.NodeInfo.KubeletVersion = version
	}
	err := refuseOldKubelets(live, &record{Nodes: map[string]nodeRecord{"ours": {}}}, "1.34.3")
	assert.ErrorContains(t, err, "1.34.3, and far runs v1.30.9+other1\n")
}

// planUpgrade plans from machines on which each service is at the file's version, at an older one, or stopped.
func planUpgrade(r *rapid.T, dir string) (*planner, order, map[string]condition) {
	file := drawFile(r) + fmt.Sprintf("updates: {maxUnavailable: %d}\n", rapid.IntRange(1, 3).Draw(r, "width"))
	create(r, dir, file)
	c := open(r, dir, file)
	defer c.Close()
	conditions := map[string]condition{}
	p, _, err := planRunning(r, c, func(m *member, s node.Service) condition {
		id, choices := nodeStep(m.Name, s.Name), []condition{outdated, outdated, outdated, intact, edited}
		if s.Unit+s.Pod != "" {
			choices = append(choices, stopped)
		}
		conditions[id] = rapid.SampledFrom(choices).Draw(r, id)
		return conditions[id]
	})
	assert.NilError(r, err)
	for _, m := range p.members {
		m.cordoned = m.RunsPods() && rapid.IntRange(0, 4).Draw(r, "cordon of "+m.Name) == 4
	}
	result := &plan.Plan{Steps: p.nodeSteps()}
	assert.NilError(r, result.Seal())
	return p, orderOf(result), conditions
}

func TestUpgradesKeepTheirOrderWhateverHasDrifted(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		p, o, conditions := planUpgrade(r, t.TempDir())
		for _, m := range p.members {
			at := func(part string) string { return nodeStep(m.Name, part) }
			replaced := slices.DeleteFunc([]string{at(distro.Kubelet), at(distro.RuntimeService)}, func(id string) bool {
				return conditions[id] != outdated || conditions[at(distro.Kubelet)] == stopped
			})
			relieved := len(p.draft.With(config.Worker)) > 1 || !m.Has(config.Worker)
			assert.Equal(r, o[at("drain")] != nil, len(replaced) > 0 && relieved, at("drain"))
			assert.Equal(r, o[at("uncordon")] != nil, o[at("drain")] != nil || m.cordoned, at("uncordon"))
			o.demand(r, at("uncordon"), at("drain"), at(distro.Kubelet), at(distro.RuntimeService), at("kube-proxy"))
			for _, id := range replaced {
				o.demand(r, id, at("drain"))
			}
			if slices.Contains(replaced, at(distro.Kubelet)) {
				pods := m.servicesWhere(func(s *node.Service) bool { return s.Pod != "" })
				assert.Assert(r, slices.Equal(p.bystanders(m, distro.Kubelet), pods), "a new kubelet would kill the static pods of %s", m.Name)
			}
			for _, other := range p.members {
				theirs := func(part string) string { return nodeStep(other.Name, part) }
				o.demand(r, at(distro.APIServer), theirs(distro.Etcd))
				for _, id := range append(replaced, at("drain"), at("kube-proxy")) {
					o.demand(r, id, theirs(distro.APIServer))
				}
				o.demand(r, at("drain"), theirs("kube-controller-manager"), theirs("kube-scheduler"))
				if other.cordoned && !m.cordoned && (!m.onlyWorks() || !other.onlyWorks()) {
					o.demand(r, at("drain"), theirs("uncordon"))
				}
			}
		}
		expectTurns(r, p, o)
	})
}

// expectTurns checks how many nodes can be drained at one time.
func expectTurns(r *rapid.T, p *planner, o order) {
	drained := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return o[nodeStep(m.Name, "drain")] == nil })
	for _, m := range drained {
		together := slices.DeleteFunc(slices.Clone(drained), func(other *member) bool {
			return o[nodeStep(m.Name, "drain")][nodeStep(other.Name, "uncordon")] || o[nodeStep(other.Name, "drain")][nodeStep(m.Name, "uncordon")]
		})
		limit := 1
		if m.onlyWorks() {
			limit = max(1, min(p.config.Updates.MaxUnavailable, len(p.draft.With(config.Worker))-1))
		}
		assert.Assert(r, len(together) <= limit, "%d nodes are out with %s", len(together), m.Name)
	}
}

func TestWorkersRestartAndDrainInBatches(t *testing.T) {
	isolate(t)
	dir, file := t.TempDir(), strings.Replace(threeAndTwo, "count: 2", "count: 3", 1)+"updates: {maxUnavailable: 2}"
	create(t, dir, file)
	c := open(t, dir, file)
	defer c.Close()
	for _, kubelets := range []condition{edited, outdated} {
		_, result, err := planRunning(t, c, func(_ *member, s node.Service) condition {
			if s.Name == distro.Kubelet {
				return kubelets
			}
			return intact
		})
		assert.NilError(t, err)
		o := orderOf(result)
		waits := func(later, earlier string) bool {
			return o[nodeStep(later, distro.Kubelet)][nodeStep(earlier, distro.Kubelet)]
		}
		assert.Assert(t, waits("cp-2", "cp-1") && waits("work-1", "cp-3") && waits("work-3", "work-1") && waits("work-3", "work-2"), kubelets)
		assert.Assert(t, !waits("work-2", "work-1") && !waits("work-1", "work-2"), kubelets)
	}
}

func TestRebootsTakeTurnsAndAreNeverRepeated(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), drawFile(r)+fmt.Sprintf("updates: {maxUnavailable: %d}\n", rapid.IntRange(1, 3).Draw(r, "width"))
		create(r, dir, file)
		c := open(r, dir, file)
		defer c.Close()
		p, _, err := planRunning(r, c, func(*member, node.Service) condition { return intact })
		assert.NilError(r, err)
		boots := slices.Repeat([]node.Boot{{ID: "first"}}, len(p.members))
		planned := func() (*plan.Plan, order) {
			result, err := p.rebootPlan(c.ledger.read().rebootsDue(p.members, boots, false))
			assert.NilError(r, err)
			return result, orderOf(result)
		}
		result, o := planned()
		expectTurns(r, p, o)
		for _, m := range p.members {
			o.demand(r, nodeStep(m.Name, "reboot"), recordStep, nodeStep(m.Name, "drain"))
			for _, other := range p.members {
				one, another := nodeStep(m.Name, "reboot"), nodeStep(other.Name, "reboot")
				assert.Assert(r, m == other || m.onlyWorks() || o[one][another] || o[another][one], "%s and %s run together", one, another)
			}
		}

		assert.NilError(r, result.Steps[0].Run(context.Background()))
		for i := range boots {
			boots[i].ID = rapid.SampledFrom([]string{"first", "second"}).Draw(r, "boot")
		}
		result, o = planned()
		for i, m := range p.members {
			assert.Equal(r, o[nodeStep(m.Name, "reboot")] != nil, boots[i].ID == "first", m.Name)
			assert.Assert(r, o[rebootsDone][nodeStep(m.Name, "uncordon")] || o[rebootsDone][nodeStep(m.Name, "ready")], m.Name)
		}

		assert.NilError(r, result.Steps[len(result.Steps)-1].Run(context.Background()))
		boots[0].Stale = true
		due, done := c.ledger.read().rebootsDue(p.members, boots, true)
		assert.DeepEqual(r, due, map[string]string{p.members[0].Name: boots[0].ID})
		assert.Equal(r, len(done), 0)
	})
}
