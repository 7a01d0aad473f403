package state

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
	"slipway/internal/wait"
)

var errHeld = errors.New("the lock is held")

// lock is the operating system's, so it ends with the process.
func (f fileBackend) lock(ctx context.Context) (func() error, error) {
	folders := disposableFolders(f.dir)
	lock, err := acquire(ctx, f.lockPath())
	if errors.Is(err, errHeld) {
		return nil, fail.Locked.Errorf("%s is locked by %s", f.location(), describeHolder(f.dir)).
			Then("wait for that run to finish, or stop it; the lock ends with its process")
	}
	if err != nil {
		return nil, unwritable(f.dir, err)
	}
	unlock := func() error {
		_ = os.Remove(holderPath(f.dir))
		release(lock)
		removeEmpty(folders)
		return nil
	}
	if err := errors.Join(writeHolder(f.dir), atomicfile.Sweep(f.location())); err != nil {
		return nil, errors.Join(unwritable(f.dir, err), unlock())
	}
	return unlock, nil
}

func (f fileBackend) lockPath() string { return filepath.Join(f.dir, "lock") }

// acquire starts again whenever a departing holder removes the file or its folder under it.
func acquire(ctx context.Context, path string) (lock *flock.Flock, err error) {
	const limit = 5 * time.Second
	err = wait.Until(ctx, "the state's folder", limit, func(context.Context) (err error) {
		lock, err = tryAcquire(path)
		if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			return err
		}
		return wait.Permanent(err)
	})
	return lock, err
}

func tryAcquire(path string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if got, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !got {
		return nil, errHeld
	}
	// A lock on a file that was removed after we opened it keeps nobody out.
	held, heldErr := lock.Stat()
	current, currentErr := os.Stat(path)
	if err := errors.Join(heldErr, currentErr); err != nil || !os.SameFile(held, current) {
		return nil, errors.Join(cmp.Or(err, fs.ErrNotExist), lock.Unlock())
	}
	return lock, nil
}

// release never removes a file that another run has locked. On Unix that means removing it while
// we still hold it. Windows refuses to remove a file that anyone has open, so there it comes last.
func release(lock *flock.Flock) {
	if runtime.GOOS == "windows" {
		_ = lock.Unlock()
		_ = os.Remove(lock.Path())
		return
	}
	_ = os.Remove(lock.Path())
	_ = lock.Unlock()
}

// disposableFolders is dir and those of its parents that locking is about to create, deepest first.
func disposableFolders(dir string) []string {
	folders := []string{dir}
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if _, err := os.Lstat(parent); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		folders = append(folders, parent)
	}
	return folders
}

func removeEmpty(folders []string) {
	for _, dir := range folders {
		// Remove spares a folder that has contents, but not a link to one.
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || os.Remove(dir) != nil {
			return
		}
	}
}
