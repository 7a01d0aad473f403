package commands

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

const (
	restoredStep   = "cluster/restore/finish"
	staleNodesStep = "cluster/restore/nodes"
	ownPodsStep    = "cluster/restore/addons"
)

// shapes are the ways to divide the roles among pools.
var shapes = map[string][][]config.Role{
	"all in one":  {{config.ControlPlane, config.Etcd, config.Worker}},
	"stacked":     {{config.ControlPlane, config.Etcd}, {config.Worker}},
	"separate":    {{config.ControlPlane}, {config.Etcd}, {config.Worker}},
	"all workers": {{config.ControlPlane, config.Worker}, {config.Etcd, config.Worker}},
}

// drawFile chooses the order of the pools, their sizes and the pod network. The same name gives the same file.
func drawFile(name, distribution string, shape [][]config.Role) *sim.File {
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(name))))
	f := sim.Small(sim.Local, distribution)
	f.Extra = "snapshots: {every: 1h, keep: 2}\n"
	if random.IntN(2) == 0 {
		f.CNI = config.CNINone
	}
	f.Pools = nil
	for _, i := range random.Perm(len(shape)) {
		f.Pools = append(f.Pools, sim.Pool{Name: fmt.Sprint("p", i), Roles: shape[i], Count: 1 + random.IntN(3)})
	}
	return f
}

func TestRestoreTriesThenStopsThenStarts(t *testing.T) {
	for _, distribution := range distributions {
		for name, shape := range shapes {
			t.Run(distribution+", "+name, func(t *testing.T) {
				f := drawFile(t.Name(), distribution, shape)
				t.Log(f)
				w := created(t, f)
				restore := sim.Restore(w.Backup())
				expectRestoreOrder(t, f, preview(t, w, restore))
				for _, name := range w.Machines() {
					w.Machine(name).Stop()
				}
				expectRestoreOrder(t, f, preview(t, w, restore))
			})
		}
	}
}

// stepsOn returns the ID of the step on each node that has one of the roles.
func stepsOn(f *sim.File, part string, roles ...config.Role) (ids []string) {
	for _, pool := range f.Pools {
		if slices.ContainsFunc(roles, func(role config.Role) bool { return slices.Contains(pool.Roles, role) }) {
			for _, name := range pool.Nodes() {
				ids = append(ids, reconcile.NodeStep(name, part))
			}
		}
	}
	return ids
}

// expectSteps fails unless the IDs are just those of the plan's steps for that part of a node. It returns them.
func expectSteps(t *testing.T, p *sim.Plan, part string, want []string) []string {
	t.Helper()
	found := slices.DeleteFunc(plan.IDs(p.Steps), func(id string) bool { return !strings.HasSuffix(id, "/"+part) })
	assert.DeepEqual(t, slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(want)))
	return want
}

// expectGroupOrder fails unless each step of a group waits for every step of the group before it.
func expectGroupOrder(t *testing.T, p *sim.Plan, groups ...[]string) {
	t.Helper()
	for i, later := range groups[1:] {
		assert.Assert(t, len(groups[i]) > 0 && len(later) > 0, "a group is empty: %v", groups)
		for _, first := range groups[i] {
			for _, second := range later {
				p.AssertOrder(first, second)
			}
		}
	}
}

func waitsFor(p *sim.Plan, id, earlier string) bool {
	seen := map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, p.Step(queue[0]).After...)
		}
	}
	return seen[earlier]
}

func expectRestoreOrder(t *testing.T, f *sim.File, p *sim.Plan) {
	t.Helper()
	trials := stepsOn(f, "restore/trial", config.Etcd)
	data := stepsOn(f, "restore/data", config.Etcd)
	members := stepsOn(f, distro.Etcd, config.Etcd)
	servers := append(stepsOn(f, distro.APIServer, config.ControlPlane), members...)
	kubelets := stepsOn(f, distro.Kubelet, config.ControlPlane, config.Worker)
	registrations := stepsOn(f, "register", config.ControlPlane, config.Worker)
	// A webhook may block any write, and that must not keep the restore unfinished.
	manifest := "addon/coredns"

	if f.Distribution == sim.RKE2 {
		// One server takes the snapshot, and the others join it.
		trials = trials[:1]
		data = stepsOn(f, "restore/data", config.Etcd, config.ControlPlane)
		servers = stepsOn(f, "rke2-server", config.Etcd, config.ControlPlane)
		kubelets = slices.DeleteFunc(plan.IDs(p.Steps), func(id string) bool { return !strings.HasSuffix(id, "/rke2-agent") })
		registrations = stepsOn(f, "register", config.Etcd, config.ControlPlane, config.Worker)
		manifest = "addon/access"
		members = nil
	}

	expectSteps(t, p, "restore/trial", trials)
	expectSteps(t, p, "restore/data", data)
	stops := expectSteps(t, p, "restore/stop", stepsOn(f, "restore/stop", config.ControlPlane))
	expectGroupOrder(t, p, []string{reconcile.StateStep}, []string{reconcile.CopyStep}, stops)
	expectGroupOrder(t, p, trials, stops, data, slices.Concat(servers, kubelets))
	expectGroupOrder(t, p, servers, []string{restoredStep}, []string{staleNodesStep}, registrations)
	p.AssertOrder(restoredStep, manifest)
	p.AssertOrder(restoredStep, reconcile.FinalCopyStep)
	p.AssertOrder(ownPodsStep, reconcile.ReadyStep)
	for _, one := range members {
		for _, other := range members {
			assert.Check(t, one == other || !waitsFor(p, one, other), "%s waits for %s, but they need each other for quorum", one, other)
		}
	}
}
