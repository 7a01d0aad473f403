package backupfile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/backupfile/backuptest"
	"slipway/internal/fail"
)

func contentsOf(t assert.TestingT, dir string, snapshot []byte) (*Contents, error) {
	path := filepath.Join(dir, "snapshot.db")
	assert.NilError(t, os.WriteFile(path, snapshot, 0o600))
	file, err := Open(path, nil)
	if err != nil {
		return nil, err
	}
	return file.Contents()
}

func TestContentsAreThePresentValues(t *testing.T) {
	temp := t.TempDir()
	snapshot := backuptest.Snapshot(t, "a1", []backuptest.Write{
		{Key: "/slipway/cluster", Value: "earlier"},
		{Key: "/slipway/cluster", Value: "mark"},
		{Key: "/registry/configmaps/kube-system/kube-root-ca.crt", Value: "ours"},
		{Key: "/registry/configmaps/default/kube-root-ca.crt", Value: "a user's"},
		{Key: "/registry/configmaps/default/notes", Value: "k8s\x00 quoting k8s:enc:secretbox:v1:quoted:"},
		{Key: "/registry/secrets/default/rewritten", Value: "k8s:enc:secretbox:v1:old:a:b"},
		{Key: "/registry/secrets/default/rewritten", Value: "k8s:enc:secretbox:v1:new:a:b"},
		{Key: "/registry/secrets/default/deleted", Value: "k8s:enc:secretbox:v1:old:x"},
		{Key: "/registry/secrets/default/deleted"},
	}...)
	dir := t.TempDir()
	t.Setenv("TMPDIR", temp)
	contents, err := contentsOf(t, dir, snapshot)
	assert.NilError(t, err)
	assert.DeepEqual(t, *contents, Contents{
		Mark: "mark", Members: []string{"a1"}, Revision: 10, RootCA: "ours",
		Encrypted: map[string]string{"/registry/secrets/default/rewritten": "k8s:enc:secretbox:v1:new:"},
	})
	left, err := os.ReadDir(temp)
	assert.Assert(t, err == nil && len(left) == 0, "%v %v", left, err)
}

// etcd's checksum covers a database that was damaged before the snapshot was taken.
func TestADamagedDatabaseIsRefusedWithoutAPanic(t *testing.T) {
	dir := t.TempDir()
	whole := backuptest.Snapshot(t, "a1", backuptest.Write{Key: "/slipway/cluster", Value: "mark"})
	refused := 0
	rapid.Check(t, func(r *rapid.T) {
		body := append([]byte{}, whole[:len(whole)-sha256.Size]...)
		page := rapid.IntRange(0, len(body)/os.Getpagesize()-1).Draw(r, "page")
		copy(body[page*os.Getpagesize():], rapid.SliceOfN(rapid.Byte(), 64, 64).Draw(r, "damage"))
		sum := sha256.Sum256(body)
		if _, err := contentsOf(r, dir, append(body, sum[:]...)); err != nil {
			refused++
			assert.Assert(r, fail.KindOf(err) == fail.Refused && fail.HasNext(err), "%v", err)
		}
	})
	assert.Assert(t, refused > 0)
}

func TestADataFileIsReadAsASnapshot(t *testing.T) {
	snapshot := backuptest.Snapshot(t, "a1", backuptest.Write{Key: "/slipway/cluster", Value: "mark"})
	file, err := Receive(bytes.NewReader(snapshot[:len(snapshot)-sha256.Size]), "db", nil)
	assert.NilError(t, err)
	assert.Assert(t, file.IsDataFile)
	assert.Equal(t, file.Size, int64(len(snapshot)))
	assert.Equal(t, file.SHA256, fmt.Sprintf("%x", sha256.Sum256(snapshot)))
	assert.NilError(t, file.WithSnapshot(func(r io.Reader) error { return iotest.TestReader(r, snapshot) }))
}

// A snapshot that is cut at the end of a page looks like a data file.
func TestADataFileThatLacksAPageIsRefused(t *testing.T) {
	var writes []backuptest.Write
	for i := range 200 {
		writes = append(writes, backuptest.Write{Key: fmt.Sprint("/key-", i), Value: "k8s:enc:a:b:c:" + strings.Repeat("x", 200)})
	}
	snapshot := backuptest.Snapshot(t, "a1", writes...)
	whole, pageSize, refused := snapshot[:len(snapshot)-sha256.Size], os.Getpagesize(), 0
	// The first two pages say where the others are, and bbolt falls back from one to the other.
	for start := 2 * pageSize; start < len(whole); start += pageSize {
		zeroed := bytes.Clone(whole)
		clear(zeroed[start : start+pageSize])
		for _, damaged := range [][]byte{whole[:start], zeroed} {
			file, err := Receive(bytes.NewReader(damaged), "db", nil)
			if err != nil {
				assert.ErrorIs(t, err, ErrDamaged)
				refused++
				continue
			}
			// The page was not in use.
			contents, err := file.Contents()
			assert.NilError(t, err)
			assert.Equal(t, len(contents.Encrypted), len(writes))
		}
	}
	assert.Assert(t, refused > 20)
}
