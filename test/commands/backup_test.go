package commands

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/backup"
	"slipway/internal/backupfile"
	"slipway/internal/backupfile/backuptest"
	"slipway/internal/backupstore"
	"slipway/internal/cluster"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/record"
	"slipway/test/sim"
)

func secretUnder(key string) backuptest.Write {
	return backuptest.Write{Key: "/registry/secrets/default/word", Value: base.CiphertextPrefix(key) + "ciphertext"}
}

func TestABareSnapshotMustBeThisClustersAndReadable(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	w := created(t, f)
	editState(w, func(st *record.State) { st.Secrets.RetiredKeys = []string{"retired"} })
	st := w.SavedState()

	type writes = []backuptest.Write
	mark := backuptest.Write{Key: "/slipway/cluster", Value: base.SnapshotMark(st.UID)}
	rootCA := backuptest.Write{Key: "/registry/configmaps/kube-system/kube-root-ca.crt", Value: st.Secrets.Cluster.Cert}
	quoted := backuptest.Write{Key: "/registry/configmaps/default/peers", Value: mark.Value + rootCA.Value}
	const (
		foreign = "snapshot of another cluster"
		ownCA   = "pki: {ca: {cert: {env: CA_CERT}, key: {env: CA_KEY}}}\n"
	)
	for name, test := range map[string]struct {
		member, extra string
		writes        writes
		want          string
	}{
		"its mark":                   {writes: writes{mark}},
		"its member":                 {member: st.Nodes["cp-1"].EtcdID.String()},
		"its CA":                     {writes: writes{rootCA}},
		"a retired key":              {writes: writes{secretUnder("retired")}},
		"a CA that may be shared":    {writes: writes{rootCA}, extra: ownCA, want: foreign},
		"its CA and mark, as text":   {writes: writes{quoted}, want: foreign},
		"its mark, since replaced":   {writes: writes{mark, rootCA, {Key: mark.Key, Value: base.SnapshotMark("other")}}, want: foreign},
		"a key that the state lacks": {writes: writes{mark, secretUnder("newer")}, want: "default/word"},
	} {
		w.SetFile(f.String() + test.extra)
		path := filepath.Join(t.TempDir(), "bare.db")
		assert.NilError(t, os.WriteFile(path, backuptest.Snapshot(t, cmp.Or(test.member, "ff"), test.writes...), 0o600))
		err := w.Try(sim.Reading("rehearse", func(ctx context.Context, c *cluster.Cluster) error {
			return errorOf(c.OpenBackup(ctx, backupstore.Source{Location: path}))
		})).Err
		if test.want == "" {
			assert.NilError(t, err, name)
			continue
		}
		assert.ErrorContains(t, err, test.want, name)
		assert.Equal(t, fail.KindOf(err), fail.Refused, name)
	}
}

func TestABackupNeedsAKeyForEachSecret(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.Plain))
	loseKey := func(st *record.State) { st.Secrets.EncryptionKey = "older" }
	const missing = "the Secrets in "
	stale := editedBackup(t, w.Backup(), loseKey)
	file, err := backupfile.Open(stale, sim.BackupKeys())
	assert.NilError(t, err)
	assert.ErrorContains(t, backup.Verify(file), missing+stale)
	// The newest state has the key, so there the backup restores.
	assert.Check(t, preview(t, w, sim.Restore(stale)).Has(restoredStep))

	editState(w, loseKey)
	path := filepath.Join(t.TempDir(), "new.backup")
	assert.ErrorContains(t, w.Try(sim.Backup(path)).Err, "no backup was written")
	_, err = os.Stat(path)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	w.LoseState()
	expectRefusal(t, w, sim.Restore(stale), missing+stale)
}
