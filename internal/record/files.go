package record

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
)

// rememberedFiles bounds how far back an old cluster file is recognised.
const rememberedFiles = 200

// FileHistory says which cluster files have been applied. A teammate may have the newest state, from a bucket
// or fetched by hand, and then this alone shows that their file is old.
type FileHistory struct {
	// Digests are those of the files, with the latest last.
	Digests []string `json:"digests,omitempty"`
	// Run is the ID of the run that applied the latest, and By says whose that was, and when.
	Run string `json:"run,omitempty"`
	By  string `json:"by,omitempty"`
}

// fileDigest identifies a cluster file. It is the same in a checkout with Windows line ends.
func fileDigest(text []byte) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
}

// With returns the history with that file as the latest.
func (h FileHistory) With(text []byte) FileHistory {
	if text == nil {
		return h
	}
	digest := fileDigest(text)
	others := slices.DeleteFunc(slices.Clone(h.Digests), func(other string) bool { return other == digest })
	forgotten := max(0, len(others)-rememberedFiles+1)
	h.Digests = append(others[forgotten:], digest)
	return h
}

// IsOlder reports whether the file was applied once, and another after it.
func (h FileHistory) IsOlder(text []byte) bool {
	at := slices.Index(h.Digests, fileDigest(text))
	return at >= 0 && at < len(h.Digests)-1
}
