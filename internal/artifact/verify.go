package artifact

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
)

// verify fails unless the file has the digest. SHA-256 takes seconds for a cluster's programs, so the user's cache
// notes the path, time and CRC of a file that has passed. That finds later damage as well, at the speed of reading.
func verify(path, digest string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	crc := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	hash := sha256.New()
	file := fmt.Appendln(nil, path, info.ModTime().UnixNano())
	cache, noCache := os.UserCacheDir()
	note := filepath.Join(cache, "slipway", "verified", digest)
	if noted, _ := os.ReadFile(note); noCache == nil && bytes.HasPrefix(noted, file) {
		if _, err := copyFile(crc, path); err != nil || bytes.Equal(noted, crc.Sum(file)) {
			return err
		}
		crc.Reset()
	}
	if _, err := copyFile(io.MultiWriter(crc, hash), path); err != nil {
		return err
	}
	if found := hex.EncodeToString(hash.Sum(nil)); found != digest {
		return fmt.Errorf("the content of %s has digest %s", path, found)
	}
	// Without the note, the next run only takes longer.
	if noCache == nil && os.MkdirAll(filepath.Dir(note), 0o755) == nil {
		_ = os.WriteFile(note, crc.Sum(file), 0o644)
	}
	return nil
}

// Describe measures and hashes a local file.
func Describe(path string) (File, error) {
	hash := sha256.New()
	size, err := copyFile(hash, path)
	return File{Path: path, SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size}, err
}

func copyFile(w io.Writer, path string) (int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	return io.Copy(w, f)
}
