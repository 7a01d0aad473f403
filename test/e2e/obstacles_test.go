//go:build e2e

package e2e

import (
	"regexp"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestObstacles has slipway name what would block a drain before it begins, and what an add-on waits for while it does.
func TestObstacles(t *testing.T) {
	runsIn(t, full)
	cluster := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {version: `+previousPackagedKubernetes+`, components: `+harness.Components(t, previousPackagedKubernetes)+`}
pools:
  - {name: cp, roles: [control-plane, etcd, worker]}
  - {name: work, count: 1, roles: [worker]}
`)
	cluster.Slipway(t, "apply", "--yes").OK(t)
	c := newTenants(t, cluster)
	step := inOrder(t)
	step("drains", c.blockedDrains)
	step("a claim that cannot bind", c.unboundClaim)
}

func (c tenants) blockedDrains(t *testing.T) {
	c.k.Run(t, "cordon", "cp-1").OK(t)
	c.k.Run(t, "run", "bare", "--image", c.image, "--overrides", `{"spec":{"terminationGracePeriodSeconds":1}}`, "--", "sleep", "9999").OK(t)
	c.run(t, "Deployment", "lone", 1, 0, "")
	c.run(t, "Deployment", "twice", 2, 0, "")
	harness.Eventually(t, "the workloads", func() error { return c.allReady(t, map[string]int{"lone": 1, "twice": 2}) })
	c.k.Run(t, "uncordon", "cp-1").OK(t)
	c.k.Run(t, "create", "pdb", "keep-one", "--selector", "app=lone", "--min-available", "1").OK(t)
	for _, name := range []string{"first", "second"} {
		c.k.Run(t, "create", "pdb", name, "--selector", "app=twice", "--max-unavailable", "1").OK(t)
	}
	c.k.Run(t, "wait", "pdb", "--all", "--for", "jsonpath={.status.observedGeneration}=1").OK(t)

	obstacles := []string{
		"work-1: pod default/bare has no controller",
		"work-1: disruption budget default/keep-one can never allow an eviction",
		"work-1: Deployment default/twice is under the disruption budgets first and second",
	}
	c.Slipway(t, "reboot", "work-1", "--yes").Expect(t, exitRefused, obstacles...)
	c.Slipway(t, "replace", "work-1", "--yes").Expect(t, exitRefused, obstacles...)
	c.Edit(t, harness.File, previousPackagedKubernetes, packagedKubernetes)
	refusal := c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, obstacles...).Stderr
	t.Log(refusal)
	assert.Check(t, cmp.Contains(c.k.Run(t, "get", "--raw", "/version").OK(t), "v"+previousPackagedKubernetes))

	fixes := regexp.MustCompile(`fix: .*kubectl (.*)`).FindAllStringSubmatch(refusal, -1)
	assert.Assert(t, cmp.Len(fixes, len(obstacles)))
	for _, fix := range fixes {
		c.Run(t, "sh", "-c", c.k.Program+" --kubeconfig "+c.k.Config+" "+fix[1]).OK(t)
	}
	c.Pending(t)
	c.Edit(t, harness.File, packagedKubernetes, previousPackagedKubernetes)
	t.Log(c.Slipway(t, "reboot", "work-1", "--yes").Expect(t, 0, "node/work-1/drain").Stderr)
}

func (c tenants) unboundClaim(t *testing.T) {
	c.Write(t, "db.yaml", `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: default}
spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: default}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: "`+c.image+`", command: [sleep, "9999"]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`)
	c.Write(t, harness.File, c.Read(t, harness.File)+"addons: [{name: db, manifests: [db.yaml]}]\n")
	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "...", "addon/db")
	said := run.Interrupt(t).Stderr
	t.Log(said)
	assert.Check(t, cmp.Regexp(`\.\.\. +addon/db +waiting for db to be healthy \(\d+s\): .*its claim data is not bound: .*"fast" not found`, said))
}
