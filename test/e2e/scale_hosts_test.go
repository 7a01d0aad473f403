//go:build e2e

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestScaleOnHosts removes a worker, and then has its host take the place of a control plane.
func TestScaleOnHosts(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		fleet := harness.NewFleet(t, harness.HostSpec{Name: "first"}, harness.HostSpec{Name: "second"}, harness.HostSpec{Name: "third"})
		second, third := fleet.Hosts[1], fleet.Hosts[2]
		untouched := map[*harness.Host]harness.Snapshot{second: second.Snapshot(t), third: third.Snapshot(t)}
		workers := "  - {name: work, roles: [worker], hosts: " + harness.List(third) + "}\n"
		c := fleet.Cluster(t, fleet.Provider()+"kubernetes: {distribution: "+distribution+", version: "+kubernetes+"}\npools:\n"+
			"  - {name: cp, roles: [control-plane, etcd, worker], hosts: "+harness.List(fleet.Hosts[:2]...)+"}\n"+workers)
		c.Apply(t)
		c.Run(t, "cp", "-a", ".slipway", "earlier").OK(t)
		k := c.TunnelKubectl(t)
		get := func(t *testing.T, what, path string) string {
			return k.Run(t, "get", what, "-o", "jsonpath="+path).OK(t)
		}

		step := inOrder(t)
		step("remove a worker", func(t *testing.T) {
			// Only where its pod is bound matters, so it needs no image.
			k.Run(t, "create", "deployment", "tenant", "--replicas", "0", "--image", "none").OK(t)
			k.Run(t, "patch", "deployment", "tenant", "-p", `{"spec":{"replicas":1,"template":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"third"},
				"containers":[{"name":"none","imagePullPolicy":"Never"}]}}}}`).OK(t)
			harness.Eventually(t, "a pod on third", func() error {
				return k.Run(t, "wait", "pods", "--selector", "app=tenant", "--for", "jsonpath={.spec.nodeName}=third", "--timeout", "5s").Err()
			})
			c.Edit(t, harness.File, workers, "")
			c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "--allow-remove third")
			run := c.Begin(t, "apply", "--yes", "--allow-remove", "third")
			run.AwaitStep(t, "done", "shrink:node/third/uninstall")
			run.Kill(t)
			assert.Equal(t, get(t, "pods", "{.items[*].spec.nodeName}"), "")
			c.Apply(t, "--allow-remove", "third")
			assert.NilError(t, k.Ready(t, "first", "second"))
			third.ExpectUnchanged(t, untouched[third])
		})
		step("an old state changes nothing", func(t *testing.T) {
			const swap = "mv .slipway swapped && mv earlier .slipway && mv swapped earlier"
			c.Run(t, "sh", "-c", swap).OK(t)
			c.Slipway(t, "replace", "second", "--yes").Expect(t, exitRefused, "is out of date")
			c.Slipway(t, "reboot", "--yes").Expect(t, exitRefused, "is out of date")
			c.Run(t, "sh", "-c", swap).OK(t)
		})
		step("replace a control plane by another host", func(t *testing.T) {
			uid := get(t, "deployment/tenant", "{.metadata.uid}")
			c.Edit(t, harness.File, "{address: "+second.Address+"}", "{name: second, address: "+third.Address+"}")
			t.Log(c.Slipway(t, "replace", "second", "--yes").Expect(t, 0, "node/second/drain").Stderr)
			c.ExpectSettled(t)
			second.ExpectUnchanged(t, untouched[second])
			assert.NilError(t, k.Ready(t, "first", "second"))
			assert.Equal(t, get(t, "node/second", `{.status.addresses[?(@.type=="InternalIP")].address}`), third.Address)
			assert.Equal(t, get(t, "deployment/tenant", "{.metadata.uid}"), uid)
			members := c.SSH(t, "second", "cd /etc/kubernetes/pki/etcd && etcdctl member list --cacert ca.crt --cert server.crt --key server.key").OK(t)
			assert.Check(t, cmp.Regexp(`^(\w+, started, (first, .*`+fleet.Hosts[0].Address+`|second, .*`+third.Address+`):2379, false\n?){2}$`, members))
			assert.DeepEqual(t, c.Check(t), allChecks)
		})
	})
}
