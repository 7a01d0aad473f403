package model

import (
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/kubeobj"
	"slipway/internal/record"
)

func TestStaleNodes(t *testing.T) {
	worker := &distro.Node{
		Node:     config.Node{Name: "work-1", Pool: &config.Pool{Roles: []config.Role{config.Worker}}},
		PodRange: netip.MustParsePrefix("10.244.0.0/24"),
	}
	snapshot := &Snapshot{
		Spec: &Spec{}, Nodes: []*Node{{Node: worker}},
		Before: &record.State{Nodes: map[string]record.Node{"work-1": {}, "leaving": {}}},
	}
	inPlace, onNewMachines := &Restore{InPlace: true}, &Restore{}
	for name, test := range map[string]struct {
		// restore is nil for an apply that finishes the clean-up.
		restore           *Restore
		node, podRange    string
		registered, stale bool
	}{
		"it has its own pod range":        {restore: inPlace, node: "work-1", podRange: "10.244.0.0/24"},
		"it has another pod range":        {restore: inPlace, node: "work-1", podRange: "10.244.7.0/24", stale: true},
		"it was removed since":            {restore: inPlace, node: "removed", registered: true, stale: true},
		"it joined by itself":             {restore: inPlace, node: "self-joined"},
		"it joined the lost machines":     {restore: onNewMachines, node: "self-joined", stale: true},
		"apply finds that it was removed": {node: "removed", registered: true, stale: true},
		"apply is removing it":            {node: "leaving", registered: true},
	} {
		live := &kubeobj.Node{}
		live.Name = test.node
		live.Spec.PodCIDR = test.podRange
		if test.registered {
			live.Annotations = map[string]string{"slipway/labels": ""}
		}
		transition := &Transition{Snapshot: snapshot, Stage: Stage{Restore: test.restore}}
		assert.Equal(t, transition.IsStale(live), test.stale, name)
	}
}
