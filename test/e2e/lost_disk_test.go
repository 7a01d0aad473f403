//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// etcdOnDisks is a cluster whose hosts keep etcd's data on a mount that a restart does not bring back.
type etcdOnDisks struct {
	backedUp
	hosts []*harness.Host
}

func TestLostDisk(t *testing.T) {
	runsIn(t, quick)
	c := newEtcdOnDisks(t, "plain", 1)
	step := inOrder(t)
	step("the only disk", c.loseAll)
	step("other data", c.otherData)
}

func TestSafetyLostDisks(t *testing.T) {
	t.Run("kubeadm, one member", func(t *testing.T) {
		runsIn(t, exhaustive)
		newEtcdOnDisks(t, "kubeadm", 1).loseAll(t)
	})
	for _, distribution := range []string{"plain", "kubeadm"} {
		t.Run(distribution+", three members", func(t *testing.T) {
			runsIn(t, exhaustive)
			c := newEtcdOnDisks(t, distribution, 3)
			step := inOrder(t)
			step("one disk", c.loseOne)
			step("every disk", c.loseAll)
		})
	}
}

func newEtcdOnDisks(t *testing.T, distribution string, members int) *etcdOnDisks {
	var specs []harness.HostSpec
	for i := range members {
		specs = append(specs, harness.HostSpec{Name: fmt.Sprint("cp-", i+1)})
	}
	f := harness.NewOpenFleet(t, specs...)
	mountDisks(t, f.Hosts...)
	c := &etcdOnDisks{hosts: f.Hosts}
	c.Cluster = f.Cluster(t, f.Provider()+`kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
snapshots: {every: 1h, keep: 2}
pools: [{name: cp, roles: [control-plane, etcd, worker], hosts: `+harness.List(f.Hosts...)+`}]
`)
	c.Apply(t)
	c.kubectl(t).Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)
	c.objects = c.identity(t)
	return c
}

func mountDisks(t *testing.T, hosts ...*harness.Host) {
	for _, h := range hosts {
		h.Sh(t, "mkdir -p /var/disk /var/lib/etcd && mount --bind /var/disk /var/lib/etcd")
	}
}

// runSnapshotJob runs it more often than snapshots are kept, and lists what is left. Names differ by the second.
func runSnapshotJob(t *testing.T, h *harness.Host) []string {
	return strings.Fields(h.Sh(t, `for _ in 1 2 3; do systemctl start slipway-snapshot.service || :; sleep 1; done; ls "$1"`, snapshotDir))
}

// restartWithoutDisks returns once each host has tried to start etcd, and fails the test if one did.
func restartWithoutDisks(t *testing.T, hosts ...*harness.Host) {
	for _, h := range hosts {
		h.Sh(t, "sync && journalctl --rotate --vacuum-time=1s")
		h.Stop(t)
	}
	for _, h := range hosts {
		h.Start(t)
	}
	for _, h := range hosts {
		harness.Eventually(t, h.Name+" to try to start etcd", func() error {
			assert.Assert(t, h.Exec(t, "test", "-e", "/var/lib/etcd/member").Code != 0, "etcd began anew on %s", h.Name)
			return h.Exec(t, "journalctl", "--since=-30s", "--grep", "etcd will not start empty|hostPath type check failed").Err()
		})
	}
}

func (c *etcdOnDisks) expectMissing(t *testing.T, hosts ...*harness.Host) {
	status := c.Slipway(t, "status").Expect(t, exitUnhealthy).Output()
	for _, h := range hosts {
		missing := h.Name + ": the data of etcd (/var/lib/etcd/member/wal) is gone"
		assert.Check(t, cmp.Contains(status, missing))
		c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, missing)
		assert.Equal(t, h.Sh(t, "ls -A /var/lib/etcd"), "")
	}
}

// awaitReturn runs nothing that changes the cluster.
func (c *etcdOnDisks) awaitReturn(t *testing.T) {
	harness.Eventually(t, "the cluster to come back", func() error { return c.Slipway(t, "status").Err() })
	assert.Equal(t, c.identity(t), c.objects)
	c.ExpectSettled(t)
}

func (c *etcdOnDisks) loseOne(t *testing.T) {
	last := c.hosts[len(c.hosts)-1]
	restartWithoutDisks(t, last)
	c.expectMissing(t, last)
	c.kubectl(t).Run(t, "create", "secret", "generic", "meanwhile", "--from-literal=word=during").OK(t)
	c.objects = c.identity(t)
	mountDisks(t, last)
	c.awaitReturn(t)
}

func (c *etcdOnDisks) loseAll(t *testing.T) {
	snapshots := runSnapshotJob(t, c.hosts[0])
	assert.Equal(t, len(snapshots), 2)
	restartWithoutDisks(t, c.hosts...)
	assert.DeepEqual(t, runSnapshotJob(t, c.hosts[0]), snapshots)
	c.expectMissing(t, c.hosts...)
	mountDisks(t, c.hosts...)
	c.awaitReturn(t)
}

// otherData has an operator force etcd to begin anew, and then think better of it.
func (c *etcdOnDisks) otherData(t *testing.T) {
	h := c.hosts[0]
	snapshots := runSnapshotJob(t, h)
	h.Sh(t, "systemctl stop kube-apiserver etcd && umount /var/lib/etcd && rm /etc/slipway/etcd-data && systemctl start etcd")
	harness.Eventually(t, "the empty etcd to answer", func() error { return h.Exec(t, "curl", "-fs", "http://127.0.0.1:2381/health").Err() })
	both := runSnapshotJob(t, h)
	assert.Equal(t, len(both), 4)
	assert.DeepEqual(t, both[:2], snapshots)

	h.Sh(t, "systemctl stop etcd")
	mountDisks(t, h)
	assert.Assert(t, h.Exec(t, "systemctl", "start", "etcd").Code != 0)
	refusal := c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "holds other data").Stderr
	_, advice, found := strings.Cut(refusal, "run slipway ssh ")
	assert.Assert(t, found, refusal)
	c.Slipway(t, append([]string{"ssh"}, strings.Fields(strings.SplitN(advice, "\n", 2)[0])...)...).OK(t)
	c.Apply(t)
	assert.Equal(t, c.identity(t), c.objects)
}
