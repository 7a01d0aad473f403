//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

const retiredIngress = "ingress-nginx was retired"

// TestSafetyRKE2Charts gives the pod network's chart a value that the API refuses, and then changes the ingress controller.
func TestSafetyRKE2Charts(t *testing.T) {
	runsIn(t, exhaustive)
	bundle := harness.NewRepository(t).BundleRKE2(t, "canal", standIn)
	c := &stocked{Cluster: harness.NewCluster(t, `provider: {local: {}}
kubernetes:
  distribution: rke2
  version: `+standIn+`
  bundled: {rke2-canal: {values: {podLabels: {round: first}}}}
`)}
	c.UseBundle(bundle)
	c.Apply(t)
	c.k = c.Kubectl(t)
	const network = "configmap/rke2-canal-config"

	t.Run("a new cluster has no retired ingress controller", func(t *testing.T) {
		assert.Check(t, !c.has(t, "kube-system", "helmchart/rke2-ingress-nginx"))
	})
	t.Run("a failed upgrade leaves the pod network", func(t *testing.T) {
		assert.Check(t, cmp.Equal(c.field(t, "kube-system", network, ".metadata.labels.round"), "first"))
		installed := c.field(t, "kube-system", network, ".metadata.uid")
		c.Edit(t, harness.File, "round: first", "round: not valid")
		result := c.run(t, "apply", "--yes")
		c.awaitFailedHelmJob(t)
		assert.Assert(t, c.has(t, "kube-system", network), "the pod network was uninstalled")
		result.Expect(t, exitFailed, "helm-install-rke2-canal", "a valid label must", "waiting for operator intervention", "correct the values")
		assert.Check(t, cmp.Contains(c.run(t, "status").Expect(t, exitUnhealthy).Output(), "helm-install-rke2-canal"))

		c.Edit(t, harness.File, "round: not valid", "round: second")
		c.apply(t)
		assert.Check(t, cmp.Equal(c.field(t, "kube-system", network, ".metadata.labels.round"), "second"))
		assert.Check(t, cmp.Equal(c.field(t, "kube-system", network, ".metadata.uid"), installed))
	})
	t.Run("an object without a policy gets one", func(t *testing.T) {
		c.k.Run(t, "-n", "kube-system", "patch", "helmchartconfig/rke2-canal", "--type", "merge", "-p", `{"spec": {"failurePolicy": null}}`).OK(t)
		assert.Equal(t, c.field(t, "kube-system", "helmchartconfig/rke2-canal", ".spec.failurePolicy"), "reinstall")
		c.apply(t)
		assert.Equal(t, c.field(t, "kube-system", "helmchartconfig/rke2-canal", ".spec.failurePolicy"), "abort")
	})
	t.Run("the choice of ingress controller is kept", func(t *testing.T) {
		file := c.Read(t, harness.File)
		c.add(t, "  ingress: ingress-nginx\n")
		assert.Check(t, cmp.Contains(c.apply(t).Output(), retiredIngress))
		assert.Check(t, c.has(t, "kube-system", "helmchart/rke2-ingress-nginx"))
		c.Write(t, harness.File, file)
		c.ExpectSettled(t)
		assert.Check(t, cmp.Contains(c.run(t, "status").Expect(t, 0).Output(), retiredIngress))
	})
}

func (c *stocked) awaitFailedHelmJob(t *testing.T) {
	harness.Eventually(t, "a Job that has failed", func() error {
		restarts := c.k.Run(t, "-n", "kube-system", "get", "pods", "-l", "job-name=helm-install-rke2-canal",
			"-o", "jsonpath={.items[*].status.containerStatuses[*].restartCount}").OK(t)
		if strings.Trim(restarts, "0 ") == "" {
			return errors.New("none has restarted")
		}
		return nil
	})
}
