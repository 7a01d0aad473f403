package commands

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/ops/join"
	"slipway/internal/record"
	"slipway/internal/report"
	"slipway/test/sim"
)

// partialStates are what a run can leave between two of its steps, as edits of the state of a whole cluster.
var partialStates = map[string]func(*record.State){
	"whole": func(*record.State) {},
	"only its identity saved": func(st *record.State) {
		*st = record.State{UID: st.UID, LoginKey: st.LoginKey, Provider: st.Provider}
	},
	"only choices saved": func(st *record.State) {
		st.Secrets = nil
		st.Infra = infra.Record{}
	},
	"keys, no machines":                func(st *record.State) { st.Infra = infra.Record{} },
	"machines, no keys":                func(st *record.State) { st.Secrets = nil },
	"control plane not made yet":       func(st *record.State) { delete(st.Infra.Machines, "cp-1") },
	"control plane without an address": func(st *record.State) { st.Infra.Machines["cp-1"] = infra.Identity{ID: "7"} },
	"control plane leaving":            func(st *record.State) { st.EditNode("cp-1", func(n *record.Node) { n.HalfRemoved = true }) },
	"control plane removed":            func(st *record.State) { st.Forget("cp-1") },
	"control plane removed, with a worker behind it": func(st *record.State) {
		st.Forget("cp-1")
		st.Nodes["joined"] = record.Node{Roles: []config.Role{config.Worker}, Joined: record.SelfJoined{Pool: "work", Address: "192.0.2.9"}}
	},
	"control plane returning": func(st *record.State) {
		delete(st.Infra.Machines, "cp-1")
		st.Returning = "cp-1"
		st.Growing = true
	},
	"only the worker left": func(st *record.State) {
		st.Forget("cp-1")
		st.Forget("etcd-1")
	},
	"worker removed":     func(st *record.State) { st.Forget("work-1") },
	"machines, no nodes": func(st *record.State) { clear(st.Nodes) },
	"mid-restore":        func(st *record.State) { st.Restoring = true },
	"mid-restore onto new machines": func(st *record.State) {
		st.Restoring = true
		delete(st.Infra.Machines, "cp-1")
		delete(st.Infra.Machines, "etcd-1")
	},
	"mid-upgrade": func(st *record.State) { st.Upgrade.Settled = st.Versions },
}

// readOnlyCommands drop their results: a failure is a fair answer from a cluster whose machines are away.
var readOnlyCommands = []struct {
	name string
	// needsMachine is false for one that owes a result as soon as the state has keys and a machine.
	needsMachine bool
	work         func(context.Context, *cluster.Cluster) error
}{
	{"status", false, func(ctx context.Context, c *cluster.Cluster) error { return errorOf(c.Status(ctx)) }},
	{"check", false, func(ctx context.Context, c *cluster.Cluster) error { return c.Check(ctx, func(kube.Result) {}) }},
	{"logs", false, func(ctx context.Context, c *cluster.Cluster) error {
		return c.Logs(ctx, func(report.LogFile) error { return nil })
	}},
	{"output", false, func(_ context.Context, c *cluster.Cluster) error {
		c.AgentToken()
		return errorOf(c.Outputs())
	}},
	{"kubeconfig", false, func(_ context.Context, c *cluster.Cluster) error {
		c.NeedsTunnel()
		return errorOf(c.Kubeconfig("", nil, 0))
	}},
	{"certs", false, func(_ context.Context, c *cluster.Cluster) error { return errorOf(c.Certificates()) }},
	{"render", false, func(ctx context.Context, c *cluster.Cluster) error { return errorOf(c.Render(ctx)) }},
	{"tunnel", true, func(ctx context.Context, c *cluster.Cluster) error { return errorOf(c.OpenTunnel(ctx)) }},
	{"ssh", true, func(ctx context.Context, c *cluster.Cluster) error {
		return errorOf(c.Shell(ctx, "cp-1", "true", nil, io.Discard, io.Discard))
	}},
	{"join-token", true, func(ctx context.Context, c *cluster.Cluster) error { return errorOf(c.JoinToken(ctx, time.Hour)) }},
	{"userdata", true, func(ctx context.Context, c *cluster.Cluster) error { return errorOf(c.UserData(ctx, workersUserData)) }},
}

var workersUserData = join.UserDataRequest{Pool: "work", Format: firstboot.CloudConfig, Arch: "amd64", TTL: time.Hour}

func errorOf[T any](_ T, err error) error { return err }

// unreachableCluster has the nodes cp-1, etcd-1 and work-1. Their machines run, and none can be dialled.
func unreachableCluster(t *testing.T, provider sim.Provider, distribution string) *sim.World {
	f := sim.SeparateEtcd(provider, distribution)
	f.Pool("cp").Count = 1
	f.Pool("etcd").Count = 1
	w := created(t, f)
	for _, name := range w.Machines() {
		w.Machine(name).BreakSSH()
	}
	return w
}

// The simulator fails the test on a panic.
func TestReadOnlyCommandsWorkBetweenAnyTwoSteps(t *testing.T) {
	for provider, distributions := range map[sim.Provider][]string{
		sim.Local: {sim.Plain}, sim.Hosts: distributions, sim.Cloud: {sim.Kubeadm, sim.RKE2},
	} {
		for _, distribution := range distributions {
			t.Run(fmt.Sprint(provider, ", ", distribution), func(t *testing.T) {
				w := unreachableCluster(t, provider, distribution)
				whole := w.SavedState()
				for name, edit := range partialStates {
					st := whole.Clone()
					edit(st)
					w.ReplaceState(st)
					expectAnswers(t, w, name)
				}
			})
		}
	}
}

func expectAnswers(t *testing.T, w *sim.World, stateName string) {
	isCreated := w.SavedState().Created()
	w.Do(sim.Reading("each command that only reads", func(ctx context.Context, c *cluster.Cluster) error {
		for _, command := range readOnlyCommands {
			err := command.work(ctx, c)
			assert.Check(t, err == nil || fail.HasNext(err), "%s, %s: no next action in: %v", command.name, stateName, err)
			if isCreated && !command.needsMachine {
				assert.Check(t, err, "%s, %s", command.name, stateName)
			}
		}
		return nil
	}))
}

func TestWithNoControlPlaneRecordedTheFileGivesTheEndpoint(t *testing.T) {
	// A cloud gives the next machine an address that nobody knows yet.
	for provider, want := range map[sim.Provider]string{sim.Hosts: "https://192.0.2.11:6443", sim.Cloud: ""} {
		w := unreachableCluster(t, provider, sim.Plain)
		w.Machine("cp-1").Delete()
		editState(w, func(st *record.State) { st.Forget("cp-1") })
		access, _ := issueKubeconfig(w, "", nil, 0)
		assert.Equal(t, access.Server, want)
		expectText(t, "is not back yet\nnext: run `slipway apply`", w.Status().Problems...)
	}
}
