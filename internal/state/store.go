// Package state keeps one record for each cluster, encrypted with age and guarded by a lock.
package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"slipway/internal/atomicfile"
	"slipway/internal/config"
	"slipway/internal/fail"
)

// Store holds one cluster's record. It is safe for concurrent use.
type Store struct {
	dir        string
	cfg        config.State
	identities identitySource

	mu             sync.Mutex
	locked         bool
	added, removed []string
}

// Open names a cluster's store. It reads and creates nothing.
func Open(cfg config.State, clusterName string) *Store {
	return &Store{dir: filepath.Join(cfg.Path, clusterName), cfg: cfg, identities: identityFromEnv()}
}

// Location is the path of the state file, which need not exist.
func (s *Store) Location() string { return filepath.Join(s.dir, "state.age") }

// Load decodes the record into a pointer. It needs no lock and creates nothing.
// A state that exists but cannot be read is an error, never "not found".
func (s *Store) Load(_ context.Context, into any) (found bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added, s.removed = nil, nil
	me, err := s.identities.load()
	if err != nil {
		return false, err
	}
	stored, err := s.read(me)
	if err != nil || stored == nil {
		return false, err
	}
	if err := json.Unmarshal(stored.Record, into); err != nil {
		return false, damaged(s.Location(), err)
	}
	readers, err := stored.nextReaders(s.cfg, me)
	if err != nil {
		return false, err
	}
	s.added, s.removed = without(readers, stored.Recipients), without(stored.Recipients, readers)
	return true, nil
}

// RecipientChanges lists the public keys that a Save would add to and remove from the state last loaded.
func (s *Store) RecipientChanges() (added, removed []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.added, s.removed
}

// Save replaces the record atomically. The store must be locked.
// It saves even when ctx has ended, so that an interrupted run still records what it did.
func (s *Store) Save(_ context.Context, record any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.locked {
		return fmt.Errorf("saving %s without holding its lock", s.Location())
	}
	me, err := s.identities.load()
	if err != nil {
		return err
	}
	// Reading first keeps the owner, and never overwrites a state that we could not have understood.
	next, err := s.read(me)
	if err != nil {
		return err
	}
	if next == nil {
		if len(me) == 0 {
			if me, err = s.identities.create(); err != nil {
				return err
			}
		}
		next = &envelope{Version: formatVersion, Owner: me[0].recipient}
	}
	if next.Recipients, err = next.nextReaders(s.cfg, me); err != nil {
		return err
	}
	if next.Record, err = json.Marshal(record); err != nil {
		return fmt.Errorf("encoding the state: %w", err)
	}
	sealed, err := next.seal()
	if err != nil {
		return fmt.Errorf("encrypting the state: %w", err)
	}
	if err := atomicfile.Write(s.Location(), sealed); err != nil {
		return unwritable(s.dir, err)
	}
	s.added, s.removed = nil, nil
	return nil
}

// Delete removes the record. The store must be locked; unlocking then removes the folder, if it is empty.
func (s *Store) Delete(_ context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.locked {
		return fmt.Errorf("deleting %s without holding its lock", s.Location())
	}
	if err := os.Remove(s.Location()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unwritable(s.dir, err)
	}
	s.added, s.removed = nil, nil
	return nil
}

// read returns nil if there is no state.
func (s *Store) read(me []identity) (*envelope, error) {
	path := s.Location()
	// Lstat, because a link to a file that is out of reach is not an absent state.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	sealed, err := os.ReadFile(path)
	if err != nil {
		return nil, fail.Failed.Errorf("reading the state: %w", err).
			Then("check state.path, and that you may read %s", path)
	}
	if len(me) == 0 {
		return nil, fail.Failed.Errorf("cannot decrypt %s: %s", path, s.identities.absence()).Then(findIdentity)
	}
	return unseal(sealed, me, path, s.identities.name())
}

func unwritable(dir string, err error) error {
	return fail.Failed.Errorf("writing the state: %w", err).
		Then("check that you may write to %s and that its disk has room", dir)
}
