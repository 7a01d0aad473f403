package rke2

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestTheAPIServersPodChangesWithAFileThatItsFlagsLeadTo(t *testing.T) {
	settingsWith := func(content string) settings {
		c := describe(t, `kubernetes: {distribution: rke2, version: 1.34.10+rke2r1, extraArgs: {apiServer: {cert-dir: /srv/certs/}}}
pools: [{name: a, roles: [control-plane, etcd], files: [{path: /srv/certs/inner, content: `+content+`}]}]`)
		return settingsOf(c, c.Nodes[0])
	}
	before, after := settingsWith("one"), settingsWith("two")
	assert.DeepEqual(t, before.APIServerMounts, []string{"/srv/certs/inner:/srv/certs/inner:ro"})
	assert.Equal(t, len(before.SchedulerMounts), 0)
	assert.Assert(t, before.APIServerEnv[0] != after.APIServerEnv[0])
}
