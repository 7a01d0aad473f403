package state

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
)

const stateName = "state.age"

// fileBackend keeps the state in a folder. Its lock cannot be lost, so its writes need no condition.
type fileBackend struct{ dir string }

func (f fileBackend) location() string { return filepath.Join(f.dir, stateName) }

// exists uses Lstat, because a link to a file that is out of reach is not an absent state.
func (f fileBackend) exists() bool {
	_, err := os.Lstat(f.location())
	return !errors.Is(err, fs.ErrNotExist)
}

func (f fileBackend) read(context.Context) ([]byte, bool, error) {
	if !f.exists() {
		return nil, false, nil
	}
	sealed, err := os.ReadFile(f.location())
	if err != nil {
		return nil, false, fail.Failed.Errorf("reading the state: %w", err).
			Then("check state.path, and that you may read %s", f.location())
	}
	return sealed, true, nil
}

func (f fileBackend) write(_ context.Context, sealed []byte) error {
	if err := atomicfile.Write(f.location(), sealed); err != nil {
		return unwritable(f.dir, err)
	}
	return nil
}

func (f fileBackend) remove(context.Context) error { return removeFile(f.location()) }

func removeFile(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unwritable(filepath.Dir(path), err)
	}
	return nil
}

func unwritable(dir string, err error) error {
	return fail.Failed.Errorf("writing the state: %w", err).
		Then("check that you may write to %s and that its disk has room", dir)
}
