package manifest

import (
	"flag"
	"os"
	"testing"
)

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
