//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

type removing struct {
	tenants
	second, third *harness.Host
}

func TestSafetyOfRemovals(t *testing.T) {
	runsIn(t, full)
	fleet := harness.NewOpenFleet(t, harness.HostSpec{Name: "first"}, harness.HostSpec{Name: "second"}, harness.HostSpec{Name: "third"})
	cluster := fleet.Cluster(t, fleet.Provider()+"kubernetes: {version: "+kubernetes+"}\nupdates: {drainTimeout: 60s}\npools:\n"+
		"  - {name: cp, roles: [control-plane, etcd], hosts: "+harness.List(fleet.Hosts[0])+"}\n"+
		"  - {name: work, roles: [worker], hosts: "+harness.List(fleet.Hosts[1:]...)+"}\n")
	cluster.Apply(t)
	// From here on, only the pins vouch for the hosts.
	cluster.Write(t, harness.KnownHostsFile, "")
	c := removing{newTenants(t, cluster), fleet.Hosts[1], fleet.Hosts[2]}
	c.localVolume(t, "data", "third")
	c.run(t, "StatefulSet", "db", 1, 0, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],")
	c.run(t, "Deployment", "web", 2, 10, "")
	harness.Eventually(t, "the workloads", func() error { return c.allReady(t, map[string]int{"web": 2, "db": 1}) })

	t.Run("the plan names a local volume", c.planNamesVolume)
	step := inOrder(t)
	step("replace refuses before it removes", c.refusals)
	step("two nodes get new roles", c.newRoles)
	step("a claim is bound during the drain", c.lateClaim)
}

func (c removing) localVolume(t *testing.T, name, node string) {
	c.create(t, fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s}
spec: {volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
`, name, node))
	c.k.Run(t, "wait", "pvc/"+name, "--for", "jsonpath={.status.phase}=Bound").OK(t)
}

func (c removing) nodeUIDs(t *testing.T, names ...string) string {
	return c.k.Run(t, append([]string{"get", "nodes", "-o", "custom-columns=:.metadata.uid,:.spec.unschedulable"}, names...)...).OK(t)
}

// edited runs the test with an edit in the file, and takes it back.
func (c removing) edited(t *testing.T, from, to string, test func()) {
	original := c.Read(t, harness.File)
	defer c.Write(t, harness.File, original)
	c.Edit(t, harness.File, from, to)
	test()
}

func (c removing) planNamesVolume(t *testing.T) {
	c.edited(t, harness.List(c.second, c.third), harness.List(c.second), func() {
		assert.DeepEqual(t, c.Pending(t).Removes, []string{"third", "persistentvolumeclaim/default/data"})
		refused := c.Slipway(t, "apply", "--yes", "--allow-remove", "third")
		refused.Expect(t, exitRefused, "--allow-remove third,persistentvolumeclaim/default/data")
		assert.Check(t, cmp.Contains(refused.Stdout, "its volume data is on third"))
	})
	c.Slipway(t, "replace", "third", "--yes").Expect(t, exitRefused, "deletes persistentvolumeclaim/default/data")
}

func (c removing) refusals(t *testing.T) {
	before := c.nodeUIDs(t)
	c.edited(t, "roles: [worker]", "roles: [etcd, worker]", func() {
		c.Slipway(t, "replace", "second", "--yes").Expect(t, exitRefused, "also changes the roles of third", "slipway replace second third")
		c.third.Sh(t, "systemd-run --unit squatter systemd-socket-activate --listen 2380 sleep 9999")
		c.Slipway(t, "replace", "second", "third", "--yes").Expect(t, exitRefused, "nothing was removed", "third: port 2380/tcp is in use")
		c.third.Sh(t, "systemctl stop squatter")
	})
	c.edited(t, "{address: "+c.second.Address+"}", "{name: second, address: "+c.second.Address+", port: 2222}", func() {
		c.Slipway(t, "replace", "second", "--yes").Expect(t, exitRefused, "nothing was removed", "2222")
	})
	assert.Equal(t, c.nodeUIDs(t), before)
}

func (c removing) newRoles(t *testing.T) {
	c.neverDown(t, "web")
	c.Edit(t, harness.File, "roles: [worker]", "roles: [etcd, worker]")
	command := []string{"replace", "second", "third", "--yes", "--allow-remove", "persistentvolumeclaim/default/data"}
	old := c.nodeUIDs(t, "second")
	run := c.Begin(t, command...)
	run.AwaitStep(t, "done", "node/second/kubelet")
	t.Log(run.Kill(t).Stderr)
	made := c.nodeUIDs(t, "second")
	assert.Check(t, made != old)

	again := c.Slipway(t, command...).Expect(t, 0, "pod default/db-0 cannot move from third")
	t.Log(again.Stderr)
	assert.Check(t, cmp.Contains(again.Stdout, "finishes an earlier replace"))
	assert.Check(t, cmp.Equal(c.nodeUIDs(t, "second"), made), "it was replaced twice")
	assert.Check(t, c.allReady(t, map[string]int{"web": 2, "db": 1}))
	assert.Check(t, cmp.Equal(c.drainRecords(t), ""))
	assert.NilError(t, c.k.Ready(t, "first", "second", "third"))
	c.ExpectSettled(t)
}

// lateClaim removes the node that has both of web's pods, so that its drain takes a while.
func (c removing) lateClaim(t *testing.T) {
	c.neverDown(t, "web")
	c.Edit(t, harness.File, harness.List(c.second, c.third), harness.List(c.third))
	run := c.Begin(t, "apply", "--yes", "--allow-remove", "second")
	c.k.Run(t, "wait", "node/second", "--for", "jsonpath={.spec.unschedulable}=true", "--timeout", "60s").OK(t)
	c.localVolume(t, "late", "second")
	run.Wait().Expect(t, exitFailed, "shrink:node/second/volumes", "--allow-remove persistentvolumeclaim/default/late")
	assert.Check(t, c.allReady(t, map[string]int{"web": 2}))
	c.second.Sh(t, "systemctl is-active kubelet")

	c.Apply(t, "--allow-remove", "second", "--allow-remove", "persistentvolumeclaim/default/late")
	assert.NilError(t, c.k.Ready(t, "first", "third"))
	assert.Check(t, cmp.Equal(c.drainRecords(t), ""))
}
