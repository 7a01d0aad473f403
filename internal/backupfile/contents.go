package backupfile

import (
	"bytes"
	"encoding/binary"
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
	// Revision is that of the last write.
	Revision int64
	// RootCA is the ConfigMap in which Kubernetes publishes its CA, as stored.
	RootCA string
	// Encrypted gives the start of each encrypted value, which names its provider and its key, by its key in etcd.
	Encrypted map[string]string
}

// Contents reads the snapshot's database. bbolt needs a file for that, so the snapshot is copied to a temporary one.
func (f *File) Contents() (*Contents, error) {
	if f.contents != nil {
		return f.contents, nil
	}
	var temp *os.File
	err := f.WithSnapshot(func(snapshot io.Reader) (err error) {
		temp, err = tempFile(copying(snapshot))
		return err
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = temp.Close() }()
	contents, err := readDatabase(temp)
	if err != nil {
		return nil, damaged(f.Path, err)
	}
	f.contents = contents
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
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	opened := func(string, int, os.FileMode) (*os.File, error) { return file, nil }
	db, err := bbolt.Open(file.Name(), 0, &bbolt.Options{ReadOnly: true, OpenFile: opened})
	if err != nil {
		return nil, fmt.Errorf("opening its database: %w", err)
	}
	defer func() { _ = db.Close() }()
	contents = &Contents{Encrypted: map[string]string{}}
	return contents, db.View(func(tx *bbolt.Tx) error {
		if err := checkPages(tx, info.Size()); err != nil {
			return err
		}
		return contents.read(tx)
	})
}

// checkPages reads every bucket, and fails if a page is missing or holds keys that belong elsewhere.
// bbolt's own check runs in a goroutine of its own, where a damaged page would end the program.
func checkPages(tx *bbolt.Tx, fileSize int64) error {
	if tx.Size() > fileSize {
		return fmt.Errorf("its database needs %d bytes, and it has %d", tx.Size(), fileSize)
	}
	return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
		var previous []byte
		return bucket.ForEach(func(key, _ []byte) error {
			if bytes.Compare(previous, key) >= 0 {
				return errors.New("its database has keys out of order")
			}
			previous = key
			return nil
		})
	})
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
	return revisions.ForEach(func(revision, stored []byte) error {
		c.Revision = int64(binary.BigEndian.Uint64(revision))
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
