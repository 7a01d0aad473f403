//go:build e2e

// Package e2e tests slipway against real clusters. Each test makes its clusters once and takes them through
// subtests, which leave them healthy for the next.
package e2e

import (
	"os"
	"testing"

	"slipway/test/harness"
)

// kubernetes is the version in the default bundle.
const kubernetes = "1.34.3"

const (
	exitFailed      = 1
	exitChanges     = 2
	exitInvalid     = 3
	exitLocked      = 4
	exitRefused     = 5
	exitUnhealthy   = 6
	exitInterrupted = 130
)

var (
	allChecks     = []string{"api", "pods", "logs", "exec", "pod-to-pod", "service", "dns"}
	oneNodeChecks = []string{"api", "pods", "logs", "exec", "service", "dns"}
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func onlyInFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("make test-full runs this")
	}
}

// long is a subtest that only make test-full runs.
func long(test func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		onlyInFull(t)
		test(t)
	}
}
