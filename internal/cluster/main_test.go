package cluster

import (
	"errors"
	"flag"
	"testing"
)

// TestMain fixes the seed and keeps the properties quick. The command line still overrides both.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "30")); err != nil {
		panic(err)
	}
	m.Run()
}
