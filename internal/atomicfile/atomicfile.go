// Package atomicfile writes private files so that a reader, or a crash, finds the old content or the new.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Write replaces the file at path with data, with mode 0600. A symbolic link is followed, not replaced.
func Write(path string, data []byte) error {
	return Stream(path, true, writing(data))
}

// Create is Write for a file that must be new. Of several racing callers, all but one get fs.ErrExist.
func Create(path string, data []byte) error {
	return Stream(path, false, writing(data))
}

func writing(data []byte) func(*os.File) error {
	return func(temp *os.File) error {
		_, err := temp.Write(data)
		return err
	}
}

// Sweep removes what killed writers left beside path. The caller must keep other writers out.
func Sweep(path string) error {
	path, err := Resolve(path)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), tempPrefix(path)) {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(path), entry.Name())))
		}
	}
	return err
}

// Resolve follows symbolic links to the file that Write would replace, which need not exist yet.
func Resolve(path string) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		// Split, unlike Dir, keeps "link/..", which only the file system can resolve.
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			return path, nil
		} else if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, err
		}
		if path, err = os.Readlink(path); err != nil {
			return "", err
		}
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path
		}
	}
	return "", fmt.Errorf("%s: too many symbolic links", path)
}

// Stream is Write or Create for content that fill puts in a temporary file.
func Stream(path string, replace bool, fill func(temp *os.File) error) error {
	move := os.Link
	if replace {
		move = os.Rename
	}
	path, err := Resolve(path)
	if err != nil {
		return err
	}
	// Renaming over a device such as /dev/null would destroy it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	temp, err := os.CreateTemp(filepath.Dir(path), tempPrefix(path)+"*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	if err := errors.Join(fill(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := move(temp.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

const tempMark = ".slipway-tmp-"

func tempPrefix(path string) string { return "." + filepath.Base(path) + tempMark }

// Destination returns the name that a temporary file was to get. It returns any other name as it is.
func Destination(name string) (_ string, isTemp bool) {
	hidden, _, isTemp := strings.Cut(name, tempMark)
	if !isTemp || !strings.HasPrefix(hidden, ".") {
		return name, false
	}
	return hidden[1:], true
}

// syncDir makes a rename survive a power cut. Windows cannot sync a folder.
func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
