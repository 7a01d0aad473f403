package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func FuzzIndex(f *testing.F) {
	f.Add([]byte(`{"format": 1, "sets": [{"kubernetes": "1.34.3"}], "artifacts": [{"name": "kubelet", "version": "1.34.3", "sha256": "` + sum("") + `"}]}`))
	f.Add([]byte(`{"format": 1, "artifacts": [{"sha256": "../../etc/passwd"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := parseIndex(data)
		if err != nil {
			return
		}
		bundle := &Bundle{store: &store{dir: "bundle"}, index: x}
		for _, e := range x.Artifacts {
			assert.Equal(t, filepath.Dir(bundle.store.blobPath(e.SHA256)), filepath.Join("bundle", "blobs", "sha256"))
		}
		_, _ = bundle.Resolve(t.Context(), Versions{})
	})
}

// FuzzArchive mutates the tar, since gzip's checksum would reject any change to the whole.
func FuzzArchive(f *testing.F) {
	for _, name := range []string{"bin/tool", "../bin/tool", "/bin/tool"} {
		var plain bytes.Buffer
		archive := tar.NewWriter(&plain)
		assert.NilError(f, archive.WriteHeader(&tar.Header{Name: name, Size: 4}))
		_, err := archive.Write([]byte("tool"))
		assert.NilError(f, err)
		f.Add(plain.Bytes())
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		const limit = 2048
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		_, _ = zip.Write(plain)
		assert.NilError(t, zip.Close())
		root := t.TempDir()
		s := &store{dir: filepath.Join(root, "a", "store")}
		_, _ = s.extract(&packed, map[string]Ref{"bin/tool": amd64("tool")}, limit)
		assert.NilError(t, filepath.Walk(root, func(path string, info os.FileInfo, err error) error {
			assert.Assert(t, err != nil || info.IsDir() || info.Mode().IsRegular() && info.Size() <= limit && strings.HasPrefix(path, s.dir), path)
			return err
		}))
	})
}
