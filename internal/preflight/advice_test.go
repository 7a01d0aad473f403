package preflight_test

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/hostinfo"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/preflight"
)

func TestNoRemedyIsAnEditThatTheClusterWouldRefuse(t *testing.T) {
	remedies := func(ca string) string {
		c, hosts := fit(t, "")
		c.Secrets = &pki.Secrets{Cluster: pki.Pair{Cert: ca}}
		c.Endpoint = "127.0.0.1:6443"
		hosts[0].Facts.Routes = append(hosts[0].Facts.Routes, hostinfo.Route{To: "10.244.0.0/16"})
		hosts[0].Vitals.Listening = []hostinfo.Port{{Protocol: "tcp", Number: 6443}}
		return preflight.Check(c, hosts).Problems()
	}
	before, after := remedies(plan.Unknown), remedies("a certificate")
	for _, edit := range []string{"set network.pods", "change kubernetes.api.port"} {
		assert.Check(t, cmp.Contains(before, edit))
		assert.Check(t, !strings.Contains(after, edit), after)
	}
	assert.Equal(t, strings.Count(after, "fix:"), 2)
}
