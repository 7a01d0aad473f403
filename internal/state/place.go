package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// Seen returns what NoteSeen was last given in this folder, or "".
func (s *Store) Seen() string {
	if s.storage != nil {
		return string(s.storage.Get(storedSeen))
	}
	note, _ := os.ReadFile(s.seenPath())
	return strings.TrimSpace(string(note))
}

// NoteSeen remembers which run this folder's cluster file is known to follow. A read-only checkout goes without.
func (s *Store) NoteSeen(run string) {
	if run == "" || s.Seen() == run {
		return
	}
	if s.storage != nil {
		_ = s.storage.Put(storedSeen, []byte(run))
		return
	}
	if err := os.MkdirAll(s.dir, 0o700); err == nil {
		_ = atomicfile.Write(s.seenPath(), []byte(run+"\n"))
	}
}

func (s *Store) forgetSeen() error {
	if _, err := os.Lstat(s.seenPath()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return removeFile(s.seenPath())
}
