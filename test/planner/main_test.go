package planner

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// Simulated runs make much garbage and keep little, so the default collects far too often.
	debug.SetGCPercent(800)
	m.Run()
}
