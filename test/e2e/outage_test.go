//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"slipway/test/harness"
)

func awaitHealth(t *testing.T, c *harness.Cluster) {
	t.Helper()
	harness.Eventually(t, "a healthy status", func() error { return c.Slipway(t, "status").Err() })
}

// readySince says when each node last became Ready. It would move if one dropped out between two looks.
func readySince(t *testing.T, k harness.Kubectl, nodes ...string) (since []string) {
	for _, name := range nodes {
		for _, condition := range harness.Get[corev1.Node](t, k, "node", name).Status.Conditions {
			if condition.Type == corev1.NodeReady {
				assert.Equal(t, condition.Status, corev1.ConditionTrue, name)
				since = append(since, name+" "+condition.LastTransitionTime.String())
			}
		}
	}
	assert.Equal(t, len(since), len(nodes))
	return since
}

func (c *ha) controlPlaneLoss(t *testing.T) {
	since := readySince(t, c.kubectl, workers...)
	for i, node := range controlPlanes {
		t.Run(node, func(t *testing.T) {
			if i > 0 {
				gate.Step(t, exhaustive)
			}
			c.Podman(t, "stop", "--time", "0", c.Container(node))
			stopped := time.Now()
			defer awaitHealth(t, c.Cluster)
			defer c.Podman(t, "start", c.Container(node))

			harness.Eventually(t, "the API to take a write", func() error {
				return c.kubectl.Run(t, "annotate", "--overwrite", "--request-timeout", "10s", "namespace/default", "lost="+node).Err()
			})
			for _, worker := range workers {
				awaitHeartbeat(t, c.kubectl, worker, stopped)
			}
			c.Slipway(t, "status").Expect(t, exitUnhealthy)
			// Ready is only worth something once Kubernetes has had time to notice a silent node. Once is enough.
			if i == 0 {
				awaitNotReady(t, c.kubectl, node)
			}
			assert.DeepEqual(t, readySince(t, c.kubectl, workers...), since)
		})
	}
	c.ExpectSettled(t)
}

func awaitHeartbeat(t *testing.T, k harness.Kubectl, node string, after time.Time) {
	harness.Eventually(t, "a heartbeat from "+node, func() error {
		result := k.Run(t, "get", "-o", "json", "--request-timeout", "10s", "-n", "kube-node-lease", "lease", node)
		if err := result.Err(); err != nil {
			return err
		}
		if last := harness.Decode[coordinationv1.Lease](t, result.Stdout).Spec.RenewTime; !last.After(after) {
			return fmt.Errorf("the last was at %s", last)
		}
		return nil
	})
}

func awaitNotReady(t *testing.T, k harness.Kubectl, node string) {
	harness.Eventually(t, node+" to be marked NotReady", func() error {
		ready, err := k.Readiness(t)
		if err == nil && ready[node] {
			return errors.New("it is Ready")
		}
		return err
	})
}

func (c *ha) restart(t *testing.T) {
	c.kubectl.Run(t, "create", "secret", "generic", "survivor", "--from-literal", "value=kept").OK(t)
	containers := c.Footprint(t).Containers
	c.Podman(t, append([]string{"stop", "--time", "2"}, containers...)...)
	c.Podman(t, append([]string{"start"}, containers...)...)
	started := time.Now()

	for _, node := range allNodes {
		awaitHeartbeat(t, c.kubectl, node, started)
	}
	awaitHealth(t, c.Cluster)
	c.ExpectSettled(t)
	assert.Equal(t, string(harness.Get[corev1.Secret](t, c.kubectl, "secret/survivor").Data["value"]), "kept")
	assert.DeepEqual(t, c.Check(t), allChecks)
}
