// Package planner tests what slipway's commands plan and refuse, on simulated clusters.
package planner

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/ops/join"
	"slipway/internal/plan"
	"slipway/internal/report"
	"slipway/test/sim"
)

var distributions = []string{sim.Plain, sim.Kubeadm, sim.RKE2}

// created returns a world whose cluster has been made, and has settled.
func created(t *testing.T, file fmt.Stringer) *sim.World {
	t.Helper()
	w := sim.New(t, file.String())
	w.Apply()
	w.Wait(time.Minute)
	return w
}

// stop powers the machines off, and waits until the cluster has noticed.
func stop(w *sim.World, machines ...string) {
	for _, name := range machines {
		w.Machine(name).Stop()
	}
	w.Wait(2 * time.Minute)
}

// preview returns the command's first plan, which must not be refused.
func preview(t *testing.T, w *sim.World, command sim.Command) *sim.Plan {
	t.Helper()
	p, err := w.Preview(command)
	assert.NilError(t, err)
	return p
}

// assertRefused demands that the command is refused before it has a plan, with each of the texts.
func assertRefused(t *testing.T, w *sim.World, command sim.Command, texts ...string) {
	t.Helper()
	_, err := w.Preview(command)
	for _, text := range texts {
		assert.ErrorContains(t, err, text)
	}
	assert.Equal(t, fail.KindOf(err), fail.Refused, err)
}

// killIn runs the command until the step is about to make its first write.
func killIn(t *testing.T, w *sim.World, command sim.Command, stepID string) {
	t.Helper()
	result := w.Try(command.KilledIn(stepID, 0))
	assert.Assert(t, result.Killed, "the run was not killed in %s: %v", stepID, result.Err)
}

func warningsOf(p *sim.Plan) string { return strings.Join(p.Warnings, "\n") }

// withKubernetesKey returns the file with one more line under kubernetes.
func withKubernetesKey(f *sim.File, line string) string {
	return strings.Replace(f.String(), "kubernetes:\n", "kubernetes:\n  "+line+"\n", 1)
}

// render runs slipway render.
func render(w *sim.World) (files []report.RenderedFile) {
	w.Do(sim.Reading("render", func(ctx context.Context, c *cluster.Cluster) (err error) {
		files, err = c.Render(ctx)
		return err
	}))
	return files
}

// userDataFor runs slipway userdata --once.
func userDataFor(w *sim.World, pool string) string {
	var data *join.UserData
	request := join.UserDataRequest{Pool: pool, Format: firstboot.CloudConfig, Arch: "amd64", TTL: time.Hour, Once: true}
	w.Do(sim.Unplanned("userdata", func(ctx context.Context, c *cluster.Cluster) (err error) {
		data, err = c.UserData(ctx, request)
		return err
	}))
	return data.Content
}

// withArtifacts suits only plans and bundles, since no simulated machine can run another source's programs.
func withArtifacts(command sim.Command, source artifact.Source) sim.Command {
	return command.WithOptions(func(options *cluster.Options) { options.World.Artifacts = source })
}

// mirror has every artifact, but for those that lacks reports. Each is an empty file.
type mirror struct {
	lacks       func(artifact.Ref) bool
	holdsImages bool
}

func (mirror) Resolve(_ context.Context, want artifact.Versions) (artifact.Versions, error) {
	return artifact.Defaults(want), nil
}

func (m mirror) HoldsImages() bool { return m.holdsImages }

func (m mirror) Check(_ context.Context, ref artifact.Ref) error {
	if m.lacks != nil && m.lacks(ref) {
		return fmt.Errorf("the mirror lacks %s", ref)
	}
	return nil
}

func (m mirror) Fetch(ctx context.Context, ref artifact.Ref) (artifact.File, error) {
	if err := m.Check(ctx, ref); err != nil {
		return artifact.File{}, err
	}
	return artifact.Describe(os.DevNull)
}

// node is one of a file's.
type node struct {
	name, distribution string
	roles              []config.Role
}

func nodesOf(f *sim.File) []node {
	var nodes []node
	for _, pool := range f.Pools {
		for _, name := range pool.Nodes() {
			nodes = append(nodes, node{name, f.Distribution, pool.Roles})
		}
	}
	return nodes
}

func nodesWith(f *sim.File, role config.Role) []node {
	return slices.DeleteFunc(nodesOf(f), func(n node) bool { return !n.has(role) })
}

func (n node) has(role config.Role) bool { return slices.Contains(n.roles, role) }

func (n node) isWorkerOnly() bool { return len(n.roles) == 1 && n.has(config.Worker) }

func (n node) hasKubelet() bool {
	return n.distribution == sim.RKE2 || n.has(config.Worker) || n.has(config.ControlPlane)
}

// service names the one that runs a component. RKE2 has one service for all.
func (n node) service(component string) string {
	switch {
	case n.distribution != sim.RKE2:
		return component
	case n.isWorkerOnly():
		return "rke2-agent"
	}
	return "rke2-server"
}

// step is the ID of one of the node's steps.
func (n node) step(part string) string { return "node/" + n.name + "/" + part }

// stepFor is the ID of the step that changes a component.
func (n node) stepFor(component string) string { return n.step(n.service(component)) }

// roleOf names the role whose nodes run etcd or an API server.
var roleOf = map[string]config.Role{distro.Etcd: config.Etcd, distro.APIServer: config.ControlPlane}

// eachShape runs the test for each distribution and each way to spread the roles over pools.
// The rest of the file is drawn from a fixed seed, and the test draws on from that.
func eachShape(t *testing.T, distributions []string, test func(*testing.T, *sim.File, *rand.Rand)) {
	const controlPlane, etcd, worker = config.ControlPlane, config.Etcd, config.Worker
	layouts := [][][]config.Role{
		{{controlPlane, etcd, worker}},
		{{controlPlane, etcd}, {worker}},
		{{controlPlane}, {etcd}, {worker}},
		{{controlPlane, worker}, {etcd, worker}},
	}
	for _, distribution := range distributions {
		for i, layout := range layouts {
			t.Run(fmt.Sprintf("%s-%d", distribution, i), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))
				f := &sim.File{Provider: sim.Local, Distribution: distribution, Version: "1.35"}
				if random.IntN(3) == 0 {
					f.CNI = config.CNINone
				}
				for j, k := range random.Perm(len(layout)) {
					f.Pools = append(f.Pools, sim.Pool{Name: fmt.Sprint("p", j), Roles: layout[k], Count: pick(random, 1, 2, 3, 3)})
				}
				t.Log(f)
				test(t, f, random)
			})
		}
	}
}

var seed = flag.Uint64("seed", 1, "draws other clusters and faults")

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// graph answers many questions about one plan's order. Naming a step that the plan lacks fails the test.
type graph struct {
	*sim.Plan
	t         *testing.T
	ancestors map[string]map[string]bool
}

func graphOf(t *testing.T, p *sim.Plan) graph { return graph{p, t, map[string]map[string]bool{}} }

// waits reports whether the later step waits for the earlier, directly or through others.
func (g graph) waits(later, earlier string) bool {
	g.t.Helper()
	for _, id := range []string{later, earlier} {
		if g.ancestors[id] == nil {
			g.ancestors[id] = plan.Ancestors(g.Steps, g.Step(id).After...)
		}
	}
	return g.ancestors[later][earlier]
}

func (g graph) assertWaits(later string, earlier ...string) {
	g.t.Helper()
	for _, id := range earlier {
		assert.Assert(g.t, id == later || g.waits(later, id), "%s does not wait for %s", later, id)
	}
}

// assertApart demands that one of the steps waits for the other.
func (g graph) assertApart(one, other string) {
	g.t.Helper()
	assert.Assert(g.t, one == other || g.waits(one, other) || g.waits(other, one), "%s and %s run together", one, other)
}

// assertTurns checks how many of the drained nodes can be out of service at one time.
func (g graph) assertTurns(f *sim.File) {
	g.t.Helper()
	drained := slices.DeleteFunc(nodesOf(f), func(n node) bool { return !g.Has(n.step("drain")) })
	for _, n := range drained {
		together := slices.DeleteFunc(slices.Clone(drained), func(other node) bool {
			return g.waits(n.step("drain"), other.step("uncordon")) || g.waits(other.step("drain"), n.step("uncordon"))
		})
		limit := 1
		if n.isWorkerOnly() {
			limit = max(1, min(f.MaxUnavailable, len(nodesWith(f, config.Worker))-1))
		}
		assert.Assert(g.t, len(together) <= limit, "%d nodes are out with %s", len(together), n.name)
	}
}
