package backupfile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
)

// An etcd snapshot is a bbolt database followed by its SHA-256.
const (
	boltMagic   = "\xed\xda\x0c\xed"
	magicOffset = 16
	chunkSize   = 1 << 20
)

func isDatabase(start []byte) bool {
	return len(start) > magicOffset && bytes.HasPrefix(start[magicOffset:], []byte(boltMagic))
}

// verifySnapshot checks the checksum at the snapshot's end, and returns the size and the digest of the whole.
func verifySnapshot(r io.Reader) (size int64, digest string, _ error) {
	hash := sha256.New()
	buffered := bufio.NewReaderSize(r, chunkSize+sha256.Size)
	for {
		chunk, err := buffered.Peek(chunkSize + sha256.Size)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, "", err
		}
		// The chunk's last bytes are held back, since they are the checksum if the stream ends there.
		body := chunk[:max(0, len(chunk)-sha256.Size)]
		checksum := chunk[len(body):]
		hash.Write(body)
		size += int64(len(body))
		if err == nil {
			_, _ = buffered.Discard(len(body))
			continue
		}
		if size == 0 || !bytes.Equal(hash.Sum(nil), checksum) {
			return 0, "", errors.New("the snapshot does not end in its checksum")
		}
		hash.Write(checksum)
		return size + sha256.Size, hex.EncodeToString(hash.Sum(nil)), nil
	}
}
