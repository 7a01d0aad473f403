package artifact

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestDamageShowsAfterAFileHasPassed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blob")
	assert.NilError(t, os.WriteFile(path, []byte("genuine"), 0o644))
	file, err := Describe(path)
	assert.NilError(t, err)
	for _, content := range []string{"genuine", "genuine", "Genuine", "Genuine", "", "genuine"} {
		assert.NilError(t, os.WriteFile(path, []byte(content), 0o644))
		assert.NilError(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
		assert.Check(t, (verify(path, file.SHA256) == nil) == (content == "genuine"), content)
	}
}
