//go:build e2e

package e2e

import (
	"flag"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"slipway/test/harness"
)

var older = flag.String("older", "", "the Kubernetes `versions` in the bundle for TestOlderKubernetes, separated by spaces")

func TestOlderKubernetes(t *testing.T) {
	if *older == "" {
		t.Skip("make test-full builds the bundle for this")
	}
	for version := range strings.FieldsSeq(*older) {
		t.Run(version, func(t *testing.T) {
			// A bare minor has to resolve to the bundle's patch.
			minor := version[:strings.LastIndex(version, ".")]
			c := harness.NewCluster(t, "provider: {local: {}}\nkubernetes: {version: "+minor+"}\n")
			c.Apply(t)
			assert.Equal(t, harness.Get[corev1.Node](t, c.Kubectl(t), "node/node-1").Status.NodeInfo.KubeletVersion, "v"+version)
			assert.DeepEqual(t, c.Check(t), oneNodeChecks)
		})
	}
}
