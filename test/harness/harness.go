//go:build e2e

// Package harness drives the built slipway as a user does, and looks at the result with stock tools.
//
// SLIPWAY_BINARY and SLIPWAY_BUNDLE name the program and its bundle. `make e2e` sets both.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/wait"
)

const (
	binaryVariable   = "SLIPWAY_BINARY"
	bundleVariable   = "SLIPWAY_BUNDLE"
	releasedVariable = "SLIPWAY_RELEASED"

	// waitLimit bounds every wait. It is far more than any needs, because no test is about speed.
	waitLimit   = 8 * time.Minute
	cleanupTime = 2 * time.Minute
)

// interrupted ends at Ctrl-C, so that tests fail and clean up instead of dying with their clusters left behind.
var interrupted = context.Background()

// Main runs the tests, unless their packets could leave this computer. Call it from TestMain.
func Main(m *testing.M) int {
	if err := preflight(); err != nil {
		fmt.Fprintf(os.Stderr, "refusing to run: %v\nnext: run make e2e\n", err)
		return 1
	}
	return RunUnsealed(m)
}

// RunUnsealed runs the tests wherever their packets may go. Only those of a live account call it.
func RunUnsealed(m *testing.M) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	interrupted = ctx
	return m.Run()
}

func preflight() error {
	for _, family := range []string{"-4", "-6"} {
		routes, err := exec.Command("ip", family, "route", "show", "table", "all", "default").Output()
		if err != nil {
			return fmt.Errorf("listing routes: %w", err)
		}
		if len(routes) > 0 {
			return errors.New("this network namespace has a default route")
		}
	}
	if os.Geteuid() != 0 {
		return errors.New("the machines need rootful Podman, and this user is not root")
	}
	for _, name := range []string{binaryVariable, bundleVariable} {
		if !filepath.IsAbs(os.Getenv(name)) {
			return fmt.Errorf("%s is not an absolute path", name)
		}
	}
	return nil
}

// Context ends at Ctrl-C, and early enough before the tests' timeout for clusters to be destroyed.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithCancel(interrupted)
	t.Cleanup(cancel)
	if test, ok := t.(*testing.T); ok {
		if deadline, ok := test.Deadline(); ok {
			early, cancel := context.WithDeadline(ctx, deadline.Add(-cleanupTime))
			t.Cleanup(cancel)
			return early
		}
	}
	return ctx
}

// Eventually fails the test, with the last error, unless ready comes to return nil.
func Eventually(t testing.TB, what string, ready func() error) {
	t.Helper()
	assert.NilError(t, wait.Until(Context(t), what, waitLimit, func(context.Context) error { return ready() }))
}
