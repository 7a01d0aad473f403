package backupfile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
)

// An etcd snapshot is a bbolt database followed by its SHA-256. A member's data file is the database alone.
const (
	boltMagic   = "\xed\xda\x0c\xed"
	magicOffset = 16
	chunkSize   = 1 << 20
	// A database's size is a multiple of sectorSize, by which etcd too tells whether a checksum follows.
	sectorSize = 512
)

func isDatabase(start []byte) bool {
	return len(start) > magicOffset && bytes.HasPrefix(start[magicOffset:], []byte(boltMagic))
}

// withChecksum makes a snapshot of a data file, so that all that reads a snapshot can read it.
func withChecksum(database io.Reader) io.Reader {
	digest := sha256.New()
	return io.MultiReader(io.TeeReader(database, digest), &checksumReader{digest: digest})
}

// checksumReader gives the sum of what the digest has been fed by the time of the first read.
type checksumReader struct {
	digest hash.Hash
	sum    io.Reader
}

func (c *checksumReader) Read(p []byte) (int, error) {
	if c.sum == nil {
		c.sum = bytes.NewReader(c.digest.Sum(nil))
	}
	return c.sum.Read(p)
}

// verifySnapshot checks the checksum at the snapshot's end, and returns the size and the digest of the whole.
func verifySnapshot(r io.Reader) (size int64, digest string, _ error) {
	seen := sha256.New()
	buffered := bufio.NewReaderSize(r, chunkSize+sha256.Size)
	for {
		chunk, err := buffered.Peek(chunkSize + sha256.Size)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, "", err
		}
		// The chunk's last bytes are held back, since they are the checksum if the stream ends there.
		body := chunk[:max(0, len(chunk)-sha256.Size)]
		checksum := chunk[len(body):]
		seen.Write(body)
		size += int64(len(body))
		if err == nil {
			_, _ = buffered.Discard(len(body))
			continue
		}
		if size == 0 || !bytes.Equal(seen.Sum(nil), checksum) {
			return 0, "", errors.New("the snapshot does not end in its checksum")
		}
		seen.Write(checksum)
		return size + sha256.Size, hex.EncodeToString(seen.Sum(nil)), nil
	}
}
