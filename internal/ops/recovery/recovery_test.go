package recovery

import (
	"errors"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// newState returns that of a cluster whose etcd has not been seen healthy yet.
func newState(t *testing.T) *record.State {
	cfg, err := config.Parse([]byte("{apiVersion: slipway/v1, name: demo, provider: {local: {}}}"), config.Source{Name: "test"})
	assert.NilError(t, err)
	secrets, err := pki.NewSecrets(cfg.PKI, time.Now())
	assert.NilError(t, err)
	return &record.State{UID: "uid", LoginKey: "key", Secrets: secrets, Nodes: map[string]record.Node{"cp-1": {}}}
}

// holder is a machine with a copy of the state, which has that history and is marked with the machine's name.
func holder(t *testing.T, st *record.State, name string, role config.Role, history ...node.Revision) Source {
	held := st.Clone()
	held.Bundle = name
	last := history[len(history)-1]
	if last.ID != "" {
		held.Revisions = history
	}
	content, err := held.EncodeCopy("demo")
	assert.NilError(t, err)
	return Source{
		Node:     config.Node{Name: name, Pool: &config.Pool{Roles: []config.Role{role}}},
		evidence: &node.Evidence{Copy: content, Revision: last, CAs: []string{st.Secrets.Cluster.Cert}},
	}
}

func damagedHolder(t *testing.T, st *record.State) Source {
	torn := holder(t, st, "torn", config.ControlPlane, node.Revision{Serial: 99})
	torn.evidence.Copy = torn.evidence.Copy[:len(torn.evidence.Copy)/2]
	return torn
}

func TestRecoverTakesTheNewestCopyOfAControlPlane(t *testing.T) {
	st := newState(t)
	newest := holder(t, st, "cp-1", config.ControlPlane, node.Revision{Serial: 9})
	newest.evidence.Stamped = true
	found, err := recoverState("demo", []Source{
		holder(t, st, "old", config.ControlPlane, node.Revision{Serial: 8}),
		newest,
		holder(t, st, "worker", config.Worker, node.Revision{Serial: 99}),
		damagedHolder(t, st),
		{Node: config.Node{Name: "down"}, trouble: errors.New("no route to host")},
	})
	assert.NilError(t, err)
	assert.Equal(t, found.holder, "cp-1")
	assert.Equal(t, found.state.Bundle, "cp-1")
	assert.Equal(t, found.state.Serial, uint64(100), "it goes beyond the damaged copy's, so that an apply can replace that")
	assert.Check(t, found.state.Nodes["cp-1"].HoldsData, "etcd was stamped after the copy was written")
	assert.DeepEqual(t, found.warnings, []string{
		"torn was left out: its copy of the state is damaged", "down was left out: no route to host",
	})
}

func TestRecoverRefusesACopyThatTheNodesDoNotBearOut(t *testing.T) {
	st := newState(t)
	first := node.Revision{Serial: 1}
	sound := holder(t, st, "cp-1", config.ControlPlane, node.Revision{Serial: 9})
	rotated := holder(t, st, "worker", config.Worker, node.Revision{})
	rotated.evidence.CAs = []string{st.Secrets.FrontProxy.Cert}
	later := holder(t, st, "later", config.ControlPlane, first)
	later.evidence.Copy = []byte(`{"format":2,"record":[]}`)
	other := st.Clone()
	other.UID = "other"
	for want, sources := range map[string][]Source{
		"has format version 2":        {sound, later},
		"no control plane has a copy": {damagedHolder(t, st)},
		"does not go with the CA":     {sound, rotated},
		"different clusters":          {sound, holder(t, other, "twin", config.ControlPlane, first)},
	} {
		_, err := recoverState("demo", sources)
		assert.ErrorContains(t, err, want)
	}
	_, err := recoverState("demo-staging", []Source{sound})
	assert.ErrorContains(t, err, `belongs to cluster "demo"`)
}

func TestRecoverJoinsHistoriesThatHaveDiverged(t *testing.T) {
	st := newState(t)
	shared := node.Revision{ID: "shared", Serial: 1}
	ofMost, ofOne := node.Revision{ID: "a", Serial: 2}, node.Revision{ID: "b", Serial: 4}
	found, err := recoverState("demo", []Source{
		holder(t, st, "cp-1", config.ControlPlane, shared, ofOne),
		holder(t, st, "cp-2", config.ControlPlane, shared, ofMost),
		holder(t, st, "cp-3", config.ControlPlane, shared, ofMost),
	})
	assert.NilError(t, err)
	assert.Equal(t, found.holder, "cp-2", "two hold that history, though the other has the higher serial number")
	assert.Check(t, strings.Contains(strings.Join(found.warnings, "\n"), "cp-1 holds a state that has diverged"), found.warnings)
	assert.Check(t, found.state.DescendsFrom(ofMost))
	assert.Check(t, found.state.DescendsFrom(ofOne))
	assert.Check(t, found.state.Serial > ofOne.Serial)
}
