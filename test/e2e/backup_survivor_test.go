//go:build e2e

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestBackupOfSurvivor loses one of two etcd members, and with it the quorum.
func TestBackupOfSurvivor(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive, "rke2": exhaustive}, func(t *testing.T, distribution string) {
		version, dataFile, bundle := kubernetes, "/var/lib/etcd/member/snap/db", ""
		if distribution == "rke2" {
			version, dataFile = standIn, "/var/lib/rancher/rke2/server/db/etcd/member/snap/db"
			bundle = harness.NewRepository(t).BundleRKE2(t, "canal", version)
		}
		c := &backedUp{Cluster: harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+version+`}
pools: [{name: cp, count: 2, roles: [control-plane, etcd, worker]}]
`)}
		if bundle != "" {
			c.UseBundle(bundle)
		}
		c.Apply(t)
		c.kubectl(t).Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)
		c.objects = c.identity(t)
		c.Podman(t, "rm", "--force", "--time", "0", "--volumes", c.Container("cp-2"))

		step := inOrder(t)
		step("the member answers", func(t *testing.T) {
			c.Slipway(t, "backup", "--out", "answering.backup").Expect(t, 0, "taken from cp-1 while etcd had no quorum")
			assert.Check(t, cmp.Contains(c.Slipway(t, "backup", "show", "answering.backup").OK(t), "no quorum"))
		})
		step("the member has restarted", func(t *testing.T) {
			c.Podman(t, "restart", "--time", "0", c.Container("cp-1"))
			harness.Eventually(t, "cp-1 to answer", func() error { return c.SSH(t, "cp-1", "true").Err() })
			c.Slipway(t, "backup", "--out", "restarted.backup", "-v").Expect(t, 0, "reading "+dataFile, "taken from cp-1")
		})
		step("its data file", func(t *testing.T) {
			data := c.SSH(t, "cp-1", "cat", dataFile).Expect(t, 0).Stdout
			c.Write(t, "member.db", data)
			c.Write(t, "short.db", data[:16*4096])
			c.Edit(t, harness.File, "count: 2", "count: 1")
			c.Slipway(t, "restore", "short.db", "--confirm", c.Name).Expect(t, exitRefused, "truncated")
			c.restore(t, "member.db", "--allow-remove", "cp-2")
			assert.Equal(t, c.identity(t), c.objects)
		})
		step("the backup of its data file", func(t *testing.T) {
			c.kubectl(t).Run(t, "delete", "secret", "kept").OK(t)
			c.restore(t, "restarted.backup")
			assert.Equal(t, c.identity(t), c.objects)
		})
	})
}
