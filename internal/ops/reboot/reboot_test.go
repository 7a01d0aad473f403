package reboot

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
)

func TestWhichNodesAreStillToReboot(t *testing.T) {
	for _, test := range []struct {
		name string
		// saved is the boot that an earlier run set out to end. The present one is "second".
		saved             string
		stale, ifRequired bool
		due, done         bool
	}{
		{name: "asked for", due: true},
		{name: "cut short before it went down", saved: "second", due: true},
		{name: "cut short once it was back", saved: "first", done: true},
		{name: "not required", ifRequired: true},
		{name: "required", ifRequired: true, stale: true, due: true},
		{name: "back, and not required", saved: "first", ifRequired: true, done: true},
		{name: "back, and required again", saved: "first", ifRequired: true, stale: true, due: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			st := &record.State{Nodes: map[string]record.Node{"a": {Rebooting: test.saved}}}
			target := &model.Node{Node: &distro.Node{Node: config.Node{Name: "a"}}}
			found := findWork(st, []*model.Node{target}, []node.Boot{{ID: "second", Stale: test.stale}}, test.ifRequired)
			assert.Equal(t, found.due["a"] == "second", test.due)
			assert.Equal(t, len(found.due) == 1, test.due)
			assert.Equal(t, slices.Contains(found.done, "a"), test.done)
		})
	}
}
