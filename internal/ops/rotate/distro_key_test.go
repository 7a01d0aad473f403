package rotate

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/distro"
)

func TestADistributionsRotationGoesOnFromTheServersStage(t *testing.T) {
	var (
		old      = distro.KeyStatus{Stage: distro.KeySettled, Digest: "old"}
		prepared = distro.KeyStatus{Stage: distro.KeyPrepared, Digest: "old, new"}
		rotated  = distro.KeyStatus{Stage: distro.KeyRotated, Digest: "new, old"}
		finished = distro.KeyStatus{Stage: distro.KeySettled, Digest: "new"}
		unshared = distro.KeyStatus{Stage: distro.KeySettled, Digest: "new, old", Unshared: true}
		oneStep  = distro.KeyStatus{Stage: distro.KeySettled, Digest: "old", OneStep: true}
	)
	type servers = []distro.KeyStatus
	for _, test := range []struct {
		statuses   servers
		from, want string
	}{
		{servers{old, old}, "", "record prepare rotate reencrypt"},
		{servers{old, old}, "old", "record prepare rotate reencrypt"},
		{servers{prepared, old}, "old", "prepare rotate reencrypt"},
		{servers{old, prepared}, "", "prepare rotate reencrypt"},
		{servers{prepared, rotated}, "old", "rotate reencrypt"},
		{servers{rotated, rotated}, "old", "rotate reencrypt"},
		{servers{finished, rotated}, "old", "reencrypt"},
		{servers{finished, finished}, "old", "reencrypt"},
		{servers{finished, old}, "", "reencrypt"},
		{servers{old, unshared}, "", "share prepare rotate reencrypt"},
		{servers{oneStep}, "", "record reencrypt"},
		{servers{oneStep, oneStep}, "", "refused"},
	} {
		nodes := make([]*distro.Node, len(test.statuses))
		stages, err := new(shape).keyStages(nodes, test.statuses[0], keyProgressOf(test.statuses, test.from))
		var got []string
		if err != nil {
			got = append(got, "refused")
		}
		for _, stage := range stages {
			if stage.OpeningSteps != nil {
				got = append(got, "share")
			}
			if stage.Patch.Edit != nil {
				got = append(got, "record")
			}
			if stage.Restarts != nil {
				got = append(got, stage.Name)
			}
		}
		assert.Check(t, cmp.Equal(strings.Join(got, " "), test.want), "%v", test.statuses)
	}
}
