package plan

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// maxDiffInput is far above any configuration file, and below what nobody would read.
const maxDiffInput = 128 << 10

// Diff returns a unified diff without file headers, or nothing for equal content.
// Binary or very large content is summarised in one line.
func Diff(before, after string) string {
	switch {
	case before == after:
		return ""
	case isBinary(before) || isBinary(after):
		return fmt.Sprintf("(binary content: %s -> %s)\n", describe(before), describe(after))
	case max(len(before), len(after)) > maxDiffInput:
		return fmt.Sprintf("(too large to show: %s -> %s)\n", describe(before), describe(after))
	case before == "" && strings.Count(after, "\n") > 1 && strings.HasSuffix(after, "\n"):
		// Each new node has a file with a line for every other, and there is nothing to search for.
		return fmt.Sprintf("@@ -0,0 +1,%d @@\n+%s\n", strings.Count(after, "\n"), strings.ReplaceAll(strings.TrimSuffix(after, "\n"), "\n", "\n+"))
	}
	return strings.TrimPrefix(udiff.Unified("a", "b", before, after), "--- a\n+++ b\n")
}

func isBinary(s string) bool { return strings.ContainsRune(s, 0) || !utf8.ValidString(s) }

func describe(content string) string {
	if content == "" {
		return "empty"
	}
	sum := sha256.Sum256([]byte(content))
	return fmt.Sprintf("%d bytes, sha256 %x", len(content), sum[:6])
}
