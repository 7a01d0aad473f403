package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
)

// read finds the state, in the file or the bucket, and returns nil if there is none.
func (s *Store) read(ctx context.Context, me []identity) (*envelope, error) {
	// The file comes first: a move under way would otherwise slip between the two looks.
	local, err := s.open(ctx, s.file, me)
	if err != nil {
		return nil, err
	}
	if s.bucket == nil {
		return local, s.refuseElsewhere("")
	}
	remote, err := s.open(ctx, s.bucket, me)
	if err != nil {
		return nil, err
	}
	s.home = s.bucket
	s.unmoved = local != nil
	switch {
	case remote == nil:
		if local != nil {
			s.home = s.file
		}
		return local, s.refuseElsewhere(s.bucket.address())
	case local != nil && !bytes.Equal(local.Record, remote.Record):
		return nil, fail.Refused.Errorf("there are two different states: %s and %s", s.file.location(), s.bucket.location()).
			Then("move the wrong one away; if someone has already moved this cluster to the bucket, that is the file")
	}
	return remote, nil
}

// PendingMove says where Move would take the state last loaded.
func (s *Store) PendingMove() (to string, pending bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unmoved {
		return "", false
	}
	return s.bucket.location(), true
}

// Move takes the state last loaded from the file to the bucket, if that is pending. The store must be locked.
// The note comes first, so that the file is never used without state.s3 once the bucket may hold a copy.
func (s *Store) Move(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unmoved {
		return nil
	}
	if !s.locked {
		return fmt.Errorf("moving %s without holding its lock", s.file.location())
	}
	if s.home != s.bucket {
		if err := s.writeNote(); err != nil {
			return unwritable(s.dir, err)
		}
		sealed, found, err := s.file.read(ctx)
		if err != nil {
			return err
		} else if !found {
			return fmt.Errorf("%s went away before it could be moved", s.file.location())
		}
		if err := s.bucket.write(ctx, sealed); err != nil {
			return err
		}
		s.home = s.bucket
	}
	return s.dropMovedFile()
}

// dropMovedFile deletes the file once the bucket holds the same, before the two can come to differ.
func (s *Store) dropMovedFile() error {
	if !s.unmoved || s.home != s.bucket {
		return nil
	}
	if err := s.writeNote(); err != nil {
		return unwritable(s.dir, err)
	}
	// What a link leads to would stay usable from elsewhere.
	target, err := atomicfile.Resolve(s.file.location())
	if err != nil {
		return unwritable(s.dir, err)
	}
	for _, path := range []string{target, s.file.location()} {
		if err := removeFile(path); err != nil {
			return err
		}
	}
	s.unmoved = false
	return nil
}

// notePath is the file that says which bucket has the state, so that an edit of state.s3 does not look like a new cluster.
func (s *Store) notePath() string { return filepath.Join(s.dir, "state.location") }

// refuseElsewhere fails if the note names any place but this address.
func (s *Store) refuseElsewhere(address string) error {
	note, err := os.ReadFile(s.notePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fail.Failed.Errorf("reading the state: %w", err).Then("check state.path, and that you may read %s", s.notePath())
	}
	noted := strings.TrimSpace(string(note))
	if noted == address {
		return nil
	}
	return fail.Refused.Errorf("this cluster's state was last kept in %s, which the file no longer names", noted).
		Then("put state.s3 back; or, if the cluster is destroyed or you have moved that object to %s yourself, delete %s",
			s.home.location(), s.notePath())
}

func (s *Store) writeNote() error {
	note := []byte(s.bucket.address() + "\n")
	if old, _ := os.ReadFile(s.notePath()); bytes.Equal(old, note) {
		return nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(s.notePath(), note)
}

// noteBucket writes a local note that the state is in the bucket.
// It lets a read-only checkout go without a note: no state could be started there by mistake either.
func (s *Store) noteBucket() {
	if s.home == s.bucket {
		_ = s.writeNote()
	}
}

func (s *Store) removeNote() error {
	if _, err := os.Lstat(s.notePath()); err != nil {
		return nil
	}
	defer removeEmpty([]string{s.dir})
	return removeFile(s.notePath())
}
