package sim

import (
	"encoding/json"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/record"
	"slipway/internal/state"
)

// These do what a user might to the state and to the machines' files, between commands.

// SavedState returns the saved state. It fails the test if there is none.
func (w *World) SavedState() *record.State {
	w.t.Helper()
	var st record.State
	assert.NilError(w.t, json.Unmarshal(w.State(), &st))
	return st.Clone()
}

// ReplaceState puts another state in the place of the saved one, such as an earlier one.
func (w *World) ReplaceState(st *record.State) {
	w.t.Helper()
	content, err := json.Marshal(st)
	assert.NilError(w.t, err)
	w.note("the state is replaced")
	w.state[state.StoredRecord] = content
}

// BackupKeys returns what encrypts and opens the simulator's backups. It holds no state.
func BackupKeys() *state.Store { return state.OpenIn(storage{}, config.State{}, "") }

// MakeFilesReadable is chmod 644 of every file but the programs.
func (m *Machine) MakeFilesReadable() {
	m.world.note("the files on %s are made readable", m.name())
	for path, old := range m.disk.Files {
		if old.Mode&0o100 == 0 {
			m.disk.Files[path] = &file{Content: old.Content, Mode: 0o644}
		}
	}
}

// SetLoginKeys replaces the lines of the machine's authorized_keys.
func (m *Machine) SetLoginKeys(keys ...string) {
	m.world.note("authorized_keys is edited on %s", m.name())
	m.disk.LoginKeys = keys
}
