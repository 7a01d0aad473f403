//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"slipway/test/harness"
	"slipway/test/suite"
)

// TestOlderKubernetes makes a cluster of each older version that the Makefile puts in the full bundle.
func TestOlderKubernetes(t *testing.T) {
	versions := map[string]suite.Tier{"1.31.4": full, "1.32.3": exhaustive, "1.35.12": full, previousKubernetes: exhaustive}
	for version, tier := range versions {
		t.Run(version, func(t *testing.T) {
			runsIn(t, tier, needFullBundle)
			// A bare minor has to resolve to the bundle's patch.
			minor := version[:strings.LastIndex(version, ".")]
			c := harness.NewCluster(t, "provider: {local: {}}\nkubernetes: {version: "+minor+"}\n")
			c.Apply(t)
			assert.Equal(t, harness.Get[corev1.Node](t, c.Kubectl(t), "node/node-1").Status.NodeInfo.KubeletVersion, "v"+version)
			assert.DeepEqual(t, c.Check(t), oneNodeChecks)
		})
	}
}
