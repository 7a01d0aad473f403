package config

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

// A key path names a place in the file, as in pools[0].name. The file itself is "".

// field quotes a key that has punctuation, so that the label a.b is not taken for a child of the label a.
func field(path, key string) string {
	switch {
	case !bareKeyPattern.MatchString(key) || isKeyMaterial(key):
		return path + "[" + quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

func item(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

var bareKeyPattern = regexp.MustCompile(`^[\w-]{1,64}$`)

// lineage yields path and then everything above it.
func lineage(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) && path != "" {
			path = path[:max(strings.LastIndexAny(path, ".["), 0)]
		}
	}
}
