// Package state keeps one record for each cluster, encrypted with age and guarded by a lock, in a file or a bucket.
package state

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// backend keeps the encrypted state. Only the holder of its lock may write or remove.
type backend interface {
	location() string
	// read reports that there is no state only on proof.
	read(context.Context) (sealed []byte, found bool, err error)
	// write replaces what read last returned. It goes on, for a bounded time, after the context has ended.
	write(ctx context.Context, sealed []byte) error
	remove(context.Context) error
	lock(context.Context) (unlock func() error, err error)
}

// Store holds one cluster's record. It is safe for concurrent use.
type Store struct {
	dir        string
	cfg        config.State
	identities identitySource
	file       fileBackend
	// bucket is nil without state.s3.
	bucket *bucketBackend
	// storage, if set, is used in place of both.
	storage Storage

	mu sync.Mutex
	// home is where the state was last found, or else where it belongs.
	home backend
	// unmoved is set while a state that belongs in the bucket is in the file.
	unmoved   bool
	locked    bool
	unlockErr error
	readers   ReaderChanges
	// readmit lets saves bring back keys that were removed earlier.
	readmit bool
}

// Open names a cluster's store. It reads, creates and contacts nothing.
func Open(cfg config.State, clusterName string) *Store {
	dir := filepath.Join(cfg.Path, clusterName)
	s := &Store{dir: dir, cfg: cfg, identities: identityFromEnv(), file: fileBackend{dir}, home: fileBackend{dir}}
	if cfg.S3 != nil {
		s.bucket = newBucketBackend(*cfg.S3, clusterName)
		s.home = s.bucket
	}
	return s
}

// Location is the path or the s3:// URL of the state, which need not exist.
func (s *Store) Location() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.home.location()
}

// Folder is the cluster's folder on this computer, wherever the state is. It need not exist.
func (s *Store) Folder() string { return s.dir }

// Load decodes the record into a pointer. It needs no lock and creates nothing.
// A state that exists but cannot be read is an error, never "not found".
func (s *Store) Load(ctx context.Context, into any) (found bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.storage != nil {
		return s.loadFromStorage(into)
	}
	s.readers = ReaderChanges{}
	me, err := s.identities.load()
	if err != nil {
		return false, err
	}
	stored, err := s.read(ctx, me)
	if err != nil || stored == nil {
		return false, err
	}
	if err := json.Unmarshal(stored.Record, into); err != nil {
		return false, damaged(s.home.location(), err)
	}
	if s.locked {
		s.noteBucket()
	}
	s.readers, err = stored.readerChanges(s.cfg, me)
	return err == nil, err
}

// ReaderChanges says whom the file adds to and removes from the state last loaded. A Save carries them out,
// but for those that are returning.
func (s *Store) ReaderChanges() ReaderChanges {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readers
}

// Readmit lets later saves bring back the returning keys too. Call it once the user has approved that.
func (s *Store) Readmit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readmit = true
}

// Save replaces the record atomically. The store must be locked.
// It saves even when ctx has ended, so that an interrupted run still records what it did.
func (s *Store) Save(ctx context.Context, record any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.locked {
		return fmt.Errorf("saving %s without holding its lock", s.home.location())
	}
	if s.storage != nil {
		return s.saveToStorage(record)
	}
	me, err := s.identities.load()
	if err != nil {
		return err
	}
	// Reading first keeps the owner, and never overwrites a state that we could not have understood.
	next, err := s.read(context.WithoutCancel(ctx), me)
	if err != nil {
		return err
	}
	first := next == nil
	if first {
		if len(me) == 0 {
			if me, err = s.identities.create(); err != nil {
				return err
			}
		}
		next = &envelope{Version: formatVersion, Owner: me[0].recipient}
	}
	if err := next.setReaders(s.cfg, me, s.readmit); err != nil {
		return err
	}
	if next.Record, err = json.Marshal(record); err != nil {
		return fmt.Errorf("encoding the state: %w", err)
	}
	sealed, err := next.seal()
	if err != nil {
		return fmt.Errorf("encrypting the state: %w", err)
	}
	if err := s.dropMovedFile(); err != nil {
		return err
	}
	if err := s.home.write(ctx, sealed); err != nil {
		return err
	}
	if first {
		s.noteBucket()
	}
	s.readers = ReaderChanges{}
	return nil
}

// Delete removes the record. The store must be locked; unlocking then removes the folder, if it is empty.
func (s *Store) Delete(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.locked {
		return fmt.Errorf("deleting %s without holding its lock", s.home.location())
	}
	if s.storage != nil {
		return s.storage.Put(StoredRecord, nil)
	}
	if err := s.dropMovedFile(); err != nil {
		return err
	}
	if err := s.home.remove(ctx); err != nil {
		return err
	}
	s.readers = ReaderChanges{}
	s.unmoved = false
	if err := s.forgetSeen(); err != nil {
		return err
	}
	return s.removeNote()
}

// open reads and decrypts the backend's state. It returns nil if the backend has no state.
func (s *Store) open(ctx context.Context, from backend, me []identity) (*envelope, error) {
	sealed, found, err := from.read(ctx)
	if err != nil || !found {
		return nil, err
	}
	return s.unseal(sealed, from.location(), me)
}

func (s *Store) unseal(sealed []byte, location string, me []identity) (*envelope, error) {
	if len(me) == 0 {
		return nil, fail.Failed.Errorf("cannot decrypt %s: %s", location, s.identities.absence()).Then(findIdentity)
	}
	return unseal(sealed, me, location, s.identities.name())
}
