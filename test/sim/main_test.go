package sim

import (
	"os"
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// Scenarios make much garbage and keep little, so the default would spend a fifth of their time on collections.
	debug.SetGCPercent(1000)
	os.Exit(m.Run())
}
