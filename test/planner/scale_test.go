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
	"slipway/test/sim"
)

func TestResizingChangesEtcdOneMemberAtATime(t *testing.T) {
	eachShape(t, distributions, func(t *testing.T, f *sim.File, random *rand.Rand) {
		w := created(t, f)
		for range 3 {
			before := nodesOf(f)
			members := nodesWith(f, config.Etcd)
			for i := range f.Pools {
				f.Pools[i].Count = 1 + random.IntN(4)
			}
			w.SetFile(f.String())

			leaving := without(before, nodesOf(f))
			dead := drawDead(random, leaving, len(members))
			for _, n := range dead {
				w.Machine(n.name).Stop()
			}
			w.Wait(2 * time.Minute)

			g := graphOf(t, w.Apply())
			checkEtcdChanges(g, f, without(nodesOf(f), before))
			for _, n := range dead {
				checkRemoval(g, n, "")
			}
			for _, n := range without(leaving, dead) {
				checkRemoval(g, n, "shrink:")
				checkPodsHaveRoom(g, f, n, without(nodesOf(f), before))
			}
			assert.Equal(t, len(w.EtcdVoters()), len(nodesWith(f, config.Etcd)))
			w.Wait(time.Minute)
		}
		w.AssertSettled()
	})
}

func without(nodes, others []node) []node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n node) bool {
		return slices.ContainsFunc(others, func(other node) bool { return other.name == n.name })
	})
}

// drawDead picks some of the nodes, but never so many etcd members that the others have no quorum.
func drawDead(random *rand.Rand, nodes []node, members int) (dead []node) {
	spare := (members - 1) / 2
	for _, n := range nodes {
		if random.IntN(2) == 0 || n.has(config.Etcd) && spare == 0 {
			continue
		}
		if n.has(config.Etcd) {
			spare--
		}
		dead = append(dead, n)
	}
	return dead
}

func checkEtcdChanges(g graph, f *sim.File, added []node) {
	var changes []string
	for _, step := range g.Steps {
		if strings.HasSuffix(step.ID, "/etcd/join") || strings.HasSuffix(step.ID, "/etcd/leave") {
			changes = append(changes, step.ID)
		}
	}
	for _, one := range changes {
		for _, other := range changes {
			g.assertApart(one, other)
		}
	}
	for _, n := range added {
		assert.Equal(g.t, g.Has(n.step("etcd/join")), n.has(config.Etcd), n.name)
		for _, id := range changes {
			// The new member must have its vote before the next change begins.
			if n.has(config.Etcd) && g.waits(id, n.step("etcd/join")) {
				g.assertWaits(id, n.stepFor(distro.Etcd))
			}
		}
	}
	for _, n := range without(nodesOf(f), added) {
		assert.Assert(g.t, !g.Has(n.step(distro.Etcd)) && !g.Has("shrink:"+n.step(distro.Etcd)), "the old member on %s restarts", n.name)
	}
}

// checkRemoval takes the stage's prefix, which only a node that works has.
func checkRemoval(g graph, n node, stage string) {
	at := func(part string) string { return stage + n.step(part) }
	assert.Equal(g.t, g.Has(at("etcd/leave")), n.has(config.Etcd), n.name)
	assert.Equal(g.t, g.Has(at("drain")), stage != "" && n.hasKubelet(), n.name)
	retire := at("retire")
	if n.has(config.Etcd) {
		retire = at("etcd/leave")
	}
	g.assertWaits(at("forget"), retire)
	if g.Has(at("drain")) {
		g.assertWaits(retire, at("drain"))
	}
}

// checkPodsHaveRoom demands that a node is drained only once the new ones are up, and it has routes to them.
func checkPodsHaveRoom(g graph, f *sim.File, leaving node, added []node) {
	for _, n := range added {
		if !leaving.hasKubelet() || !n.hasKubelet() {
			continue
		}
		g.assertWaits("shrink:"+leaving.step("drain"), n.stepFor(distro.Kubelet))
		if f.CNI == "" && f.Distribution != sim.RKE2 {
			g.assertWaits("shrink:"+leaving.step("drain"), leaving.step(distro.NetworkService))
		}
	}
}

func TestRemovingMostOfADeadEtcdIsRefused(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Local, sim.Plain))
	stop(w, "cp-2", "cp-3")
	w.Edit("count: 3", "count: 1")
	assertRefused(t, w, sim.Apply(), "without cp-2 and cp-3, etcd has 1 of its 3 members")
}

func TestAHostThatShutsSlipwayOutIsDrainedButNotCleaned(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Plain)
	w := created(t, f)
	w.Machine("work-2").BreakSSH()
	f.Pool("work").Count = 1
	w.SetFile(f.String())

	p := w.Apply()
	p.AssertOrder("node/work-2/drain", "node/work-2/retire", "node/work-2/forget")
	assert.Check(t, !p.Has("node/work-2/uninstall"))
	assert.Check(t, cmp.Contains(warningsOf(p), "work-2 cannot be cleaned"))
}

func TestAServerWhoseSSHIsSlowIsDrainedOnceNewWorkersAreUp(t *testing.T) {
	w := created(t, sim.Small(sim.Cloud, sim.Plain))
	stop(w, "cp-1")
	w.Machine("work-1").SlowSSH(time.Minute)
	w.Edit("name: work", "name: other")

	p := w.Plan()
	p.AssertOrder("node/other-1/kubelet", "node/work-1/drain", "node/work-1/workloads", "node/work-1/volumes", "machine/work-1/remove")
	assert.Check(t, cmp.Contains(warningsOf(p), "cannot log in to work-1"))
	assert.Check(t, cmp.Contains(warningsOf(p), "cannot name the claims whose volumes are on work-1"))

	stop(w, "work-1")
	p = w.Plan()
	p.AssertOrder("node/work-1/volumes", "machine/work-1/remove")
	assert.Check(t, !p.Has("node/work-1/drain"))
}
