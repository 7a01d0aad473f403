package artifact

import (
	"errors"
	"os"
	"testing"
)

// TestMain keeps the tests out of the user's cache.
func TestMain(m *testing.M) {
	cache, err := os.MkdirTemp("", "cache")
	if err := errors.Join(err, os.Setenv("XDG_CACHE_HOME", cache)); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(cache) }()
	m.Run()
}
