package cluster

import (
	"encoding/json"
	"path/filepath"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/pki"
)

// Each folder was written by a release, and is never changed. TestRehearsal writes another with -fixtures.
func TestEveryReleasesStateAndBackupOpenWhole(t *testing.T) {
	folders, _ := filepath.Glob("testdata/formats/*")
	assert.Assert(t, len(folders) > 0)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Setenv("SLIPWAY_IDENTITY", filepath.Join(folder, "identity"))
			cfg, err := config.Load(filepath.Join(folder, "slipway.yaml"), nil, "")
			assert.NilError(t, err)
			cfg.State.Path = filepath.Join(folder, "state")
			c, err := Open(t.Context(), cfg, Options{})
			assert.NilError(t, err)
			defer c.Close()
			assert.NilError(t, c.mustExist())

			var stored json.RawMessage
			_, err = c.ledger.store.Load(t.Context(), &stored)
			assert.NilError(t, err)
			expectKept(t, stored, c.ledger.read())
			applied, _, err := c.LastApplied()
			assert.NilError(t, err)
			assert.Equal(t, applied.Name, cfg.Name)

			backup, err := c.Specimen(filepath.Join(folder, "cluster.backup"))
			assert.NilError(t, err)
			expectKept(t, backup.file.Header.Record, backup.of)
			assert.Equal(t, backup.of.Secrets.Trusted(pki.ClusterCA), c.ledger.read().Secrets.Trusted(pki.ClusterCA))
		})
	}
}

// expectKept fails if saving the record again would drop or change anything that was stored.
func expectKept(t *testing.T, stored []byte, r *record) {
	t.Helper()
	again, err := json.Marshal(r)
	assert.NilError(t, err)
	overlaid, err := jsonpatch.MergePatch(again, stored)
	assert.NilError(t, err)
	same, err := jsonpatch.MergePatch(again, again)
	assert.NilError(t, err)
	assert.Assert(t, jsonpatch.Equal(overlaid, same), "stored:\n%s\nsaved again:\n%s", stored, again)
}
