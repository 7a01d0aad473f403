package record

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
)

func TestEarlierClusterFilesAreRecognised(t *testing.T) {
	var files FileHistory
	for _, text := range []string{"first\n", "second\n", "third\n", "second\n"} {
		files = files.With([]byte(text))
	}
	for text, older := range map[string]bool{"first\n": true, "first\r\n": true, "third\n": true, "second\n": false, "new\n": false} {
		assert.Equal(t, files.IsOlder([]byte(text)), older, "%q", text)
	}
	for i := range 2 * rememberedFiles {
		files = files.With(fmt.Append(nil, i))
	}
	assert.Equal(t, len(files.Digests), rememberedFiles)
}
