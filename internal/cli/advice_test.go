package cli

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestAdviceNamesTheFileAndTheWorkspace(t *testing.T) {
	t.Setenv("SLIPWAY_WORKSPACE", "")
	const advice = "run `slipway apply`, or `slipway ssh cp-1 -- df`; slipway does the rest"
	assert.Equal(t, (&app{file: defaultFile}).forThisCluster(advice), advice)
	assert.Equal(t, (&app{file: "my prod.yaml", workspace: "eu"}).forThisCluster(advice),
		"run `slipway apply -f 'my prod.yaml' --workspace eu`, or `slipway ssh -f 'my prod.yaml' --workspace eu cp-1 -- df`; slipway does the rest")
}

func TestAdviceKeepsAWorkspaceThatOverridesTheVariable(t *testing.T) {
	t.Setenv("SLIPWAY_WORKSPACE", "eu")
	assert.Equal(t, (&app{file: defaultFile}).forThisCluster("run `slipway apply`"), "run `slipway apply --workspace ''`")
}
