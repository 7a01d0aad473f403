package backupfile

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

// FuzzContent starts behind the encryption, which no mutation would get past.
func FuzzContent(f *testing.F) {
	line, err := json.Marshal(versioned{kind, formatVersion, header()})
	assert.NilError(f, err)
	f.Add(append(append(line, '\n'), snapshotOf([]byte("data"))...))
	f.Add([]byte(`{"kind": "slipway-backup", "format": 2}`))
	f.Fuzz(func(t *testing.T, plain []byte) {
		_, rest, err := readHeader(bytes.NewReader(plain), "file")
		if err != nil {
			assert.Assert(t, fail.HasNext(err), err)
			return
		}
		snapshot, err := io.ReadAll(rest)
		assert.NilError(t, err)
		_, want, _ := bytes.Cut(plain, []byte("\n"))
		assert.Assert(t, bytes.Equal(snapshot, want))
		if size, _, err := verifySnapshot(bytes.NewReader(snapshot)); err == nil {
			assert.Equal(t, size, int64(len(snapshot)))
		}
	})
}
