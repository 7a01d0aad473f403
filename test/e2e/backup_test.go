//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

const snapshotDir = "/var/lib/slipway/snapshots"

type backedUp struct {
	*harness.Cluster
	// objects is what the backup holds.
	objects string
	// hidden is set where only a bastion reaches the machines.
	hidden bool
}

func (c *backedUp) kubectl(t *testing.T) harness.Kubectl {
	if c.hidden {
		return c.TunnelKubectl(t)
	}
	return c.Kubectl(t)
}

func TestBackup(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := &backedUp{Cluster: harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
snapshots: {every: 10s, keep: 2}
pools:
  - {name: cp, count: 3, roles: [control-plane, etcd, worker]}
`)}
		c.Apply(t)
		step := inOrder(t)
		step("recover", c.lostState)
		step("back up", c.backUp)
		step("bad files", c.badFiles)
		step("in place, killed half way", onlyFrom(exhaustive, c.inPlace))
		step("a scheduled snapshot, without quorum", c.lostQuorum)
		step("onto new machines", c.newMachines)
	})
}

// identity lists the UIDs and the Secrets that the test has made.
func (c *backedUp) identity(t *testing.T) string {
	k := c.kubectl(t)
	return k.Run(t, "get", "namespaces,services", "-A", "-o", "jsonpath={.items[*].metadata.uid}").OK(t) + "\n" +
		k.Run(t, "get", "secrets", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {.data}{"\n"}{end}`).OK(t)
}

func (c *backedUp) revision(t *testing.T) int {
	revision, err := strconv.Atoi(c.kubectl(t).Run(t, "create", "configmap", "probe-"+harness.Unique(), "-o", "jsonpath={.metadata.resourceVersion}").OK(t))
	assert.NilError(t, err)
	return revision
}

func (c *backedUp) lostState(t *testing.T) {
	before := c.Outputs(t)
	c.Slipway(t, "recover", "--yes").Expect(t, exitRefused, "nothing to recover")
	assert.Equal(t, c.SSH(t, "cp-1", "stat -c %a:%U /var/lib/slipway/state /var/lib/slipway/state/copy.json").OK(t), "700:root\n600:root")
	assert.NilError(t, os.RemoveAll(c.Path(".slipway")))
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "slipway recover")
	c.Slipway(t, "recover", "--yes").OK(t)
	c.ExpectSettled(t)
	assert.DeepEqual(t, c.Outputs(t).Nodes, before.Nodes)

	c.SSH(t, "cp-1", "rm /var/lib/slipway/state/copy.json").OK(t)
	assert.Equal(t, len(c.Pending(t).Steps), 1)
	c.Apply(t)
}

func (c *backedUp) backUp(t *testing.T) {
	c.kubectl(t).Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)
	c.objects = c.identity(t)
	assert.Assert(t, cmp.Contains(c.objects, "YmVmb3Jl"))
	c.Slipway(t, "backup", "--out", "good.backup").OK(t)
	c.Slipway(t, "backup", "--out", "good.backup").Expect(t, exitRefused, "--overwrite")
	assert.Equal(t, c.Slipway(t, "backup", "show", "good.backup", "--cluster-file").Expect(t, 0).Stdout, c.Read(t, harness.File))
	c.ExpectSettled(t)
}

func (c *backedUp) badFiles(t *testing.T) {
	processes := func() string { return c.SSH(t, "cp-1", "pidof etcd kube-apiserver kubelet && ls /var/lib/etcd").OK(t) }
	before, good := processes(), c.Read(t, "good.backup")
	c.Write(t, "short.backup", good[:len(good)-100])
	c.Write(t, "empty.backup", "")
	c.Write(t, "hollow.db", hollowSnapshot(c.Outputs(t).UID))
	for file, problem := range map[string]string{"short.backup": "truncated", "empty.backup": "is empty", "absent.backup": "does not exist", "": "does not exist"} {
		c.Slipway(t, "restore", file, "--confirm", c.Name).Expect(t, exitRefused, problem)
	}
	c.Slipway(t, "restore", "good.backup", "--confirm", "other").Expect(t, exitRefused, "nothing was changed")
	c.Slipway(t, "restore", "good.backup", "--yes").Expect(t, exitRefused, "--confirm "+c.Name)
	c.Slipway(t, "restore", "hollow.db", "--confirm", c.Name).Expect(t, exitRefused, "corrupt")
	assert.Equal(t, processes(), before)
	c.ExpectSettled(t)
}

// hollowSnapshot has a snapshot's magic number, mark and checksum, and no database.
func hollowSnapshot(uid string) string {
	body := make([]byte, 16384)
	copy(body[16:], "\xed\xda\x0c\xed slipway-cluster-"+uid)
	sum := sha256.Sum256(body)
	return string(append(body, sum[:]...))
}

func (c *backedUp) inPlace(t *testing.T) {
	k := c.kubectl(t)
	k.Run(t, "delete", "secret", "kept").OK(t)
	image := c.Outputs(t).Versions.Ref(artifact.BusyboxImage, "").Image()
	k.Run(t, "run", "newer", "--image", image, "--overrides", `{"spec":{"nodeName":"cp-2"}}`, "--command", "--", "sleep", "3600").OK(t)
	running := func(want bool) func() error {
		return func() error {
			if pods := c.SSH(t, "cp-2", "crictl ps").OK(t); strings.Contains(pods, "newer") != want {
				return fmt.Errorf("cp-2 runs:\n%s", pods)
			}
			return nil
		}
	}
	harness.Eventually(t, "the newer pod to run", running(true))
	revision := c.revision(t)

	run := c.Begin(t, "restore", "good.backup", "--confirm", c.Name)
	run.AwaitStep(t, "done", "node/cp-1/restore/data")
	run.Kill(t)
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "run slipway restore again")
	c.restore(t, "good.backup")

	assert.Equal(t, c.identity(t), c.objects)
	assert.Assert(t, c.revision(t) > revision)
	harness.Eventually(t, "the newer pod to be gone", running(false))
	c.SSH(t, "cp-3", "ls /var/lib/etcd/member.*Z/wal").OK(t)
}

func (c *backedUp) restore(t *testing.T, file string, flags ...string) {
	out := c.Slipway(t, append([]string{"restore", file, "--confirm", c.Name}, flags...)...).OK(t)
	t.Log(out[strings.LastIndex(out, "\n")+1:])
	c.ExpectSettled(t)
	c.Slipway(t, "status").OK(t)
}

func (c *backedUp) lostQuorum(t *testing.T) {
	c.kubectl(t).Run(t, "create", "secret", "generic", "later", "--from-literal=word=after").OK(t)
	objects := c.identity(t)
	list := func() []string { return strings.Fields(c.SSH(t, "cp-1", "ls "+snapshotDir).OK(t)) }
	earlier := list()
	harness.Eventually(t, "the timer to replace both snapshots", func() error {
		if now := list(); len(now) != 2 || now[0] <= earlier[len(earlier)-1] {
			return fmt.Errorf("cp-1 has %v", now)
		}
		return nil
	})
	c.Write(t, "scheduled.db", c.SSH(t, "cp-1", `cat "$(ls `+snapshotDir+`/*.db | tail -n 1)"`).Expect(t, 0).Stdout)
	revision := c.revision(t)

	c.Podman(t, "rm", "--force", "--time", "0", "--volumes", c.Container("cp-2"), c.Container("cp-3"))
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "slipway restore")
	c.Edit(t, harness.File, "count: 3", "count: 2")
	c.Slipway(t, "restore", "scheduled.db", "--confirm", c.Name).Expect(t, exitRefused, "--allow-remove cp-3")
	c.restore(t, "scheduled.db", "--allow-remove", "cp-3")

	assert.Equal(t, c.identity(t), objects)
	assert.Assert(t, c.revision(t) > revision)
	assert.NilError(t, c.kubectl(t).Ready(t, "cp-1", "cp-2"))
	assert.Assert(t, len(list()) > 0)
}

func (c *backedUp) newMachines(t *testing.T) {
	before := c.Outputs(t)
	c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
	assert.NilError(t, os.RemoveAll(c.Path(".slipway")))
	c.Slipway(t, "restore", "scheduled.db", "--confirm", c.Name).Expect(t, exitRefused, "without keys")
	c.Edit(t, harness.File, "name: cp, count: 2", "name: new, count: 1")
	c.restore(t, "good.backup")

	assert.Equal(t, c.identity(t), c.objects)
	assert.Equal(t, c.Outputs(t).UID, before.UID)
	assert.NilError(t, c.kubectl(t).Ready(t, "new-1"))
	assert.Check(t, cmp.Contains(c.Check(t), "dns"))

	c.Edit(t, harness.File, "{every: 10s, keep: 2}", "{disabled: true}")
	c.Apply(t)
	assert.Equal(t, c.SSH(t, "new-1", "systemctl is-active slipway-snapshot.timer").Stdout, "inactive\n")
}

// TestBackupOnHosts covers what differs where the machines are the user's own.
func TestBackupOnHosts(t *testing.T) {
	runsIn(t, exhaustive, needFullBundle)
	f := harness.NewFleet(t, harness.HostSpec{Name: "old"}, harness.HostSpec{Name: "spare"})
	old, spare := f.Hosts[0], f.Hosts[1]
	c := &backedUp{hidden: true, Cluster: f.Cluster(t, f.Provider()+"snapshots: {every: 10s, keep: 1}\nkubernetes: {version: "+previousKubernetes+"}\n"+
		"pools:\n- {name: cp, roles: [control-plane, etcd, worker], hosts: [{name: cp-1, address: "+old.Address+"}]}\n")}
	c.Apply(t)
	step := inOrder(t)
	step("recover", c.lostState)
	step("back up", c.backUp)
	step("undo an upgrade", func(t *testing.T) {
		c.Edit(t, harness.File, previousKubernetes, kubernetes)
		c.Apply(t)
		c.Slipway(t, "restore", "good.backup", "--confirm", c.Name).Expect(t, exitRefused, "but the data is from "+previousKubernetes)
		automatic, err := filepath.Glob(c.Path(".slipway/*/backups/automatic-*"))
		assert.Assert(t, err == nil && len(automatic) == 1)
		c.Write(t, harness.File, c.Slipway(t, "backup", "show", automatic[0], "--cluster-file").Expect(t, 0).Stdout)
		c.restore(t, automatic[0])
		assert.Equal(t, c.identity(t), c.objects)
		assert.Check(t, cmp.Contains(c.kubectl(t).Run(t, "version").OK(t), "Server Version: v"+previousKubernetes))
	})
	step("another machine under the same name, and a newer key", func(t *testing.T) {
		c.Slipway(t, "rotate", "encryption-key", "--yes").OK(t)
		old.Stop(t)
		c.Edit(t, harness.File, "address: "+old.Address, "address: "+spare.Address)
		c.Slipway(t, "restore", "good.backup", "--confirm", c.Name).Expect(t, exitRefused, "--allow-remove cp-1")
		run := c.Begin(t, "restore", "good.backup", "--confirm", c.Name, "--allow-remove", "cp-1")
		run.AwaitStep(t, "done", "node/cp-1/restore/data")
		run.Kill(t)
		c.restore(t, "good.backup")
		assert.Equal(t, c.identity(t), c.objects)
	})
	step("with no state, over a host that has the cluster", func(t *testing.T) {
		assert.NilError(t, os.RemoveAll(c.Path(".slipway")))
		c.restore(t, "good.backup")
		assert.Equal(t, c.identity(t), c.objects)
	})
	c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
	assert.Equal(t, spare.Sh(t, "find /var/lib/slipway /var/lib/etcd /usr/local/bin/.etcd* /etc/systemd/system/slipway-* 2>/dev/null || :"), "")
}
