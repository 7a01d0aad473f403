//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/harness"
)

// awkward holds what a shell, systemd or a format string would each be tempted to expand.
const awkward = `two  words $HOME ${PATH} $$ 100% %n %s "double" 'single' back\slash ; #`

var haFile = `provider: {local: {}}
kubernetes:
  version: ` + kubernetes + `
  featureGates: {QOSReserved: true}
  extraArgs:
    apiServer: {event-ttl: 2h17m}
    controllerManager:
      cluster-name: '` + strings.ReplaceAll(awkward, "'", "''") + `'
    scheduler: {leader-elect-retry-period: 1500ms}
    etcd: {quota-backend-bytes: 3000000000}
    kubelet: {v: 1}
    kubeProxy: {config-sync-period: 11m}
  kubelet: {maxPods: 73}
  api: {port: 7443, names: [api.e2e.test]}
network: {pods: 10.120.0.0/16, services: 10.121.0.0/20, dnsAddress: 10.121.0.53, domain: e2e.internal}
pools:
  - {name: cp, roles: [control-plane, etcd], count: 3}
  - name: work
    roles: [worker]
    count: 2
    labels: {tier: batch}
    taints: ["dedicated=batch:PreferNoSchedule"]
`

var (
	controlPlanes = []string{"cp-1", "cp-2", "cp-3"}
	workers       = []string{"work-1", "work-2"}
	allNodes      = slices.Concat(controlPlanes, workers)
)

// ha is the cluster of three control planes and two workers that most tests share.
type ha struct {
	*harness.Cluster
	kubectl harness.Kubectl
	// creation is all that the verbose first plan and apply printed.
	creation string
}

func TestHighlyAvailable(t *testing.T) {
	runsIn(t, quick)
	c := &ha{Cluster: harness.NewCluster(t, haFile)}
	c.creation = c.Slipway(t, "plan", "-v", "--detailed-exitcode", "--out", "first.json").Expect(t, exitChanges).Output()
	assert.Equal(t, len(c.Remaining(t, harness.Footprint{})), 0, "plan made something")
	c.creation += c.Apply(t, "-v", "--plan", "first.json").Output()
	c.kubectl = c.Kubectl(t)
	assert.NilError(t, c.kubectl.Ready(t, allNodes...))

	t.Run("check", func(t *testing.T) { assert.DeepEqual(t, c.Check(t), allChecks) })
	t.Run("second apply", c.secondApply)
	t.Run("settings", c.settings)
	t.Run("pools", c.pools)
	t.Run("pod", c.pod)
	t.Run("host keys", c.hostKeys)
	t.Run("lesser kubeconfig", c.lesserKubeconfig)
	t.Run("merge", c.merge)
	t.Run("secrets at rest", c.secretsAtRest)
	t.Run("strangers", c.strangers)
	t.Run("keys on workers", c.keysOnWorkers)
	t.Run("keys in output", c.keysInOutput)
	t.Run("drift", c.drift)
	t.Run("saved plans", c.savedPlans)
	t.Run("control plane loss", c.controlPlaneLoss)
	t.Run("restart", c.restart)
	t.Run("new worker", c.newWorker)
	t.Run("destroy", func(t *testing.T) { expectCleanDestroy(t, c.Cluster) })
}

func (c *ha) secondApply(t *testing.T) {
	type run struct {
		Cluster string
		Changed bool
	}
	assert.Equal(t, harness.Decode[run](t, c.Slipway(t, "apply", "-o", "json").OK(t)), run{c.Name, false})
}

func (c *ha) newWorker(t *testing.T) {
	before := c.Outputs(t)
	c.Edit(t, harness.File, "count: 2", "count: 3")
	for _, step := range c.Pending(t).Steps {
		assert.Check(t, step.Disruption == "", "%s disrupts: %s", step.ID, step.Disruption)
	}
	c.Apply(t)
	assert.NilError(t, c.kubectl.Ready(t, append(slices.Clone(allNodes), "work-3")...))
	assert.DeepEqual(t, c.Outputs(t).Nodes[:len(allNodes)], before.Nodes)
	assert.DeepEqual(t, c.Check(t), allChecks)
}
