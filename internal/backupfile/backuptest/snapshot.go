// Package backuptest makes etcd snapshots for tests.
package backuptest

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
	"gotest.tools/v3/assert"
)

// Write is one revision. An empty value deletes the key.
type Write struct{ Key, Value string }

// Snapshot returns, in etcd's layout, the database of one member that has seen the writes and compacted nothing.
func Snapshot(t assert.TestingT, memberID string, writes ...Write) []byte {
	dir, err := os.MkdirTemp("", "snapshot")
	assert.NilError(t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	assert.NilError(t, err)
	assert.NilError(t, db.Update(func(tx *bbolt.Tx) error {
		members, err := tx.CreateBucket([]byte("members"))
		assert.NilError(t, err)
		revisions, err := tx.CreateBucket([]byte("key"))
		assert.NilError(t, err)
		for i, write := range writes {
			stored, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte(write.Key), Value: []byte(write.Value)})
			assert.NilError(t, err)
			assert.NilError(t, revisions.Put(revision(i+2, write.Value == ""), stored))
		}
		return members.Put([]byte(memberID), []byte("{}"))
	}))
	assert.NilError(t, db.Close())
	body, err := os.ReadFile(path)
	assert.NilError(t, err)
	sum := sha256.Sum256(body)
	return append(body, sum[:]...)
}

func revision(number int, deletes bool) []byte {
	key := binary.BigEndian.AppendUint64(nil, uint64(number))
	key = binary.BigEndian.AppendUint64(append(key, '_'), 0)
	if deletes {
		key = append(key, 't')
	}
	return key
}
