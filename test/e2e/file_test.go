//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// These need no machines.

const local = "provider: {local: {}}\n"

func TestVersionKeepsItsZero(t *testing.T) {
	runsIn(t, quick)
	user := harness.NewUser(t)
	user.Write(t, harness.File, "apiVersion: slipway/v1\nname: old\n"+local+"kubernetes:\n  version: 1.30\n")
	assert.Assert(t, cmp.Regexp(`slipway.yaml:5:12: .*\b1\.30\b`, user.Slipway(t, "validate").Expect(t, exitInvalid).Stderr))
}

func TestMisspeltKeysAreAllNamed(t *testing.T) {
	runsIn(t, quick)
	user := harness.NewUser(t)
	user.Write(t, harness.File, "apiVersion: slipway/v1\nname: typos\n"+local+"Pools: []\nnetwrok: {}\n")
	said := user.Slipway(t, "validate").Expect(t, exitInvalid).Stderr
	assert.Check(t, cmp.Regexp(`slipway.yaml:4:1: .*Pools.*\bpools\b`, said))
	assert.Check(t, cmp.Regexp(`slipway.yaml:5:1: .*netwrok.*\bnetwork\b`, said))
}

func TestUnsetSecretIsAnError(t *testing.T) {
	runsIn(t, quick)
	user := harness.NewUser(t)
	user.Write(t, harness.File, "apiVersion: slipway/v1\nname: unset\n"+local+"pki: {ca: {cert: {env: NO_CERT}, key: {env: NO_KEY}}}\n")
	user.Slipway(t, "plan").Expect(t, exitInvalid, "NO_CERT", "NO_KEY")
}

func TestExampleIsValid(t *testing.T) {
	runsIn(t, quick)
	file, err := filepath.Abs(*example)
	assert.NilError(t, err)
	assert.Equal(t, harness.NewUser(t).Slipway(t, "validate", "-f", file).Expect(t, 0).Stderr, "", "it draws a warning")
}
