//go:build e2e

package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// Result is what a finished command left.
type Result struct {
	Argv           []string
	Stdout, Stderr string
	// Code is -1 if a signal ended the command.
	Code int
}

// Output is all that the command printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Err describes a failure, and is nil for a success.
func (r Result) Err() error {
	if r.Code == 0 {
		return nil
	}
	return fmt.Errorf("%q exited %d:\n%s", r.Argv, r.Code, r.Output())
}

// Expect fails the test unless the command had that exit code and wrote each of the texts to standard error.
func (r Result) Expect(t testing.TB, code int, texts ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("%q exited %d, not %d:\n%s", r.Argv, r.Code, code, r.Output())
	}
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			t.Fatalf("%q did not say %q:\n%s", r.Argv, text, r.Stderr)
		}
	}
	return r
}

// OK returns the trimmed standard output of a command that must have succeeded.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(r.Expect(t, 0).Stdout)
}

// Decode reads JSON.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	assert.NilError(t, json.Unmarshal([]byte(text), &value), "in: %s", text)
	return value
}

// Process is a running command.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr transcript
	done           chan struct{}
}

func start(ctx context.Context, t testing.TB, dir string, env, argv []string) *Process {
	t.Helper()
	p := &Process{cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, env, &p.stdout, &p.stderr
	// A group of its own, as a shell would give it. Cancelling is gentle, so that the engine finishes what it began.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(os.Interrupt) }
	p.cmd.WaitDelay = 30 * time.Second
	assert.NilError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Result carries the exit code.
		close(p.done)
	}()
	return p
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	<-p.done
	return Result{p.cmd.Args, p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// Interrupt does what Ctrl-C does: it signals the process and its children.
func (p *Process) Interrupt(t testing.TB) Result {
	t.Helper()
	assert.NilError(t, syscall.Kill(-p.PID(), syscall.SIGINT))
	return p.Wait()
}

// Kill ends the process without letting it clean up.
func (p *Process) Kill(t testing.TB) Result {
	t.Helper()
	assert.NilError(t, p.cmd.Process.Kill())
	return p.Wait()
}

// AwaitStep returns once the progress shows the event, such as "start" or "done", for the step.
func (p *Process) AwaitStep(t testing.TB, event, step string) {
	t.Helper()
	for {
		for line := range strings.Lines(p.stderr.String()) {
			if words := strings.Fields(line); len(words) > 1 && words[0] == event && words[1] == step {
				return
			}
		}
		select {
		case <-p.done:
			t.Fatalf("the run ended before %q of %s:\n%s", event, step, p.Wait().Output())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// transcript can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
