package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/pki"
)

// recordedProvider lays machines out as the real one does. Those in the record run and have known facts, but none can be dialled.
type recordedProvider struct {
	fakeProvider
	ledger *ledger
}

func (p recordedProvider) Observe(_ context.Context, query infra.Query) (infra.Observation, error) {
	layout := p.Sketch(query.Record)
	for name, machine := range layout.Machines {
		if _, recorded := p.ledger.read().Infra.Machines[name]; recorded {
			machine.Status, machine.Facts = infra.Running, &machine.Expected
			layout.Machines[name] = machine
		}
	}
	return fakeObservation{layout: layout}, nil
}

// partialRecords are what a run can leave between two of its steps, as edits of the record of a whole cluster.
var partialRecords = map[string]func(*record){
	"whole":                            func(*record) {},
	"nothing saved":                    func(r *record) { *r = record{UID: r.UID} },
	"only choices saved":               func(r *record) { r.Secrets, r.Infra = nil, infra.Record{} },
	"keys, no machines":                func(r *record) { r.Infra = infra.Record{} },
	"machines, no keys":                func(r *record) { r.Secrets = nil },
	"control plane not made yet":       func(r *record) { delete(r.Infra.Machines, "cp-1") },
	"control plane without an address": func(r *record) { r.Infra.Machines["cp-1"] = infra.Identity{ID: "7"} },
	"control plane leaving":            func(r *record) { r.edit("cp-1", func(n *nodeRecord) { n.Leaving = true }) },
	"control plane removed":            func(r *record) { r.forget("cp-1") },
	"control plane removed, with a worker behind it": func(r *record) {
		r.forget("cp-1")
		r.Nodes["joined"] = nodeRecord{Roles: []config.Role{config.Worker}, Joined: joinedRecord{Pool: "work", Address: "192.0.2.9"}}
	},
	"control plane returning": func(r *record) {
		delete(r.Infra.Machines, "cp-1")
		r.Returning, r.Growing = "cp-1", true
	},
	"only the worker left": func(r *record) {
		r.forget("cp-1")
		r.forget("etcd-1")
	},
	"worker removed":     func(r *record) { r.forget("work-1") },
	"machines, no nodes": func(r *record) { clear(r.Nodes) },
	"mid-restore":        func(r *record) { r.Restoring = true },
	"mid-restore onto new machines": func(r *record) {
		r.Restoring = true
		delete(r.Infra.Machines, "cp-1")
		delete(r.Infra.Machines, "etcd-1")
	},
	"mid-upgrade": func(r *record) { r.Upgrade.Settled = r.Versions },
}

// readOnlyCommands drop their results: a failure is a fair answer from a cluster whose machines are away.
var readOnlyCommands = map[string]func(context.Context, *Cluster) error{
	"status": func(ctx context.Context, c *Cluster) error { return errorOf(c.Status(ctx)) },
	"check":  func(ctx context.Context, c *Cluster) error { return c.Check(ctx, func(kube.Result) {}) },
	"logs":   func(ctx context.Context, c *Cluster) error { return c.Logs(ctx, func(Report) error { return nil }) },
	"output": func(_ context.Context, c *Cluster) error {
		c.AgentToken()
		return errorOf(c.Outputs())
	},
	"kubeconfig": func(_ context.Context, c *Cluster) error {
		c.NeedsTunnel()
		return errorOf(c.Kubeconfig("", nil, 0))
	},
	"certs":  func(_ context.Context, c *Cluster) error { return errorOf(c.Certificates()) },
	"render": func(ctx context.Context, c *Cluster) error { return errorOf(c.Render(ctx)) },
	"tunnel": func(ctx context.Context, c *Cluster) error { return errorOf(c.OpenTunnel(ctx)) },
	"ssh": func(ctx context.Context, c *Cluster) error {
		return errorOf(c.Shell(ctx, "cp-1", "true", nil, io.Discard, io.Discard))
	},
	"join-token": func(ctx context.Context, c *Cluster) error { return errorOf(c.JoinToken(ctx, time.Hour)) },
	"userdata": func(ctx context.Context, c *Cluster) error {
		return errorOf(c.UserData(ctx, "work", firstboot.CloudConfig, "amd64", time.Hour, false))
	},
}

func errorOf[T any](_ T, err error) error { return err }

// openWithSeparateEtcd returns a cluster with one control plane and a whole record.
func openWithSeparateEtcd(t *testing.T, provider, distribution string, secrets *pki.Secrets) *Cluster {
	pools := "pools:\n"
	for i, pool := range [][2]string{{"cp", "control-plane"}, {"etcd", "etcd"}, {"work", "worker"}} {
		machines := "count: 1"
		if strings.HasPrefix(provider, "ssh") {
			machines = fmt.Sprintf("hosts: [{name: %s-1, address: 192.0.2.%d}]", pool[0], i+1)
		}
		pools += fmt.Sprintf("  - {name: %s, roles: [%s], %s}\n", pool[0], pool[1], machines)
	}
	text := fmt.Sprintf("apiVersion: slipway/v1\nname: demo\nprovider: {%s}\nkubernetes: {distribution: %s}\n%s", provider, distribution, pools)
	cfg, err := config.Parse([]byte(text), config.Source{Name: "test", Dir: t.TempDir()})
	assert.NilError(t, err)
	c, err := Open(t.Context(), cfg, Options{WithoutState: true, Log: slog.New(slog.DiscardHandler), Now: time.Now})
	assert.NilError(t, err)
	t.Cleanup(c.Close)

	r := c.ledger.read().clone()
	r.Secrets, r.Versions = secrets, c.traits.Edition.Defaults(c.wantedVersions())
	for i, n := range cfg.Nodes() {
		name, address := n.Pool.Name+"-1", fmt.Sprint("192.0.2.", i+1)
		r.Nodes[name] = nodeRecord{Roles: n.Pool.Roles, HoldsData: n.Has(config.Etcd)}
		r.Infra.Machines[name] = infra.Identity{Address: address, PrivateAddress: address}
	}
	c.ledger.record, c.exists, c.source = *r, true, fakeSource{}
	return c
}

// takeRecord gives the cluster the record, as if it had been opened with it.
func takeRecord(c *Cluster, r *record) {
	c.ledger.record = *r
	c.Refresh()
	c.provider = recordedProvider{fakeProvider{c.provider}, c.ledger}
}

func newTestSecrets(t *testing.T) *pki.Secrets {
	cfg, err := config.Parse([]byte("{apiVersion: slipway/v1, name: demo, provider: {local: {}}}"), config.Source{Name: "test"})
	assert.NilError(t, err)
	secrets, err := pki.NewSecrets(cfg.PKI, time.Now())
	assert.NilError(t, err)
	return secrets
}

func TestReadOnlyCommandsWorkBetweenAnyTwoSteps(t *testing.T) {
	isolate(t)
	// The bubble's clock spares the waits for machines that never answer.
	synctest.Test(t, func(t *testing.T) {
		secrets := newTestSecrets(t)
		for _, setup := range [][2]string{
			{"local: {}", "plain"}, {"ssh: {}", "plain"}, {"ssh: {}", "kubeadm"}, {"ssh: {}", "rke2"},
			{"hetzner: {location: fsn1}", "kubeadm"}, {"hetzner: {location: fsn1}", "rke2"},
		} {
			c := openWithSeparateEtcd(t, setup[0], setup[1], secrets)
			whole := c.ledger.read()
			for state, edit := range partialRecords {
				r := whole.clone()
				edit(r)
				takeRecord(c, r)
				for name, command := range readOnlyCommands {
					where := fmt.Sprintf("%s, with %s: %s", name, setup, state)
					err := withoutPanic(t, where, func() error { return command(t.Context(), c) })
					assert.Check(t, err == nil || fail.HasNext(err), "%s: no next action in: %v", where, err)
					// These need no machine to answer, so they owe a result once there are keys and a machine.
					if strings.Contains("status logs check output kubeconfig certs render", name) && c.mustExist() == nil {
						assert.Check(t, err, where)
					}
				}
			}
		}
	})
}

func withoutPanic(t *testing.T, where string, run func() error) error {
	defer func() {
		if value := recover(); value != nil {
			t.Errorf("%s: %v", where, value)
		}
	}()
	return run()
}

func TestWithNoControlPlaneRecordedTheFileGivesTheEndpoint(t *testing.T) {
	isolate(t)
	synctest.Test(t, expectEndpointFromFile)
}

func expectEndpointFromFile(t *testing.T) {
	secrets := newTestSecrets(t)
	// A cloud gives the next machine an address that nobody knows yet.
	for provider, want := range map[string]string{"ssh: {}": "https://192.0.2.1:6443", "hetzner: {location: fsn1}": ""} {
		c := openWithSeparateEtcd(t, provider, "plain", secrets)
		r := c.ledger.read().clone()
		r.forget("cp-1")
		takeRecord(c, r)
		access, err := c.Kubeconfig("", nil, 0)
		assert.NilError(t, err)
		assert.Check(t, cmp.Equal(access.Server, want))
		status, err := c.Status(t.Context())
		assert.NilError(t, err)
		assert.Check(t, cmp.Contains(fmt.Sprint(status.Problems), "is not back yet; slipway apply"))
	}
}
