package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/atomicfile"
)

// Place is a short digest of where the state is. Runs with the same place share the state's lock.
func (s *Store) Place() string {
	path, _ := filepath.Abs(s.dir)
	where := thisRun().Host + ":" + path
	if s.inBucket() {
		where = s.bucket.address()
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(where)))
}

func (s *Store) inBucket() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bucket != nil && s.home == s.bucket
}

func (s *Store) seenPath() string { return filepath.Join(s.dir, "state.seen") }

// HasSeen reports whether this folder's note names the run.
func (s *Store) HasSeen(run string) bool {
	var note []byte
	if s.storage != nil {
		note = s.storage.Get(storedSeen)
	} else {
		note, _ = os.ReadFile(s.seenPath())
	}
	return slices.Contains(strings.Fields(string(note)), run)
}

// NoteSeen remembers which runs this folder's cluster file is known to follow. A read-only checkout goes without.
func (s *Store) NoteSeen(runs ...string) {
	if !slices.ContainsFunc(runs, func(run string) bool { return run != "" && !s.HasSeen(run) }) {
		return
	}
	note := []byte(strings.Join(runs, "\n") + "\n")
	if s.storage != nil {
		_ = s.storage.Put(storedSeen, note)
		return
	}
	if err := os.MkdirAll(s.dir, 0o700); err == nil {
		_ = atomicfile.Write(s.seenPath(), note)
	}
}

func (s *Store) forgetSeen() error {
	if _, err := os.Lstat(s.seenPath()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return removeFile(s.seenPath())
}
