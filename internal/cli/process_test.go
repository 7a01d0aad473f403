//go:build unix

package cli_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/cli"
)

const demoFile = "apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n"

// inWorkDir moves the test to a folder with a cluster file, a home, a fake engine and a fake bundle.
func inWorkDir(t *testing.T) {
	t.Setenv("SLIPWAY_BUNDLE", fakeBundle(t))
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "ENGINE_DIR"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("SLIPWAY_IDENTITY", "")
	t.Chdir(t.TempDir())
	assert.NilError(t, os.WriteFile("slipway.yaml", []byte(demoFile), 0o600))
}

func TestARunFinishesWhenNobodyReadsItsOutput(t *testing.T) {
	inWorkDir(t)
	state := filepath.Join(".slipway", "demo", "state.age")
	// The engine fails, but not before there is a state to destroy.
	assert.ErrorContains(t, exec.Command("slipway", "apply", "--yes").Run(), "exit status 1")
	_, err := os.Stat(state)
	assert.NilError(t, err)

	reader, writer, err := os.Pipe()
	assert.NilError(t, err)
	assert.NilError(t, reader.Close())
	defer func() { _ = writer.Close() }()
	destroy := exec.Command("slipway", "destroy", "--confirm", "demo")
	destroy.Stdout, destroy.Stderr = writer, writer
	assert.Check(t, cmp.Error(destroy.Run(), "exit status 1"))
	_, err = os.Stat(state)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	inWorkDir(t)
	// A child starts with the default action for a signal that its parent handles, even if the tests run under nohup.
	handled := make(chan os.Signal, 1)
	signal.Notify(handled, syscall.SIGHUP, syscall.SIGINT)
	defer signal.Stop(handled)
	assert.NilError(t, syscall.Mkfifo("pipe.yaml", 0o600))

	for _, c := range []struct {
		ignored string
		sent    syscall.Signal
		exit    int
	}{
		{"HUP", syscall.SIGHUP, 0},
		{"INT", syscall.SIGINT, 0},
		{"INT", syscall.SIGHUP, 130},
		{"HUP", syscall.SIGINT, 130},
		{"HUP INT", syscall.SIGTERM, 130},
	} {
		plan := exec.Command("sh", "-c", "trap '' "+c.ignored+"; exec slipway plan -f pipe.yaml")
		assert.NilError(t, plan.Start())
		// This returns once slipway is reading its file, and so has set up its signals.
		file, err := os.OpenFile("pipe.yaml", os.O_WRONLY, 0)
		assert.NilError(t, err)
		assert.NilError(t, plan.Process.Signal(c.sent))
		_, err = io.WriteString(file, demoFile)
		assert.NilError(t, err)
		assert.NilError(t, file.Close())
		_ = plan.Wait()
		assert.Check(t, cmp.Equal(plan.ProcessState.ExitCode(), c.exit), "%s, with %s ignored", c.sent, c.ignored)
	}
}

// faultyInput panics when it is read, in the reader's goroutine or in one that nothing watches.
type faultyInput struct{ inOwnGoroutine bool }

func (f faultyInput) Read([]byte) (int, error) {
	if !f.inOwnGoroutine {
		panic("boom")
	}
	go func() { panic("boom") }()
	select {}
}

func TestAPanicNeverExitsAsChangesPending(t *testing.T) {
	const variable = "TEST_PANIC_IN"
	if where := os.Getenv(variable); where != "" {
		os.Exit(cli.Main([]string{"plan", "--detailed-exitcode", "-f", "-"}, faultyInput{where == "a library"}, os.Stdout, os.Stderr))
	}
	for where, ending := range map[string]string{"the command": "exit status 1", "a library": "signal: abort"} {
		var stderr bytes.Buffer
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stderr = append(os.Environ(), variable+"="+where, "TMPDIR="+t.TempDir()), &stderr
		assert.Check(t, cmp.ErrorContains(child.Run(), ending), where)
		assert.Check(t, cmp.Contains(stderr.String(), "panic: boom"), where)
	}
}
