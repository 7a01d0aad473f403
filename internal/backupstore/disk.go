package backupstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"slipway/internal/atomicfile"
	"slipway/internal/backupfile"
	"slipway/internal/fail"
)

// diskFolder is a folder's path with a final separator, or "" for the working directory.
type diskFolder string

func (d diskFolder) locate(name string) string {
	// Cleaning the path would drop "link/..", which only the file system can resolve.
	const separator = string(filepath.Separator)
	if d == "" {
		return cmp.Or(name, "."+separator)
	}
	isSeparator := func(r rune) bool { return r == '/' || r == filepath.Separator }
	return strings.TrimRightFunc(string(d), isSeparator) + separator + name
}

func (d diskFolder) list(context.Context) ([]entry, error) {
	files, err := os.ReadDir(d.locate(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fail.Invalid.Errorf("there is no folder %s", d.locate("")).Then("mount it or make it, or give another path")
	} else if err != nil {
		return nil, fail.Failed.Errorf("%w", err).Then("check that %s is a folder, and that you may read it", d.locate(""))
	}
	var entries []entry
	for _, file := range files {
		info, err := file.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		name, unfinished := atomicfile.Destination(file.Name())
		entries = append(entries, entry{name: name, modified: info.ModTime(), unfinished: unfinished})
	}
	return entries, nil
}

func (d diskFolder) stream(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(d.locate(name))
}

func (d diskFolder) open(_ context.Context, name string, keys backupfile.Keys) (*backupfile.File, error) {
	return backupfile.Open(d.locate(name), keys)
}

func (d diskFolder) add(_ context.Context, name string, draft backupfile.Draft) error {
	// No other run makes a generated name, so a rename is safe, and that works on every file system.
	_, generated := parseName(name)
	err := d.write(name, draft, generated && !exists(d.locate(name)))
	if link, ok := errors.AsType[*os.LinkError](err); ok && !errors.Is(err, fs.ErrExist) {
		return fail.Failed.Errorf("naming the backup %s: %w", d.locate(name), link.Err).
			Then("on a file system without hard links, such as exFAT, pass --overwrite")
	}
	return err
}

func (d diskFolder) replace(_ context.Context, name string, draft backupfile.Draft) error {
	return d.write(name, draft, true)
}

func (d diskFolder) write(name string, draft backupfile.Draft, overwrite bool) error {
	err := atomicfile.Sweep(d.locate(name))
	if err == nil {
		err = draft.Write(d.locate(name), overwrite)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok && !fail.HasNext(err) {
		return fail.Failed.Errorf("writing the backup: %w", err).Then("check that you may write to %s and that its disk has room", d.locate(""))
	}
	return err
}

func (d diskFolder) remove(_ context.Context, e entry) error {
	if e.unfinished {
		return atomicfile.Sweep(d.locate(e.name))
	}
	if err := os.Remove(d.locate(e.name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
