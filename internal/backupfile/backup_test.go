package backupfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"filippo.io/age"
	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/state"
)

// newKeys makes a state for a new identity, with these further recipients.
func newKeys(t *testing.T, recipients ...string) (*state.Store, string) {
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	t.Setenv("SLIPWAY_IDENTITY", identity.String())
	store := state.Open(config.State{Path: t.TempDir(), Recipients: recipients}, "demo")
	unlock, err := store.Lock(t.Context())
	assert.NilError(t, err)
	defer unlock()
	assert.NilError(t, store.Save(t.Context(), "record"))
	return store, identity.Recipient().String()
}

func snapshotOf(content []byte) []byte {
	body := append(append(make([]byte, magicOffset), boltMagic...), content...)
	sum := sha256.Sum256(body)
	return append(body, sum[:]...)
}

func header() Header {
	return Header{Manifest: Manifest{Cluster: "demo", UID: "uid"}, Record: []byte(`{"key":"CANARY"}`), ClusterFile: []byte("\ufeffname: demo\r\n\xff")}
}

func draft(keys Keys, snapshot io.Reader) Draft {
	return Draft{Keys: keys, Header: header(), Snapshot: snapshot}
}

func TestWhatIsWrittenIsReadByEveryRecipient(t *testing.T) {
	teammate, teammateKey := newKeys(t)
	stranger, _ := newKeys(t)
	keys, _ := newKeys(t, teammateKey)
	// The sizes lie around the edges of a chunk.
	for _, size := range []int{0, 5000, chunkSize - 21, chunkSize - 20, chunkSize - 19, 2*chunkSize + 7} {
		path, snapshot := filepath.Join(t.TempDir(), "b"), snapshotOf(bytes.Repeat([]byte{'\n'}, size))
		assert.NilError(t, draft(keys, bytes.NewReader(snapshot)).Write(path, false))
		file, err := Open(path, teammate)
		assert.NilError(t, err)
		assert.DeepEqual(t, *file.Header, header())
		assert.Equal(t, file.Size, int64(len(snapshot)))
		assert.Equal(t, file.SHA256, fmt.Sprintf("%x", sha256.Sum256(snapshot)))
		assert.NilError(t, file.WithSnapshot(func(r io.Reader) error {
			return iotest.TestReader(io.LimitReader(r, 6000), snapshot[:min(6000, len(snapshot))])
		}))

		sealed, err := os.ReadFile(path)
		assert.NilError(t, err)
		assert.Assert(t, !bytes.Contains(sealed, []byte("CANARY")))
		info, err := os.Stat(path)
		assert.NilError(t, err)
		assert.Assert(t, info.Mode() == 0o600 || runtime.GOOS == "windows")
		_, err = Open(path, stranger)
		assert.ErrorContains(t, err, "it is not encrypted to")
	}
}

func TestFailedWriteLeavesWhatWasThere(t *testing.T) {
	keys, _ := newKeys(t)
	dir, good := t.TempDir(), snapshotOf([]byte("data"))
	path := filepath.Join(dir, "b")
	assert.NilError(t, os.WriteFile(path, []byte("earlier"), 0o600))
	assert.ErrorIs(t, draft(keys, bytes.NewReader(good)).Write(path, false), fs.ErrExist)
	assert.ErrorContains(t, draft(keys, bytes.NewReader(good[:len(good)-1])).Write(path, true), "does not end in its checksum")
	assert.ErrorContains(t, draft(keys, iotest.ErrReader(errors.New("link lost"))).Write(path, true), "link lost")
	rejected := draft(keys, bytes.NewReader(good))
	rejected.Check = func(*File) error { return errors.New("no key") }
	assert.ErrorContains(t, rejected.Write(path, true), "no key")
	content, err := os.ReadFile(path)
	assert.NilError(t, err)
	assert.Equal(t, string(content), "earlier")
	entries, err := os.ReadDir(dir)
	assert.NilError(t, err)
	assert.Equal(t, len(entries), 1)
}

func TestAnyDamageIsRefused(t *testing.T) {
	keys, _ := newKeys(t)
	path, snapshot := filepath.Join(t.TempDir(), "b"), snapshotOf(make([]byte, 150_000))
	assert.NilError(t, draft(keys, bytes.NewReader(snapshot)).Write(path, false))
	sealed, err := os.ReadFile(path)
	assert.NilError(t, err)
	rapid.Check(t, func(r *rapid.T) {
		content := bytes.Clone([][]byte{sealed, snapshot}[rapid.IntRange(0, 1).Draw(r, "bare")])
		switch at := rapid.IntRange(0, len(content)-1).Draw(r, "at"); rapid.SampledFrom([]string{"cut", "flip", "grow"}).Draw(r, "damage") {
		case "cut":
			content = content[:at]
		case "flip":
			content[at] ^= 1
		default:
			content = append(content, '\n')
		}
		assert.NilError(r, os.WriteFile(path, content, 0o600))
		_, err := Open(path, keys)
		assert.Assert(r, fail.KindOf(err) == fail.Refused && fail.HasNext(err), "%v", err)
	})
}

func TestOtherFilesAreNamedForWhatTheyAre(t *testing.T) {
	keys, _ := newKeys(t)
	sealed := func(text string) string {
		path := filepath.Join(t.TempDir(), "b")
		var content bytes.Buffer
		w, err := keys.Encrypt(&content)
		assert.NilError(t, err)
		_, err = io.WriteString(w, text)
		assert.NilError(t, errors.Join(err, w.Close(), os.WriteFile(path, content.Bytes(), 0o600)))
		return path
	}
	for path, want := range map[string]string{
		"":               "does not exist",
		t.TempDir():      "not a regular file",
		"snapshot.go":    "neither a slipway backup nor an etcd snapshot",
		keys.Location():  "is not a slipway backup",
		sealed("CANARY"): "is not a slipway backup",
		sealed(`{"kind":"slipway-backup","format":2,"manifest":[]}`): "upgrade slipway",
		sealed(`{"kind":"slipway-backup","format":1}`):               "header is incomplete",
	} {
		_, err := Open(path, keys)
		assert.ErrorContains(t, err, want)
		assert.Assert(t, !strings.Contains(err.Error(), "CANARY"))
	}
}
