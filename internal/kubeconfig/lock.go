package kubeconfig

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
	"slipway/internal/wait"
)

const (
	lockSuffix = ".lock"
	// lockTimeout is far longer than any writer holds the lock.
	lockTimeout = 15 * time.Second
)

// lock keeps kubectl and other merges out. kubectl locks the name that it
// was given, so for a symbolic link both the link and its target are locked.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, inaccessible(path, err)
	}
	target, err := atomicfile.Resolve(path)
	if err != nil {
		return nil, inaccessible(path, err)
	}
	names := []string{path}
	if _, err := os.Readlink(path); err == nil {
		names = append(names, target)
	}
	var held []string
	unlock = func() {
		for _, file := range held {
			_ = os.Remove(file)
		}
	}
	for _, name := range names {
		if err := createLockFile(ctx, name); err != nil {
			unlock()
			return nil, err
		}
		held = append(held, name+lockSuffix)
	}
	return unlock, nil
}

// createLockFile follows kubectl's convention: whoever creates PATH.lock may write PATH.
func createLockFile(ctx context.Context, path string) error {
	err := wait.Until(ctx, "the lock on "+path, lockTimeout, func(context.Context) error {
		f, err := os.OpenFile(path+lockSuffix, os.O_CREATE|os.O_EXCL, 0o600)
		switch {
		case errors.Is(err, fs.ErrExist):
			return err
		case err != nil:
			return wait.Permanent(err)
		}
		_ = f.Close() // Nothing was written, so nothing can be lost.
		return nil
	})
	switch {
	case errors.Is(err, fs.ErrExist):
		return fail.Locked.Errorf("%s is locked by another program", path).
			Then("if no kubectl or slipway is writing to it, remove %s", path+lockSuffix)
	case err != nil:
		return inaccessible(path, err)
	}
	return nil
}
