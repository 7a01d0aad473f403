//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

type scaling struct{ *harness.Cluster }

func TestScale(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := scaling{harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
pools:
  - {name: cp, count: 1, roles: [control-plane, etcd]}
  - {name: work, count: 2, roles: [worker]}
`)}
		c.Apply(t)
		step := inOrder(t)
		step("a member that cannot join", c.blockedJoin)
		step("1 to 3 and 2 to 3", func(t *testing.T) {
			c.Edit(t, harness.File, "work, count: 2", "work, count: 3")
			c.resize(t, "1", "3")
		})
		step("3 workers to 1", c.fewerWorkers)
		step("3 to 5", func(t *testing.T) { c.resize(t, "3", "5") })
		step("5 to 3, killed after a member has left", c.killedShrink)
		step("replace a dead first", c.replaceDead)
		step("replace a live one", c.replaceAlive)
		step("3 to 1", func(t *testing.T) { c.resize(t, "3", "1", "--allow-remove", "cp-2,cp-3") })
		assert.Check(t, cmp.Contains(c.Check(t), "dns"))
	})
}

// expectMembers compares etcd's own list, which must hold no learner.
func (c scaling) expectMembers(t *testing.T, count string) {
	t.Helper()
	const tls = " --cacert ca.crt --cert server.crt --key server.key"
	var got, want []string
	for line := range strings.Lines(c.SSH(t, "cp-1", "cd /etc/kubernetes/pki/etcd && etcdctl member list"+tls).OK(t)) {
		fields := strings.Split(strings.TrimSpace(line), ", ")
		got = append(got, fields[2]+" learner="+fields[5])
	}
	for n := byte('1'); n <= count[0]; n++ {
		want = append(want, "cp-"+string(n)+" learner=false")
	}
	assert.DeepEqual(t, slices.Sorted(slices.Values(got)), want)
}

func (c scaling) resize(t *testing.T, from, to string, flags ...string) {
	load := c.StartLoad(t, "work-1")
	c.Edit(t, harness.File, "cp, count: "+from, "cp, count: "+to)
	result := c.Apply(t, flags...)
	load.Finish(t)
	assert.Check(t, !strings.Contains(result.Stderr, "node/cp-1/etcd "), "a change of members restarted an old one")
	c.expectMembers(t, to)
	c.Slipway(t, "status").OK(t)
}

// blockedJoin grows from one member with its peer port closed, kills the run, and takes the edit back.
func (c scaling) blockedJoin(t *testing.T) {
	load := c.StartLoad(t, "work-1")
	c.SSH(t, "cp-1", `nft 'add table ip test; add chain ip test in { type filter hook input priority 0; }; add rule ip test in iif != lo tcp dport 2380 drop'`).OK(t)
	c.Edit(t, harness.File, "cp, count: 1", "cp, count: 2")
	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "start", "node/cp-2/etcd")
	run.Kill(t)

	c.Edit(t, harness.File, "cp, count: 2", "cp, count: 1")
	c.Apply(t, "--allow-remove", "cp-2")
	c.SSH(t, "cp-1", "nft delete table ip test").OK(t)
	load.Finish(t)
	c.expectMembers(t, "1")
}

func (c scaling) fewerWorkers(t *testing.T) {
	load := c.StartLoad(t, "work-1")
	c.Edit(t, harness.File, "work, count: 3", "work, count: 1")
	c.Slipway(t, "apply", "--yes", "--allow-remove", "work-3").Expect(t, exitRefused, "deletes work-2 and all data", "--allow-remove work-2,work-3")
	c.Apply(t, "--allow-remove", "work-2", "--allow-remove", "work-3")
	load.Finish(t)
	assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "cp-2", "cp-3", "work-1"))
	assert.Check(t, c.Run(t, "podman", "container", "exists", c.Container("work-2")).Code != 0)
}

func (c scaling) killedShrink(t *testing.T) {
	load := c.StartLoad(t, "work-1")
	c.Edit(t, harness.File, "cp, count: 5", "cp, count: 3")
	run := c.Begin(t, "apply", "--yes", "--allow-remove", "cp-4,cp-5")
	run.AwaitStep(t, "done", "shrink:node/cp-4/etcd/leave")
	run.Kill(t)

	c.Edit(t, harness.File, "cp, count: 3", "cp, count: 5")
	c.Slipway(t, "plan").Expect(t, exitRefused, "cp-4 is half removed")
	c.Edit(t, harness.File, "cp, count: 5", "cp, count: 3")
	c.Apply(t, "--allow-remove", "cp-4,cp-5")
	load.Finish(t)
	c.expectMembers(t, "3")
	assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "cp-2", "cp-3", "work-1"))
}

func (c scaling) replace(t *testing.T, node string, first func()) {
	uids := func() string {
		return c.Kubectl(t).Run(t, "get", "namespaces,services", "-A", "-o", "jsonpath={.items[*].metadata.uid}").OK(t)
	}
	load, before := c.StartLoad(t, "work-1"), uids()
	first()
	c.Slipway(t, "replace", node, "--yes").OK(t)
	load.Finish(t)
	c.ExpectSettled(t)
	c.expectMembers(t, "3")
	assert.Equal(t, uids(), before)
	assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "cp-2", "cp-3", "work-1"))
}

func (c scaling) replaceDead(t *testing.T) {
	c.replace(t, "cp-1", func() {
		c.Podman(t, "rm", "--force", "--time", "0", "--volumes", c.Container("cp-1"))
		c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "slipway replace cp-1")
		c.Slipway(t, "replace", "cp-2", "--yes").Expect(t, exitRefused, "too few other etcd members are healthy to remove cp-2", "cp-1")
	})
}

func (c scaling) replaceAlive(t *testing.T) { c.replace(t, "cp-2", func() {}) }
