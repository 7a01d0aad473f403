package artifact

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
	"gotest.tools/v3/assert"
)

func TestPackCompressesOnce(t *testing.T) {
	content := bytes.Repeat([]byte("a program\x00"), 100_000)
	source := filepath.Join(t.TempDir(), "program")
	assert.NilError(t, os.WriteFile(source, content, 0o755))
	file, err := Describe(source)
	assert.NilError(t, err)
	packer := NewPacker(t.TempDir())
	path, err := packer.Pack(t.Context(), file)
	assert.NilError(t, err)

	assert.NilError(t, os.Remove(source))
	again, err := packer.Pack(t.Context(), file)
	assert.NilError(t, err)
	assert.Equal(t, again, path)

	packed, err := os.ReadFile(path)
	assert.NilError(t, err)
	assert.Assert(t, len(packed) < len(content)/10)
	decoder, err := zstd.NewReader(nil)
	assert.NilError(t, err)
	defer decoder.Close()
	unpacked, err := decoder.DecodeAll(packed, nil)
	assert.NilError(t, err)
	assert.Assert(t, bytes.Equal(unpacked, content))
}
