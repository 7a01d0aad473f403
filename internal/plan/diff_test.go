package plan

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestDiff(t *testing.T) {
	assert.Equal(t, Diff("\x00", "\x00"), "")
	assert.Equal(t, Diff("a\nport: 1\nc\n", "a\nport: 2\nc\n"), "@@ -1,3 +1,3 @@\n a\n-port: 1\n+port: 2\n c\n")
	assert.Equal(t, Diff("", "a\n"), "@@ -0,0 +1 @@\n+a\n")
	assert.Equal(t, Diff("", "a\n\nb\n"), "@@ -0,0 +1,3 @@\n+a\n+\n+b\n")
	assert.Check(t, cmp.Contains(Diff("a\n", "a"), "No newline at end of file"))
	assert.Equal(t, Diff("", "\x00"), "(binary content: empty -> 1 bytes, sha256 6e340b9cffb3)\n")
	assert.Check(t, cmp.Regexp(`^\(binary content: .*\)\n$`, Diff("\xff", "text")))
	assert.Check(t, cmp.Regexp(`^\(too large to show: .*\)\n$`, Diff("a", strings.Repeat("a\n", maxDiffInput))))
}
