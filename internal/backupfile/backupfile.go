// Package backupfile writes and reads backup files. Decrypted, one is a line of JSON followed by an etcd snapshot.
package backupfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/atomicfile"
	"slipway/internal/fail"
)

const (
	kind          = "slipway-backup"
	formatVersion = 1
	// headerLimit is far above the record of the largest cluster.
	headerLimit = 128 << 20
	ageIntro    = "age-encryption.org/"
)

// Keys encrypt to those who may read the cluster's state, and decrypt as this user.
type Keys interface {
	Encrypt(w io.Writer) (io.WriteCloser, error)
	Decrypt(r io.Reader, path string) (io.Reader, error)
}

// Manifest says what a backup is of. It holds no secret.
type Manifest struct {
	Cluster  string            `json:"cluster"`
	UID      string            `json:"uid"`
	Taken    time.Time         `json:"taken"`
	Versions artifact.Versions `json:"versions"`
}

// Header is all that a backup holds beside the snapshot.
type Header struct {
	Manifest Manifest        `json:"manifest"`
	Record   json.RawMessage `json:"record"`
	// ClusterFile is the user's text, byte for byte.
	ClusterFile []byte `json:"clusterFile"`
}

type versioned struct {
	Kind   string `json:"kind"`
	Format int    `json:"format"`
	Header
}

// File is a backup or a bare snapshot that has been read to its end and found whole.
type File struct {
	Path string
	// Header is nil for a bare snapshot.
	Header *Header
	// Size and SHA256 are those of the snapshot.
	Size   int64
	SHA256 string

	keys Keys
}

// Write gives the backup its name only once it has been read back from the disk and has passed verify, which may be nil.
// Unless overwrite is set, a file that has the name is fs.ErrExist.
func Write(path string, overwrite bool, keys Keys, header Header, snapshot io.Reader, verify func(*File) error) error {
	return atomicfile.Stream(path, overwrite, func(temp *os.File) error {
		sealed, err := keys.Encrypt(temp)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(sealed).Encode(versioned{kind, formatVersion, header}); err != nil {
			return err
		}
		_, err = io.Copy(sealed, snapshot)
		if err := errors.Join(err, sealed.Close()); err != nil {
			return err
		}
		written, err := Open(temp.Name(), keys)
		if err != nil {
			return fail.Failed.Errorf("reading the backup back: %w", errors.Unwrap(err)).Then("check the disk, and back up again")
		}
		if verify == nil {
			return nil
		}
		return verify(written)
	})
}

// Open reads and verifies the whole file.
func Open(path string, keys Keys) (*File, error) {
	f := &File{Path: path, keys: keys}
	err := f.read(func(header *Header, snapshot io.Reader) (err error) {
		f.Header = header
		if f.Size, f.SHA256, err = verifySnapshot(snapshot); err != nil {
			return damaged(path, err)
		}
		return nil
	})
	return f, err
}

// WithSnapshot reads the file again.
func (f *File) WithSnapshot(use func(io.Reader) error) error {
	return f.read(func(_ *Header, snapshot io.Reader) error { return use(snapshot) })
}

func (f *File) read(use func(*Header, io.Reader) error) error {
	const choose = "name a file that slipway backup wrote, or a snapshot from an etcd node"
	info, err := os.Stat(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fail.Refused.Errorf("the backup %q does not exist", f.Path).Then(choose)
	case err == nil && !info.Mode().IsRegular():
		return fail.Refused.Errorf("%s is not a regular file", f.Path).Then(choose)
	case err == nil && info.Size() == 0:
		return fail.Refused.Errorf("%s is empty", f.Path).Then(choose)
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return fail.Refused.Errorf("reading the backup: %w", err).Then("check that you may read it")
	}
	defer func() { _ = file.Close() }()
	content := bufio.NewReader(file)
	switch start, _ := content.Peek(len(ageIntro) + len(boltMagic)); {
	case isDatabase(start):
		return use(nil, content)
	case !bytes.HasPrefix(start, []byte(ageIntro)):
		return fail.Refused.Errorf("%s is neither a slipway backup nor an etcd snapshot", f.Path).Then(choose)
	}
	plain, err := f.keys.Decrypt(content, f.Path)
	if fail.HasNext(err) {
		return err
	} else if err != nil {
		return damaged(f.Path, err)
	}
	header, snapshot, err := readHeader(plain, f.Path)
	if err != nil {
		return err
	}
	return use(header, snapshot)
}

func readHeader(plain io.Reader, path string) (*Header, io.Reader, error) {
	bounded := bufio.NewReader(io.LimitReader(plain, headerLimit))
	line, err := bounded.ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, damaged(path, err)
	}
	var v versioned
	switch err := json.Unmarshal(line, &v); {
	case v.Kind != kind:
		return nil, nil, fail.Refused.Errorf("%s can be decrypted, but is not a slipway backup", path).Then("name a file that slipway backup wrote")
	case v.Format > formatVersion:
		return nil, nil, fail.Refused.Errorf("%s has format version %d, and this slipway reads only up to %d", path, v.Format, formatVersion).Then("upgrade slipway")
	case err != nil || v.Manifest.UID == "" || len(v.Record) == 0:
		return nil, nil, damaged(path, errors.New("its header is incomplete"))
	}
	return &v.Header, io.MultiReader(io.LimitReader(bounded, int64(bounded.Buffered())), plain), nil
}

func damaged(path string, cause error) error {
	return fail.Refused.Errorf("%s is truncated or corrupt: %w", path, cause).Then("copy it again from where it is kept, or use another backup")
}
