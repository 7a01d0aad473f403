package state

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
)

// Lock takes the cluster's lock, or fails at once with fail.Locked. Calling unlock more than once is harmless.
func (s *Store) Lock(ctx context.Context) (unlock func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var held []func() error
	releaseAll := func() (err error) {
		for _, release := range slices.Backward(held) {
			err = errors.Join(err, release())
		}
		return err
	}
	for _, b := range s.lockable() {
		release, err := b.lock(ctx)
		if err != nil {
			return nil, errors.Join(err, releaseAll())
		}
		held = append(held, release)
	}
	s.locked = true
	return sync.OnceFunc(func() {
		// This also waits for a Save that is under way.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unlockErr = releaseAll()
		s.locked = false
	}), nil
}

// lockable includes a file that has yet to move, which a run without state.s3 may be using.
func (s *Store) lockable() []backend {
	switch {
	case s.storage != nil:
		return nil
	case s.bucket == nil:
		return []backend{s.file}
	case s.file.exists():
		return []backend{s.file, s.bucket}
	}
	return []backend{s.bucket}
}

// UnlockError says why the last unlock left the lock behind, if it did.
func (s *Store) UnlockError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unlockErr
}

// Holder returns who holds a lock that BreakLock can break, or nil if the state is not locked.
// A lock on a file cannot be broken, and never needs to be, so one that is held is a fail.Locked error.
func (s *Store) Holder(ctx context.Context) (*Holder, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bucket != nil {
		if holder, err := s.bucket.holder(ctx); holder != nil || err != nil {
			return holder, err
		}
	}
	if _, err := os.Lstat(s.file.lockPath()); err != nil {
		return nil, nil
	}
	release, err := s.file.lock(ctx)
	if err != nil {
		return nil, err
	}
	return nil, release()
}

// BreakLock removes the lock that Holder returned, and no later one. If its run is still alive, its next save fails.
func (s *Store) BreakLock(ctx context.Context, holder *Holder) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	me, err := s.identities.load()
	if err != nil {
		return err
	}
	// age never encrypts to the same bytes twice, so this gives the same state a new version.
	reseal := func(sealed []byte) ([]byte, error) {
		stored, err := s.unseal(sealed, s.bucket.location(), me)
		if errors.Is(err, errDamaged) {
			return nil, nil // No run can have read this version, so none can replace it.
		} else if err != nil {
			return nil, err
		}
		return stored.seal()
	}
	return s.bucket.breakLock(ctx, holder, reseal)
}
