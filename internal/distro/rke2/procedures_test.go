package rke2

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
)

func TestWhichNodesEachProcedureIsFor(t *testing.T) {
	d := Distribution{}
	c := describe(t, release+split)
	got := map[string][]string{}
	note := func(procedure string, applies bool, where string) {
		if applies {
			got[procedure] = append(got[procedure], where)
		}
	}
	for _, n := range c.Nodes {
		note("prepare", d.Restore().Prepare(c, n, distro.Snapshot{}) != nil, n.Name)
		note("replace data", d.Restore().ReplaceData(c, n, distro.Snapshot{}) != nil, n.Name)
		for _, s := range servicesOf(t, c, n) {
			where := n.Name + "/" + s.Name
			note("reset", d.Restore().BeforeStart(n, &s) != nil, where)
			note("renew", d.PKI().BeforeRenewal(n, &s) != nil, where)
			note("restart", d.BeforeRestart(n, &s) != nil, where)
		}
	}
	assert.DeepEqual(t, got, map[string][]string{
		"prepare":      {"db-1"},
		"replace data": {"db-1", "db-2", "db-3", "cp-1"},
		"reset":        {"db-1/rke2-server"},
		"renew":        {"db-1/rke2-server", "db-2/rke2-server", "db-3/rke2-server", "cp-1/rke2-server", "work-1/rke2-agent"},
		"restart":      {"cp-1/rke2-server"},
	})
}
