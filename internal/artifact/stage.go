package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	stagedPrefix = ".slipway-partial-"
	// A staged file that nobody wrote to for this long belonged to a process that was killed.
	abandonedAfter = time.Hour
)

// stagedFile is complete content, in the store's folder, that no reader can see yet.
type stagedFile struct {
	file   *os.File
	digest string
	size   int64
}

// stage collects what write produces. The caller discards the result, whether or not it moved it.
func (s *store) stage(write func(io.Writer) error) (*stagedFile, error) {
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return nil, err
	}
	s.sweep()
	file, err := os.CreateTemp(s.dir, stagedPrefix)
	if err != nil {
		return nil, err
	}
	staged := &stagedFile{file: file}
	hash := sha256.New()
	if err = write(io.MultiWriter(file, hash)); err == nil {
		staged.size, err = file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		staged.discard()
		return nil, err
	}
	staged.digest = hex.EncodeToString(hash.Sum(nil))
	return staged, nil
}

// sweep removes abandoned staged files, as far as it can.
func (s *store) sweep() {
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), stagedPrefix) {
			continue
		}
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(s.dir, file.Name()))
		}
	}
}

func (f *stagedFile) content() io.Reader { return io.NewSectionReader(f.file, 0, f.size) }

func (f *stagedFile) moveTo(path string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := f.file.Chmod(mode); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	if err := f.file.Close(); err != nil {
		return err
	}
	return os.Rename(f.file.Name(), path)
}

func (f *stagedFile) discard() {
	_ = f.file.Close()
	_ = os.Remove(f.file.Name())
}

// copying adapts a reader to stage and put.
func copying(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}
