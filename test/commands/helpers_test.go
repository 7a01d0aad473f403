package commands

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/backup"
	"slipway/internal/backupfile"
	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/record"
	"slipway/test/sim"
)

var distributions = []string{sim.Plain, sim.Kubeadm, sim.RKE2}

// created returns a world whose cluster has been made and has settled.
func created(t *testing.T, f *sim.File) *sim.World {
	t.Helper()
	w := sim.New(t, f.String())
	w.Apply()
	w.Wait(time.Minute)
	return w
}

func editState(w *sim.World, edit func(*record.State)) {
	st := w.SavedState()
	edit(st)
	w.ReplaceState(st)
}

// preview returns the plan of a command that must not be refused.
func preview(t *testing.T, w *sim.World, command sim.Command) *sim.Plan {
	t.Helper()
	p, err := w.Preview(command)
	assert.NilError(t, err)
	return p
}

func expectRefusal(t *testing.T, w *sim.World, command sim.Command, want string) {
	t.Helper()
	_, err := w.Preview(command)
	assert.ErrorContains(t, err, want, command)
	assert.Equal(t, fail.KindOf(err), fail.Refused, "%s: %v", command, err)
}

func expectText(t *testing.T, want string, texts ...string) {
	t.Helper()
	all := strings.Join(texts, "\n")
	assert.Check(t, strings.Contains(all, want), "no %q in:\n%s", want, all)
}

// evenIfOld lets a command begin with a state that is out of date, as the commands for diagnosis do.
func evenIfOld(options *cluster.Options) { options.StateCheck = cluster.WarnOfOldState }

// editedBackup returns the path of a copy of the backup, with an edit to the state in it.
func editedBackup(t *testing.T, path string, edit func(*record.State)) string {
	t.Helper()
	file, err := backupfile.Open(path, sim.BackupKeys())
	assert.NilError(t, err)
	st, err := backup.StateIn(file)
	assert.NilError(t, err)
	edit(st)
	header := *file.Header
	header.Record, err = json.Marshal(st)
	assert.NilError(t, err)
	edited := filepath.Join(t.TempDir(), "edited.backup")
	assert.NilError(t, file.WithSnapshot(func(snapshot io.Reader) error {
		return backupfile.Draft{Keys: sim.BackupKeys(), Header: header, Snapshot: snapshot}.Write(edited, false)
	}))
	return edited
}
