//go:build linux

package node

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

func TestPodsWithToken(t *testing.T) {
	m, root := machine{t: t, root: t.TempDir()}, filepath.Join(t.TempDir(), "a b")
	_, err := PodsWithToken(t.Context(), m, root, "old")
	assert.Assert(t, err != nil, "a wrong folder reads as one with no old token")
	for path, content := range map[string]string{
		"stale/volumes/kubernetes.io~projected/api/..2030/token": "old.claims.signature",
		"fresh/volumes/kubernetes.io~projected/api/..2030/token": "new.claims.signature",
		"other/volumes/kubernetes.io~empty-dir/cache/token":      "old.claims.signature",
	} {
		path = filepath.Join(root, "pods", path)
		assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		assert.NilError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	uids, err := PodsWithToken(t.Context(), m, root, "old")
	assert.NilError(t, err)
	assert.DeepEqual(t, uids, []string{"stale"})
}
