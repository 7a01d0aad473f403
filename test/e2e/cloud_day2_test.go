//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

var day2Nodes = []string{"cp-1", "cp-2", "cp-3", "front-1", "work-1"}

// TestCloudDay2 sends its load through front-1, which no step replaces.
func TestCloudDay2(t *testing.T) {
	runsIn(t, full)
	cloud := newHetzner(t)
	c := newOnCloud(t, cloud, provider(cloud, "hetzner", "location: fsn1, allow: {ports: [30080]}")+`kubernetes: {version: `+kubernetes+`}
pools:
  - {name: cp, type: cx23, count: 1, roles: [control-plane, etcd]}
  - {name: front, count: 1, roles: [worker]}
  - {name: work, type: cx23, count: 0, roles: [worker]}
`)
	c.apply(t)
	step := inOrder(t)
	step("cloud-init fails", c.failedBoot)
	step("one control plane to three", c.grow)
	step("a changed type, killed half way", onlyFrom(exhaustive, c.changeType))
	step("replace", onlyFrom(exhaustive, c.replace))
	step("a worker deleted in the console", c.deletedWorker)
	step("reboot", onlyFrom(exhaustive, c.reboot))
	step("recover", c.lostState)
	step("back up, destroy and restore", onlyFrom(exhaustive, c.restore))
	step("destroy", c.destroy)
}

func (c *onCloud) serverID(t *testing.T, slot string) string {
	t.Helper()
	return c.cloud.Guest(t, c.Name+"-"+slot).ID
}

func (c *onCloud) failedBoot(t *testing.T) {
	c.cloud.SpoilNextBoot("the vendor's script broke")
	c.Edit(t, harness.File, "count: 0", "count: 1")
	c.run(t, "apply", "--yes").Expect(t, exitFailed, "work-1", "cloud-init", "the vendor's script broke")
	spoilt := c.serverID(t, "work-1")
	c.apply(t)
	assert.Check(t, c.serverID(t, "work-1") != spoilt)
	assert.NilError(t, c.Kubectl(t).Ready(t, "cp-1", "front-1", "work-1"))
}

func (c *onCloud) grow(t *testing.T) {
	load := c.StartLoad(t, "front-1")
	c.Edit(t, harness.File, "count: 1, roles: [control-plane", "count: 3, roles: [control-plane")
	c.apply(t)
	load.Finish(t)
	c.expectBalanced(t)
	c.expectWhole(t)
}

func (c *onCloud) expectWhole(t *testing.T) {
	t.Helper()
	assert.NilError(t, c.Kubectl(t).Ready(t, day2Nodes...))
	scaling{c.Cluster}.expectMembers(t, "3")
	assert.Check(t, cmp.Len(c.cloud.Containers(t), len(day2Nodes)))
}

func (c *onCloud) changeType(t *testing.T) {
	const changed = "cp-1,cp-2,cp-3,work-1"
	load, front := c.StartLoad(t, "front-1"), c.serverID(t, "front-1")
	c.Write(t, harness.File, strings.ReplaceAll(c.Read(t, harness.File), "type: cx23", "type: cpx22"))
	c.run(t, "apply", "--yes").Expect(t, exitRefused, "--allow-remove")

	booted := len(c.cloud.Booted())
	run := c.Begin(t, "apply", "--yes", "--allow-remove", changed)
	for len(c.cloud.Booted()) < booted+2 {
		select {
		case <-run.Done():
			t.Fatalf("the run ended before its second new server:\n%s", run.Wait().Output())
		case <-time.After(100 * time.Millisecond):
		}
	}
	run.Kill(t)
	c.apply(t, "--allow-remove", changed)
	load.Finish(t)

	for slot := range strings.SplitSeq(changed, ",") {
		assert.Check(t, cmp.Equal(c.cloud.Guest(t, c.Name+"-"+slot).Type, "cpx22"), slot)
	}
	assert.Check(t, cmp.Equal(c.serverID(t, "front-1"), front))
	c.expectWhole(t)
}

func (c *onCloud) replace(t *testing.T) {
	load, before := c.StartLoad(t, "front-1"), c.serverID(t, "cp-2")
	c.run(t, "replace", "cp-2", "--yes").OK(t)
	load.Finish(t)
	c.ExpectSettled(t)
	assert.Check(t, c.serverID(t, "cp-2") != before)
	c.expectWhole(t)
}

func (c *onCloud) deletedWorker(t *testing.T) {
	c.cloud.Fake.DeleteServer(c.Name + "-work-1")
	c.run(t, "status").Expect(t, exitUnhealthy)
	c.apply(t)
	c.expectWhole(t)
	c.check(t)
}

func (c *onCloud) reboot(t *testing.T) {
	server := c.cloud.Console(t, c.Name+"-work-1")
	server.Write(t, "/run/before-reboot", "")
	c.run(t, "reboot", "work-1", "--yes").OK(t)
	server.Sh(t, "test ! -e /run/before-reboot")
	c.ExpectSettled(t)
	c.hostKeys(t)
}

func (c *onCloud) lostState(t *testing.T) {
	before, inventory := c.run(t, "output", "-o", "json").OK(t), c.cloud.Fake.Inventory()
	assert.NilError(t, os.RemoveAll(c.Path(".slipway")))
	c.run(t, "apply", "--yes").Expect(t, exitRefused, "slipway recover")
	c.run(t, "recover", "--yes", "--accept-new-host-keys").OK(t)
	c.ExpectSettled(t)
	assert.Equal(t, c.run(t, "output", "-o", "json").OK(t), before)
	assert.DeepEqual(t, c.cloud.Fake.Inventory(), inventory)
}

func (c *onCloud) restore(t *testing.T) {
	backup := &backedUp{Cluster: c.Cluster}
	backup.backUp(t)
	uid := c.Outputs(t).UID
	c.destroy(t)
	assert.NilError(t, os.RemoveAll(c.Path(".slipway")))
	backup.restore(t, "good.backup")
	assert.Equal(t, backup.identity(t), backup.objects)
	assert.Equal(t, c.Outputs(t).UID, uid)
	c.expectWhole(t)
	c.check(t)
}
