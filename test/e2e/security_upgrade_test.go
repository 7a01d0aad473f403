//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/report"
	"slipway/test/harness"
)

// fixedContainerd is the floor of the series in the tests' bundle.
const fixedContainerd = "1.7.36"

// addFixedContainerd adds the bundle's own containerd again under that version, with bytes at its end that change its digest.
func addFixedContainerd(t *testing.T, bundle string) {
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		_, path := harness.Bundled(t, packagedKubernetes, name)
		program, err := os.ReadFile(path)
		assert.NilError(t, err)
		ref := artifact.Ref{Name: name, Version: fixedContainerd, Arch: runtime.GOARCH}
		assert.NilError(t, artifact.AddToBundle(bundle, ref, strings.NewReader(string(program)+"fixed")))
	}
}

func TestSafetySecurityUpgrade(t *testing.T) {
	runsIn(t, exhaustive, needFullBundle)
	c := harness.NewCluster(t, "provider: {local: {}}\nkubernetes:\n  version: "+packagedKubernetes+"\n")
	bundle, flawed := c.Path("bundle"), harness.BundledVersions(t, packagedKubernetes).Containerd
	file := c.Read(t, harness.File)
	pinned := file + "  components: {containerd: " + flawed + "}\n"
	c.Write(t, harness.File, pinned)
	c.Slipway(t, "bundle", "--out", bundle).OK(t)
	c.Write(t, harness.File, file)
	c.UseBundle(bundle)
	status := func() report.Status {
		return harness.Decode[report.Status](t, c.Slipway(t, "status", "-o", "json").OK(t))
	}
	warnings := func() string { return strings.Join(status().Warnings, "\n") }
	emptyPlan := func() string { return c.Slipway(t, "plan", "--detailed-exitcode").OK(t) }
	belowFloor := "containerd " + flawed + " is below the security floor"

	c.Apply(t)
	planned := emptyPlan()
	assert.Check(t, cmp.Regexp(belowFloor+".*the bundle has nothing safer", planned))
	assert.Check(t, cmp.Contains(planned, "Kubernetes "+packagedKubernetes+" reached its end of life"))
	assert.Assert(t, cmp.Contains(warnings(), belowFloor))

	addFixedContainerd(t, bundle)
	assert.Check(t, cmp.Contains(warnings(), "slipway apply upgrades it to "+fixedContainerd))
	c.Slipway(t, "certs", "renew", "--yes").Expect(t, 0)
	assert.Equal(t, status().Versions.Containerd, flawed)

	c.Write(t, harness.File, pinned)
	assert.Check(t, cmp.Regexp(belowFloor+".*kubernetes.components.containerd", emptyPlan()))
	c.Write(t, harness.File, file)

	assert.Check(t, cmp.Contains(c.Apply(t).Stdout, "update containerd "+fixedContainerd))
	assert.Check(t, cmp.Equal(c.SSH(t, "node-1", "tail -c 5 /proc/$(systemctl show -P MainPID containerd)/exe").Stdout, "fixed"))
	assert.Check(t, !strings.Contains(warnings(), belowFloor))

	backups, err := filepath.Glob(c.Path(".slipway/*/backups/automatic-*"))
	assert.Assert(t, err == nil && len(backups) == 1, "the backups are %q", backups)
	c.Slipway(t, "restore", backups[0], "--confirm", c.Name).Expect(t, 0)
	assert.Equal(t, status().Versions.Containerd, fixedContainerd)
	c.ExpectSettled(t)
}
