//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestEtcdFull fills three members, and takes each of the runbook's two ways out.
func TestEtcdFull(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, extraArgs: {etcd: {quota-backend-bytes: "20000000"}}}
pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}]
`)
		c.Apply(t)
		// Each write leaves the last one behind as history.
		fill := func(t *testing.T) {
			c.SSH(t, "cp-1", "while head -c 500000 /dev/zero | ("+etcdctl+"put /filler) 2>/tmp/refusal >/dev/null; do :; done; grep 'space exceeded' /tmp/refusal").OK(t)
			status := c.Slipway(t, "status").Expect(t, exitUnhealthy).Output()
			assert.Check(t, cmp.Contains(status, "etcd has reached its quota"))
			assert.Check(t, cmp.Regexp(`etcd takes \d+ MiB of its quota`, status))
		}
		expectWrites := func(t *testing.T) {
			awaitHealth(t, c)
			c.Kubectl(t).Run(t, "create", "configmap", harness.Unique()).OK(t)
		}
		step := inOrder(t)
		step("a larger quota", func(t *testing.T) {
			fill(t)
			c.Edit(t, harness.File, "20000000", "40000000")
			t.Log(c.Apply(t).Stderr)
			expectWrites(t)
		})
		step("compact and defragment", func(t *testing.T) {
			fill(t)
			c.SSH(t, "cp-1", runbookScript(t, "docs/runbooks/etcd.md")).OK(t)
			expectWrites(t)
			assert.Check(t, !strings.Contains(c.Slipway(t, "status").Output(), "quota"))
		})
	})
}

// runbookScript returns the page's block of commands for a node's shell.
func runbookScript(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	assert.NilError(t, err)
	block := regexp.MustCompile("(?s)```sh\n(cd /etc/.*?)```").FindSubmatch(text)
	assert.Assert(t, block != nil, "%s has no such block", page)
	return "set -e\n" + string(block[1])
}
