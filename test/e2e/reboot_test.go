//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

type rebooting struct{ joining }

// TestReboot has a worker that is the bastion, so the way to the control plane goes down with it.
func TestReboot(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		fleet := harness.NewFleet(t, harness.HostSpec{Name: "first"})
		c := rebooting{joining{fleet: fleet, Cluster: fleet.Cluster(t, fleet.Provider()+
			"kubernetes: {distribution: "+distribution+", version: "+kubernetes+"}\nupdates: {rebootsPaused: false}\npools:\n"+
			"  - {name: cp, roles: [control-plane, etcd, worker], hosts: "+harness.List(fleet.Hosts[0])+"}\n"+
			"  - {name: door, roles: [worker], hosts: "+harness.List(fleet.Bastion)+"}\n")}}
		c.Apply(t)
		for _, h := range c.hosts() {
			// What is left of the pods ignores the shutdown, which would wait 90 s for it.
			h.Write(t, "/etc/systemd/system.conf.d/quick.conf", "[Manager]\nDefaultTimeoutStopSec=5s\n")
			h.Sh(t, "systemctl daemon-reexec")
		}
		step := inOrder(t)
		step("paused", c.paused)
		step("if required", func(t *testing.T) {
			assert.DeepEqual(t, c.reboot(t, "--if-required"), map[string]int{})
			fleet.Bastion.Write(t, "/run/reboot-required", "")
			assert.DeepEqual(t, c.reboot(t, "--if-required"), map[string]int{"bastion": 1})
		})
		step("all", onlyFrom(exhaustive, func(t *testing.T) {
			assert.DeepEqual(t, c.reboot(t), map[string]int{"bastion": 1, "first": 1})
		}))
		assert.DeepEqual(t, c.Check(t), allChecks)
	})
}

func (c rebooting) hosts() []*harness.Host { return []*harness.Host{c.fleet.Bastion, c.fleet.Hosts[0]} }

func (c rebooting) reboot(t *testing.T, args ...string) (boots map[string]int) {
	run := c.Begin(t, append([]string{"reboot", "--yes"}, args...)...)
	boots = c.fleet.Supervise(t, run, c.hosts()...)
	t.Log(run.Wait().Expect(t, 0).Stderr)
	c.ExpectSettled(t)
	assert.Equal(t, c.kubectl(t, "get", "nodes", "-o", "jsonpath={.items[*].spec.unschedulable}"), "")
	return boots
}

func (c rebooting) paused(t *testing.T) {
	const lock = "weave.works/kured-node-lock"
	// Only kured's name matters, so this one runs nowhere.
	c.Write(t, "kured.yaml", `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kured, namespace: kube-system, annotations: {`+lock+`: '{"nodeID":"first"}'}}
spec:
  selector: {matchLabels: {app: kured}}
  template:
    metadata: {labels: {app: kured}}
    spec: {nodeSelector: {on-no: node}, containers: [{name: kured, image: none}]}
`)
	c.kubectl(t, "create", "-f", "kured.yaml")
	holds := func() string {
		return strings.TrimSpace(c.kubectl(t, "get", "nodes", "-o", `jsonpath={.items[*].metadata.annotations.flatcar-linux-update\.v1\.flatcar-linux\.net/reboot-paused}`) +
			" " + c.kubectl(t, "get", "-f", "kured.yaml", "-o", `jsonpath={.metadata.annotations.weave\.works/kured-node-lock}`))
	}
	c.Edit(t, harness.File, "rebootsPaused: false", "rebootsPaused: true")
	c.Slipway(t, "reboot", "--yes").Expect(t, exitRefused, "updates.rebootsPaused is set")
	c.Slipway(t, "apply", "--yes", "--timeout", "20s").Expect(t, exitFailed, "kured is rebooting first")
	assert.Check(t, cmp.Equal(holds(), `true true {"nodeID":"first"}`))

	c.kubectl(t, "annotate", "-f", "kured.yaml", lock+"-")
	c.Apply(t)
	assert.Check(t, cmp.Equal(holds(), `true true {"nodeID":"manual"}`))
	c.Edit(t, harness.File, "rebootsPaused: true", "rebootsPaused: false")
	c.Apply(t)
	assert.Check(t, cmp.Equal(holds(), ""))
}
