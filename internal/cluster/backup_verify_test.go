package cluster

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/backup"
	"slipway/internal/backup/backuptest"
	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/pki"
	"slipway/internal/state"
)

func secretUnder(key string) backuptest.Write {
	return backuptest.Write{Key: "/registry/secrets/default/word", Value: base.CiphertextPrefix(key) + "ciphertext"}
}

func TestABareSnapshotMustBeThisClustersAndReadable(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "")
	defer c.Close()
	assert.NilError(t, c.ledger.write(t.Context(), func(r *record) {
		r.edit("node-1", func(n *nodeRecord) { n.EtcdID = 0xa1 })
		r.Secrets = new(*r.Secrets)
		r.Secrets.RetiredKeys = []string{"retired"}
	}))
	r := c.ledger.read()
	type writes = []backuptest.Write
	mark := backuptest.Write{Key: "/slipway/cluster", Value: base.SnapshotMark(r.UID)}
	rootCA := backuptest.Write{Key: "/registry/configmaps/kube-system/kube-root-ca.crt", Value: r.Secrets.Cluster.Cert}
	quoted := backuptest.Write{Key: "/registry/configmaps/default/peers", Value: mark.Value + rootCA.Value}
	const foreign = "snapshot of another cluster"
	for name, test := range map[string]struct {
		member string
		writes writes
		ownCA  bool
		want   string
	}{
		"its mark":                   {writes: writes{mark}},
		"its member":                 {member: "a1"},
		"its CA":                     {writes: writes{rootCA}},
		"a retired key":              {writes: writes{secretUnder("retired")}},
		"a CA that may be shared":    {writes: writes{rootCA}, ownCA: true, want: foreign},
		"its CA and mark, as text":   {writes: writes{quoted}, want: foreign},
		"its mark, since replaced":   {writes: writes{mark, rootCA, {Key: mark.Key, Value: base.SnapshotMark("other")}}, want: foreign},
		"a key that the state lacks": {writes: writes{mark, secretUnder("newer")}, want: "default/word"},
	} {
		c.config.PKI.CA = nil
		if test.ownCA {
			c.config.PKI.CA = &config.CA{}
		}
		path := filepath.Join(dir, "bare.db")
		assert.NilError(t, os.WriteFile(path, backuptest.Snapshot(t, cmp.Or(test.member, "ff"), test.writes...), 0o600))
		_, err := c.Specimen(path)
		if test.want == "" {
			assert.NilError(t, err, name)
			continue
		}
		assert.ErrorContains(t, err, test.want, name)
		assert.Equal(t, fail.KindOf(err), fail.Refused, name)
	}
}

func TestABackupNeedsAKeyForEachSecret(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "")
	defer c.Close()
	old := c.ledger.read()
	old.Applied = []byte("name: demo")
	header, err := c.backupHeader(old)
	assert.NilError(t, err)
	path, snapshot := filepath.Join(dir, "stale.backup"), backuptest.Snapshot(t, "a1", secretUnder("newer"))

	err = backup.Write(path, false, c.ledger.store, header, bytes.NewReader(snapshot), old.holdsKeysFor)
	assert.ErrorContains(t, err, "no backup was written")

	assert.NilError(t, backup.Write(path, false, c.ledger.store, header, bytes.NewReader(snapshot), nil))
	file, err := backup.Open(path, c.ledger.store)
	assert.NilError(t, err)
	assert.ErrorContains(t, VerifyBackup(file), "default/word")
	stateless := open(t, t.TempDir(), "")
	defer stateless.Close()
	_, err = stateless.PlanRestore(t.Context(), path, nil)
	assert.ErrorContains(t, err, "default/word")

	// The newest state has the key, so there the backup restores.
	assert.NilError(t, c.ledger.write(t.Context(), func(r *record) {
		r.Secrets = new(*r.Secrets)
		r.Secrets.EncryptionKey = "newer"
	}))
	_, err = c.PlanRestore(t.Context(), path, nil)
	assert.NilError(t, err)
}

func TestKeysThatAreNotSlipwaysAreNotMissed(t *testing.T) {
	contents := &backup.Contents{Encrypted: map[string]string{"a": "k8s:enc:aescbc:v1:aescbckey:", "b": "k8s:enc:secretbox:v1:key-1:"}}
	assert.Equal(t, len(unreadableSecrets(contents, &pki.Secrets{EncryptionKey: "ours"})), 0)
}

func TestABackupHoldsTheFileThatItsDataRuns(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "kubernetes: {version: 1.33.4}")
	c := open(t, dir, "")
	defer c.Close()
	const running = "name: demo\nkubernetes: {version: 1.33.4}\n"
	c.config.Text = []byte(strings.Replace(running, "1.33.4", "1.34.3", 1))
	r := c.ledger.read()
	// A recovered state has no applied file.
	for _, applied := range [][]byte{[]byte(running), nil} {
		r.Applied = applied
		header, err := c.backupHeader(r)
		assert.NilError(t, err)
		assert.Equal(t, string(header.ClusterFile), running)
	}

	// An upgrade that was rolled back at its first node has not touched the data.
	ran := r.Versions
	r.Upgrade, r.Versions.Kubernetes = r.progress(), "1.34.3"
	header, err := c.backupHeader(r)
	assert.NilError(t, err)
	assert.Equal(t, string(header.ClusterFile), running)
	assert.Equal(t, header.Manifest.Versions, ran)
}

func TestAReleasedBackupHoldsEveryKey(t *testing.T) {
	folders, _ := filepath.Glob("testdata/formats/*")
	assert.Assert(t, len(folders) > 0)
	for _, folder := range folders {
		t.Setenv("SLIPWAY_IDENTITY", filepath.Join(folder, "identity"))
		file, err := backup.Open(filepath.Join(folder, "cluster.backup"), state.Open(config.State{}, ""))
		assert.NilError(t, err)
		assert.NilError(t, VerifyBackup(file))
		contents, err := file.Contents()
		assert.NilError(t, err)
		assert.Assert(t, len(contents.Encrypted) > 0 && len(contents.Members) > 0 && strings.Contains(contents.RootCA, "BEGIN CERTIFICATE"))
	}
}
