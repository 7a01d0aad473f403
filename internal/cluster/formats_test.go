package cluster

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"gotest.tools/v3/assert"

	"slipway/internal/backup"
	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/config"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/state"
)

// eachRelease runs the test on the files that each release wrote. They are never changed.
// TestRehearsal writes another folder with -fixtures.
func eachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	folders, err := filepath.Glob("testdata/formats/*")
	assert.NilError(t, err)
	assert.Assert(t, len(folders) > 0)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Setenv("SLIPWAY_IDENTITY", filepath.Join(folder, "identity"))
			test(t, folder)
		})
	}
}

func TestEveryReleasesStateAndBackupOpenWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, folder string) {
		cfg, err := config.Load(filepath.Join(folder, "slipway.yaml"), nil, "")
		assert.NilError(t, err)
		cfg.State.Path = filepath.Join(folder, "state")
		c, err := Open(t.Context(), cfg, Options{})
		assert.NilError(t, err)
		defer c.Close()
		assert.NilError(t, c.env.RequireCreated())

		st := c.env.Store.Read()
		var stored json.RawMessage
		_, err = c.env.Store.File.Load(t.Context(), &stored)
		assert.NilError(t, err)
		expectKept(t, stored, st)
		applied, _, err := c.LastApplied()
		assert.NilError(t, err)
		assert.Equal(t, applied.Name, cfg.Name)

		path := filepath.Join(folder, "cluster.backup")
		_, err = c.OpenBackup(t.Context(), backupstore.Source{Location: path})
		assert.NilError(t, err)
		file, err := backupfile.Open(path, c.env.Store.File)
		assert.NilError(t, err)
		saved, err := backup.StateIn(file)
		assert.NilError(t, err)
		expectKept(t, file.Header.Record, saved)
		assert.Equal(t, saved.Secrets.Trusted(pki.ClusterCA), st.Secrets.Trusted(pki.ClusterCA))
	})
}

// expectKept fails if saving the state again would drop or change anything that was stored.
func expectKept(t *testing.T, stored []byte, st *record.State) {
	t.Helper()
	again, err := json.Marshal(st)
	assert.NilError(t, err)
	overlaid, err := jsonpatch.MergePatch(again, stored)
	assert.NilError(t, err)
	same, err := jsonpatch.MergePatch(again, again)
	assert.NilError(t, err)
	assert.Assert(t, jsonpatch.Equal(overlaid, same), "stored:\n%s\nsaved again:\n%s", stored, again)
}

func TestEveryReleasesBackupHoldsEveryKey(t *testing.T) {
	eachRelease(t, func(t *testing.T, folder string) {
		file, err := backupfile.Open(filepath.Join(folder, "cluster.backup"), state.Open(config.State{}, ""))
		assert.NilError(t, err)
		assert.NilError(t, backup.Verify(file))
		contents, err := file.Contents()
		assert.NilError(t, err)
		assert.Check(t, len(contents.Encrypted) > 0)
		assert.Check(t, len(contents.Members) > 0)
		assert.Check(t, strings.Contains(contents.RootCA, "BEGIN CERTIFICATE"))
	})
}
