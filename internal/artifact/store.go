package artifact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"slipway/internal/fail"
)

const indexLockLimit = time.Minute

// store is a folder of blobs named by digest, and their index. Bundles and the download cache are both stores.
// Blobs are in place before the index names them, so readers need no lock.
type store struct {
	dir      string
	hashing  locks
	verified sync.Map // the digests whose blobs this process has read or written
}

func (s *store) blobPath(digest string) string {
	return filepath.Join(s.dir, "blobs", "sha256", digest)
}

// readIndex wraps fs.ErrNotExist if the store has no index yet.
func (s *store) readIndex() (index, error) {
	path := filepath.Join(s.dir, indexName)
	data, err := os.ReadFile(path)
	if err != nil {
		return index{}, fail.Invalid.Errorf("%w", err).Then("check the path and permissions of %s", s.dir)
	}
	x, err := parseIndex(data)
	if errors.Is(err, errNewerFormat) {
		return index{}, fail.Invalid.Errorf("cannot use %s: %w", path, err).Then("upgrade slipway, or use another folder")
	}
	if err != nil {
		return index{}, fail.Invalid.Errorf("%s is damaged: %w", path, err).
			Then("check that %s is the folder that you mean; if so, delete that one file, and copy or make a bundle again", s.dir)
	}
	return x, nil
}

func (s *store) readIndexOrEmpty() (index, error) {
	x, err := s.readIndex()
	if errors.Is(err, fs.ErrNotExist) {
		return index{Format: indexFormat}, nil
	}
	return x, err
}

// present checks what can be known about a blob without reading it.
func (s *store) present(e entry) error {
	info, err := os.Stat(s.blobPath(e.SHA256))
	if err != nil {
		return err
	}
	if info.Size() != e.Size {
		return fmt.Errorf("%s has %d bytes, not %d", s.blobPath(e.SHA256), info.Size(), e.Size)
	}
	return nil
}

// open returns an entry's blob, verifying it the first time.
func (s *store) open(ctx context.Context, e entry) (File, error) {
	unlock, err := s.hashing.lock(ctx, e.SHA256)
	if err != nil {
		return File{}, err
	}
	defer unlock()
	if err := s.present(e); err != nil {
		return File{}, err
	}
	path := s.blobPath(e.SHA256)
	if _, ok := s.verified.Load(e.SHA256); !ok {
		if err := verify(path, e.SHA256); err != nil {
			return File{}, err
		}
		s.verified.Store(e.SHA256, true)
	}
	return File{Path: path, SHA256: e.SHA256, Size: e.Size}, nil
}

// put stores what write produces as a blob. The entry is not in the index until it is recorded.
func (s *store) put(ref Ref, write func(io.Writer) error) (entry, error) {
	staged, err := s.stage(write)
	if err != nil {
		return entry{}, err
	}
	defer staged.discard()
	return s.keep(ref, staged)
}

func (s *store) keep(ref Ref, staged *stagedFile) (entry, error) {
	mode := fs.FileMode(0o755)
	if ref.IsImage() {
		mode = 0o644
	}
	if err := staged.moveTo(s.blobPath(staged.digest), mode); err != nil {
		return entry{}, err
	}
	s.verified.Store(staged.digest, true)
	return entry{Ref: ref, SHA256: staged.digest, Size: staged.size}, nil
}

// record merges added into the index, under a lock between processes, and deletes the blobs that this displaces.
func (s *store) record(ctx context.Context, added index) error {
	ctx, cancel := context.WithTimeout(ctx, indexLockLimit)
	defer cancel()
	lock := flock.New(filepath.Join(s.dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Close() }()

	x, err := s.readIndexOrEmpty()
	if err != nil {
		return err
	}
	before := slices.Clone(x.Artifacts)
	x.merge(added)
	staged, err := s.stage(func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(x)
	})
	if err != nil {
		return err
	}
	defer staged.discard()
	if err := staged.moveTo(filepath.Join(s.dir, indexName), 0o644); err != nil {
		return err
	}
	for _, e := range before {
		if !x.uses(e.SHA256) {
			_ = os.Remove(s.blobPath(e.SHA256)) // a leftover only wastes space
		}
	}
	return nil
}
