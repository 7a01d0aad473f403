//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestLiveScenario points what `make e2e-hetzner` runs at the fake, and its downloads at a mirror.
func TestLiveScenario(t *testing.T) {
	runsIn(t, exhaustive)
	binary := os.Getenv("SLIPWAY_BINARY")
	program := filepath.Join(filepath.Dir(binary), "live.test")
	stranger := harness.NewUser(t)
	stranger.Run(t, program).Expect(t, exitFailed, "costs money", "no cloud was named")
	for cloud, variable := range map[string]string{"hetzner": "HCLOUD_TOKEN", "linode": "LINODE_TOKEN", "aws": "AWS_PROFILE"} {
		stranger.Run(t, program, "-spend-money-on", cloud).Expect(t, exitFailed, "costs money", "no credentials", variable)
	}

	cloud := newHetzner(t)
	mirror := cloud.Mirror(t, kubernetes)
	cloud.GoOnline()
	cloud.Env = append(cloud.Env, "SLIPWAY_BINARY="+binary)
	cloud.Run(t, program, "-test.v", "-spend-money-on", "hetzner", "-network", cloud.Network.String(),
		"-kubernetes", "version: "+kubernetes+", components: "+harness.Components(t, kubernetes),
		"-extra", "artifacts: {mirror: '"+mirror.URL+"'}\n"+
			"registries: [{host: registry.k8s.io, mirrors: ['"+mirror.URL+"']}, {host: docker.io, mirrors: ['"+mirror.URL+"']}]",
	).Expect(t, 0, "This costs money")
	assert.Check(t, cmp.Len(cloud.Booted(), 6))
	assert.Check(t, cmp.Len(cloud.Fake.Inventory(), 0))
	assert.Check(t, cmp.Len(cloud.Fake.Violations(), 0))
}
