// Package backupfile writes and reads backup files. Decrypted, one is a line of JSON followed by an etcd snapshot.
package backupfile

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/fail"
)

const (
	kind          = "slipway-backup"
	formatVersion = 1
	// headerLimit is far above the record of the largest cluster.
	headerLimit = 128 << 20
	ageIntro    = "age-encryption.org/"
)

// ErrDamaged is in every error about a file that is not whole.
var ErrDamaged = errors.New("is truncated or corrupt")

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
	// Survivor names the node whose data this is, if etcd had no quorum. It may lack writes that other members had.
	Survivor string `json:"survivor,omitempty"`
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
	return fail.Refused.Errorf("%s %w: %w", path, ErrDamaged, cause).Then("copy it again from where it is kept, or use another backup")
}
