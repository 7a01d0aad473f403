//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/plan"
	"slipway/internal/report"
	"slipway/test/harness"
)

const smallQuota = "30000000"

// fullEtcd is a cluster of three members, whose quota a few dozen ConfigMaps fill.
type fullEtcd struct {
	*harness.Cluster
	k harness.Kubectl
}

// TestEtcdFull fills three members with objects, and takes each way out that slipway prints.
func TestEtcdFull(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		// The older release has etcd 3.5, whose status does not give its quota.
		version := map[string]string{"plain": kubernetes, "kubeadm": previousPackagedKubernetes}[distribution]
		cluster := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+version+`, components: `+harness.Components(t, version)+`,
  extraArgs: {etcd: {quota-backend-bytes: "`+smallQuota+`"}}}
snapshots: {every: 10s, keep: 1}
pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}]
`)
		cluster.Apply(t)
		c := fullEtcd{cluster, cluster.Kubectl(t)}
		step := inOrder(t)
		step("deleting the objects", c.deleteObjects)
		step("a larger quota", c.raiseQuota)
		step("the alarm CORRUPT", onlyFrom(exhaustive, c.restoreCorrupt))
	})
}

func (c fullEtcd) deleteObjects(t *testing.T) {
	c.fill(t)
	status := c.awaitStatus(t, "scheduled snapshots have stopped")
	t.Log(c.Slipway(t, "status").Expect(t, exitUnhealthy).Stdout)
	assert.Assert(t, cmp.Len(status.Causes, 1))
	assert.Check(t, cmp.Contains(status.Causes[0].Cause, "etcd is full"))
	assert.Check(t, cmp.Contains(strings.Join(status.Warnings, "\n"), "database space exceeded"))

	c.k.Run(t, "delete", "namespace", "filler", "--wait=false").Expect(t, 1, "database space exceeded")
	c.k.Run(t, "-n", "filler", "delete", "configmaps", "--all").OK(t)

	var want []string
	for _, n := range status.Nodes {
		assert.Check(t, cmp.Equal(fmt.Sprint(n.Etcd.QuotaBytes), smallQuota))
		id := "node/" + n.Name + "/etcd/defragment"
		if n.Etcd.Leader {
			want = append(want, id)
		} else {
			want = slices.Insert(want, 0, id)
		}
	}
	slices.Sort(want[:2])
	assert.DeepEqual(t, plan.IDs(c.Pending(t).Steps)[:4], append(want, "cluster/etcd/alarm"))
	t.Log(c.Apply(t).Output())
	c.expectMended(t)
}

func (c fullEtcd) raiseQuota(t *testing.T) {
	c.fillWithLiveObjects(t)
	// The API servers' leases run out one by one. Each leaves a little history and free space, which an apply must give back first.
	var advice []string
	harness.Eventually(t, "apply to refuse, and status to advise a larger quota", func() error {
		applied := c.Slipway(t, "apply", "--yes")
		if applied.Code != exitRefused || !strings.Contains(applied.Stderr, "live objects take") {
			return errors.New(applied.Output())
		}
		next := c.status(t).Causes[0].Next
		t.Log(applied.Stderr, next)
		if advice = regexp.MustCompile(`set quota-backend-bytes to "(\d+)"`).FindStringSubmatch(next); advice == nil {
			return errors.New(next)
		}
		return nil
	})

	before := c.fillers(t)
	c.Edit(t, harness.File, smallQuota, advice[1])
	t.Log(c.Apply(t).Output())
	c.expectMended(t)
	assert.Equal(t, c.fillers(t), before)
}

// restoreCorrupt raises the alarm as etcd's own check does, and follows the runbook.
func (c fullEtcd) restoreCorrupt(t *testing.T) {
	read := func(name string) []byte {
		return []byte(c.SSH(t, "cp-2", "cat", "/etc/kubernetes/pki/etcd/"+name).OK(t))
	}
	identity, err := tls.X509KeyPair(read("server.crt"), read("server.key"))
	assert.NilError(t, err)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(read("ca.crt"))
	member := c.status(t).Nodes[1]
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + member.Address + ":2379"},
		TLS:       &tls.Config{Certificates: []tls.Certificate{identity}, RootCAs: trusted},
	})
	assert.NilError(t, err)
	defer func() { _ = client.Close() }()
	_, err = etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Alarm(t.Context(), &etcdserverpb.AlarmRequest{
		Action: etcdserverpb.AlarmRequest_ACTIVATE, MemberID: uint64(member.Etcd.ID), Alarm: etcdserverpb.AlarmType_CORRUPT,
	})
	assert.NilError(t, err)

	status := c.status(t)
	t.Log(c.Slipway(t, "status").Expect(t, exitUnhealthy).Stdout)
	assert.Check(t, cmp.DeepEqual(status.Nodes[1].Etcd.Alarms, []string{"CORRUPT"}))
	assert.Check(t, slices.ContainsFunc(status.Causes, func(p report.Problem) bool {
		return p.Node == "cp-2" && strings.Contains(p.Next, "slipway restore")
	}))
	c.Write(t, "snapshot.db", c.SSH(t, "cp-1", `cat "$(ls /var/lib/slipway/snapshots/etcd-* | tail -n 1)"`).Expect(t, 0).Stdout)
	c.Slipway(t, "restore", "snapshot.db", "--confirm", c.Name).OK(t)
	c.expectMended(t)
}

// fill creates ConfigMaps until etcd refuses one.
func (c fullEtcd) fill(t *testing.T) {
	c.k.Run(t, "create", "namespace", "filler")
	c.Write(t, "blob", strings.Repeat(rand.Text(), 19000))
	for range 100 {
		if created := c.k.Run(t, "-n", "filler", "create", "configmap", harness.Unique(), "--from-file=blob"); created.Code != 0 {
			created.Expect(t, 1, "database space exceeded")
			return
		}
	}
	t.Fatal("etcd has taken more than its quota")
}

// fillWithLiveObjects fills the room that each apply makes, until one says that it can make none.
func (c fullEtcd) fillWithLiveObjects(t *testing.T) {
	for range 8 {
		c.fill(t)
		if applied := c.Slipway(t, "apply", "--yes"); applied.Code != 0 {
			applied.Expect(t, exitFailed, "etcd is still full")
			return
		}
	}
	t.Fatal("apply always finds room")
}

func (c fullEtcd) fillers(t *testing.T) string {
	return c.k.Run(t, "-n", "filler", "get", "configmaps", "-o", "name").OK(t)
}

func (c fullEtcd) status(t *testing.T) report.Status {
	return harness.Decode[report.Status](t, c.Slipway(t, "status", "-o", "json").Stdout)
}

func (c fullEtcd) awaitStatus(t *testing.T, warning string) (status report.Status) {
	harness.Eventually(t, "a warning", func() error {
		status = c.status(t)
		if !strings.Contains(strings.Join(status.Warnings, "\n"), warning) {
			return fmt.Errorf("the warnings are %q", status.Warnings)
		}
		return nil
	})
	return status
}

// expectMended demands writes at once, and snapshots by the next that is due.
func (c fullEtcd) expectMended(t *testing.T) {
	c.k.Run(t, "create", "configmap", harness.Unique()).OK(t)
	harness.Eventually(t, "no word of trouble with etcd", func() error {
		status := c.Slipway(t, "status")
		if regexp.MustCompile(`warning: .*(etcd|snapshot)`).MatchString(status.Stdout) {
			return errors.New(status.Stdout)
		}
		return status.Err()
	})
	for _, n := range c.status(t).Nodes {
		assert.Check(t, n.Snapshot != nil && !n.Etcd.Full, n.Name)
	}
	t.Log(c.Slipway(t, "status").OK(t))
}
