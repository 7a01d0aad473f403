package backupfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"slipway/internal/fail"
)

// The keys in etcd that say whose data it is.
const (
	markKey      = "/slipway/cluster"
	rootCASuffix = "/configmaps/kube-system/kube-root-ca.crt"
)

// Contents says whose data a snapshot holds, and which keys it needs. Deleted objects and old revisions do not count.
type Contents struct {
	// Mark is what slipway's snapshot timer wrote, or "".
	Mark string
	// Members are the IDs of etcd's members, in hexadecimal.
	Members []string
	// RootCA is the ConfigMap in which Kubernetes publishes its CA, as stored.
	RootCA string
	// Encrypted gives the start of each encrypted value, which names its provider and its key, by its key in etcd.
	Encrypted map[string]string
}

// Contents reads the snapshot's database. bbolt needs a file for that, so the snapshot is copied to a temporary one.
func (f *File) Contents() (*Contents, error) {
	const makeRoom = "set TMPDIR to a folder that has room for the snapshot"
	temp, err := os.CreateTemp("", "slipway-snapshot-")
	if err != nil {
		return nil, fail.Failed.Errorf("reading the snapshot: %w", err).Then(makeRoom)
	}
	// Without a name the copy does not outlast a kill. Windows removes only a closed file.
	_ = os.Remove(temp.Name())
	defer func() {
		_ = temp.Close()
		_ = os.Remove(temp.Name())
	}()
	err = f.WithSnapshot(func(snapshot io.Reader) error {
		_, err := io.Copy(temp, snapshot)
		return err
	})
	if err != nil {
		return nil, fail.Failed.Errorf("reading the snapshot: %w", err).Then(makeRoom)
	}
	contents, err := readDatabase(temp)
	if err != nil {
		return nil, damaged(f.Path, err)
	}
	return contents, nil
}

func readDatabase(file *os.File) (contents *Contents, err error) {
	// bbolt maps the file into memory, and panics or faults on a damaged page.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("its database has a damaged page")
		}
	}()
	opened := func(string, int, os.FileMode) (*os.File, error) { return file, nil }
	db, err := bbolt.Open(file.Name(), 0, &bbolt.Options{ReadOnly: true, OpenFile: opened})
	if err != nil {
		return nil, fmt.Errorf("opening its database: %w", err)
	}
	defer func() { _ = db.Close() }()
	contents = &Contents{Encrypted: map[string]string{}}
	return contents, db.View(contents.read)
}

func (c *Contents) read(tx *bbolt.Tx) error {
	members, revisions := tx.Bucket([]byte("members")), tx.Bucket([]byte("key"))
	if members == nil || revisions == nil {
		return errors.New("its database is not etcd's")
	}
	err := members.ForEach(func(id, _ []byte) error {
		c.Members = append(c.Members, string(id))
		return nil
	})
	if err != nil {
		return err
	}
	// Revisions come oldest first, and a deletion is one with no value. So the last to be noted for a key is its present state.
	return revisions.ForEach(func(_, stored []byte) error {
		var entry mvccpb.KeyValue
		if err := proto.Unmarshal(stored, &entry); err != nil {
			return errors.New("its database has a damaged entry")
		}
		c.note(string(entry.Key), entry.Value)
		return nil
	})
}

func (c *Contents) note(key string, value []byte) {
	switch {
	case key == markKey:
		c.Mark = string(value)
	case strings.HasSuffix(key, rootCASuffix):
		c.RootCA = string(value)
	}
	delete(c.Encrypted, key)
	if prefix := ciphertextPrefix(value); prefix != "" {
		c.Encrypted[key] = prefix
	}
}

// ciphertextPrefix returns the value's "k8s:enc:PROVIDER:VERSION:KEY:", or "" if it is not encrypted.
func ciphertextPrefix(value []byte) string {
	const fields = 5
	if !bytes.HasPrefix(value, []byte("k8s:enc:")) {
		return ""
	}
	parts := bytes.SplitAfterN(value, []byte(":"), fields+1)
	if len(parts) <= fields {
		return ""
	}
	return string(slices.Concat(parts[:fields]...))
}
