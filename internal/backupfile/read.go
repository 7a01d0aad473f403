package backupfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"slipway/internal/fail"
)

const nameAnother = "name a file that slipway backup wrote, or a snapshot or a data file from an etcd node"

// File is a backup, a bare snapshot or a member's data file, that has been read to its end and found whole.
type File struct {
	// Path names it for people.
	Path string
	// Header is nil unless it is a backup.
	Header *Header
	// IsDataFile is set for a member's data file, which has no checksum. It is read as a snapshot all the same.
	IsDataFile bool
	// Size and SHA256 are those of the snapshot.
	Size   int64
	SHA256 string

	stored     *os.File
	storedSize int64
	keys       Keys
	contents   *Contents
}

// Missing is the error for a backup that does not exist.
func Missing(path string) error {
	return fail.Refused.Errorf("the backup %q does not exist", path).Then(nameAnother)
}

// Open reads and verifies the whole file.
func Open(path string, keys Keys) (*File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, Missing(path)
	case err == nil && !info.Mode().IsRegular():
		return nil, fail.Refused.Errorf("%s is not a regular file", path).Then("%s; to read a pipe, name - and give it as standard input", nameAnother)
	}
	stored, err := os.Open(path)
	if err != nil {
		return nil, fail.Refused.Errorf("reading the backup: %w", err).Then("check that you may read it")
	}
	return verifyOrClose(stored, path, keys)
}

// Receive is Open for a stream, which it keeps in a temporary file.
func Receive(stream io.Reader, path string, keys Keys) (*File, error) {
	stored, err := tempFile(copying(stream))
	if err != nil {
		return nil, err
	}
	return verifyOrClose(stored, path, keys)
}

// ReadManifest reads only the start of a stream. It returns nil for etcd's data alone, which has no manifest.
func ReadManifest(stream io.Reader, path string, keys Keys) (*Manifest, error) {
	header, _, err := decode(stream, path, keys)
	if header == nil {
		return nil, err
	}
	return &header.Manifest, nil
}

// Close releases the file, and deletes a temporary one. The end of the program does so too.
func (f *File) Close() { _ = f.stored.Close() }

// Stored returns the file's own bytes, which for a backup are encrypted.
func (f *File) Stored() *io.SectionReader { return io.NewSectionReader(f.stored, 0, f.storedSize) }

// WithSnapshot reads the snapshot again. Several calls may run at once.
func (f *File) WithSnapshot(use func(io.Reader) error) error {
	_, snapshot, err := decode(f.Stored(), f.Path, f.keys)
	if err != nil {
		return err
	}
	if f.IsDataFile {
		snapshot = withChecksum(snapshot)
	}
	return use(snapshot)
}

func verifyOrClose(stored *os.File, path string, keys Keys) (*File, error) {
	f, err := verify(stored, path, keys)
	if err != nil {
		_ = stored.Close()
	}
	return f, err
}

func verify(stored *os.File, path string, keys Keys) (*File, error) {
	info, err := stored.Stat()
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, stored: stored, storedSize: info.Size(), keys: keys}
	header, snapshot, err := decode(f.Stored(), path, keys)
	if err != nil {
		return nil, err
	}
	f.Header = header
	f.IsDataFile = header == nil && f.storedSize%sectorSize == 0
	if f.IsDataFile {
		// With no checksum, only its database can show whether it is whole.
		if _, err := f.Contents(); err != nil {
			return nil, err
		}
		snapshot = withChecksum(snapshot)
	}
	if f.Size, f.SHA256, err = verifySnapshot(snapshot); err != nil {
		return nil, damaged(path, err)
	}
	return f, nil
}

// decode returns a backup's header and its snapshot. For etcd's data alone, the header is nil.
func decode(stored io.Reader, path string, keys Keys) (*Header, io.Reader, error) {
	content := bufio.NewReader(stored)
	switch start, err := content.Peek(len(ageIntro) + len(boltMagic)); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, nil, err
	case len(start) == 0:
		return nil, nil, fail.Refused.Errorf("%s is empty", path).Then(nameAnother)
	case isDatabase(start):
		return nil, content, nil
	case !bytes.HasPrefix(start, []byte(ageIntro)):
		return nil, nil, unrecognised(path, start)
	}
	plain, err := keys.Decrypt(content, path)
	if fail.HasNext(err) {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, damaged(path, err)
	}
	return readHeader(plain, path)
}

// unrecognised explains a file that starts as none of the three kinds does.
func unrecognised(path string, start []byte) error {
	const (
		gzipMagic = "\x1f\x8b"
		zipMagic  = "PK\x03\x04"
		utf16Mark = "\xff\xfe"
		utf8Mark  = "\ufeff"
	)
	problem := fail.Refused.Errorf("%s is neither a slipway backup nor an etcd snapshot", path)
	startsWith := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case startsWith(gzipMagic) || startsWith(zipMagic):
		return problem.Then("it is compressed; unpack it, and name the result")
	case startsWith(utf16Mark) || startsWith(utf8Mark):
		return problem.Then("it has been saved as text, as Windows PowerShell's > does; copy it again byte for byte, or use another backup")
	}
	return problem.Then(nameAnother)
}
