package backup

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

// scan shows the stream in chunks, each of which begins with the last overlap bytes of the one before.
func scan(r io.Reader, overlap int, see func(chunk []byte, last bool)) error {
	buffered := bufio.NewReaderSize(r, chunkSize+overlap)
	for {
		chunk, err := buffered.Peek(chunkSize + overlap)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if see(chunk, err != nil); err != nil {
			return nil
		}
		_, _ = buffered.Discard(chunkSize)
	}
}

// verifySnapshot returns the size and the digest of the whole.
func verifySnapshot(r io.Reader) (size int64, digest string, _ error) {
	hash, whole := sha256.New(), false
	err := scan(r, sha256.Size, func(chunk []byte, last bool) {
		body := chunk[:max(0, len(chunk)-sha256.Size)]
		hash.Write(body)
		if size += int64(len(body)); last {
			whole = size > 0 && bytes.Equal(hash.Sum(nil), chunk[len(body):])
			hash.Write(chunk[len(body):])
		}
	})
	if err == nil && !whole {
		err = errors.New("the snapshot does not end in its checksum")
	}
	return size + sha256.Size, hex.EncodeToString(hash.Sum(nil)), err
}
