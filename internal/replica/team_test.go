//go:build linux

package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"filippo.io/age"
	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/state"
)

var (
	controlPlanes = []string{"cp-1", "cp-2", "cp-3"}
	errNoAnswer   = errors.New("no route to host")
)

// shellHost runs slipway's real scripts, with /var/lib/slipway moved to a folder of the test, and no wait for the disk.
type shellHost struct {
	host.Conn
	name, home string
	command    *command
}

func (h shellHost) Run(ctx context.Context, cmd host.Cmd) error {
	if err := errors.Join(h.command.before(h.name, cmd), ctx.Err()); err != nil {
		return err
	}
	argv := slices.Clone(cmd.Argv)
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], "/var/lib/slipway", h.home)
	}
	argv[2] = "sync() { :; }\n" + argv[2]
	var stderr bytes.Buffer
	// As over SSH, a command that has begun runs to its end even if its caller gives up.
	shell := exec.CommandContext(context.WithoutCancel(ctx), argv[0], argv[1:]...)
	shell.Stdin = cmd.Stdin
	shell.Stdout = cmd.Stdout
	shell.Stderr = &stderr
	if err := shell.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return nil
}

// team is one cluster's control planes, and the folders that work on them.
type team struct {
	*testing.T
	machines string
}

// withTeam runs the test on a fake clock, which stands still while a script runs.
// first is the folder that made the cluster, and the control planes hold its state.
func withTeam(t *testing.T, test func(tm team, first string)) {
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	t.Setenv("SLIPWAY_IDENTITY", identity.String())
	synctest.Test(t, func(t *testing.T) {
		tm, first := team{t, t.TempDir()}, t.TempDir()
		c := tm.open(first)
		assert.NilError(t, c.Store.Begin("local", artifact.Versions{}))
		assert.NilError(t, c.Store.Update(t.Context(), func(st *record.State) {
			st.Secrets = &pki.Secrets{}
			for _, name := range controlPlanes {
				st.Nodes[name] = record.Node{Roles: []config.Role{config.ControlPlane, config.Etcd}, HoldsData: true}
				st.Infra.Machines[name] = infra.Identity{HostKey: "pinned"}
			}
		}))
		assert.NilError(t, c.SwapAll(t.Context()))
		c.close()
		test(tm, first)
	})
}

// command is one process of slipway, in one folder.
type command struct {
	*Copies
	// before may fail or delay each script on a control plane.
	before func(name string, cmd host.Cmd) error
	// close releases the state's own lock.
	close func()
}

func stateIn(dir string) *state.Store { return state.Open(config.State{Path: dir}, "demo") }

// open starts a command that may change the cluster.
func (tm team) open(dir string) *command {
	file := stateIn(dir)
	unlock, err := file.Lock(tm.Context())
	assert.NilError(tm, err)
	return tm.start(record.NewStore(file, true), unlock)
}

// openToRead starts a command that takes no lock.
func (tm team) openToRead(dir string) *command {
	return tm.start(record.NewStore(stateIn(dir), false), func() {})
}

func (tm team) start(store *record.Store, unlock func()) *command {
	assert.NilError(tm, store.Load(tm.Context()))
	c := &command{before: func(string, host.Cmd) error { return nil }, close: sync.OnceFunc(unlock)}
	tm.Cleanup(c.close)
	c.Copies = &Copies{
		Config: &config.Cluster{Name: "demo"}, Store: store, Prompts: &Prompts{}, Log: slog.New(slog.DiscardHandler), Now: time.Now,
		UserOwned: func() bool { return false },
		Host: func(name string) host.Conn {
			return shellHost{name: name, home: filepath.Join(tm.machines, name), command: c}
		},
	}
	return c
}

func (tm team) clone(dir string) string {
	other := tm.TempDir()
	assert.NilError(tm, os.CopyFS(other, os.DirFS(dir)))
	return other
}

func (tm team) writeOnMachine(path, content string) {
	assert.NilError(tm, os.WriteFile(filepath.Join(tm.machines, path), []byte(content), 0o600))
}

// onMachines is every file that the control planes hold of the state.
func (tm team) onMachines() map[string]string {
	paths, err := filepath.Glob(filepath.Join(tm.machines, "*/state/*"))
	assert.NilError(tm, err)
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		assert.NilError(tm, err)
		files[strings.TrimPrefix(path, tm.machines+"/")] = string(content)
	}
	return files
}

// expectOnMachines fails unless every control plane holds the folder's state, unlocked.
func (tm team) expectOnMachines(dir string) {
	tm.Helper()
	st := tm.openToRead(dir).Store.Read()
	content, err := st.EncodeCopy("demo")
	assert.NilError(tm, err)
	files := tm.onMachines()
	paths := slices.Sorted(maps.Keys(files))
	assert.Equal(tm, len(paths), 3*len(controlPlanes), "each has a copy, a revision and a serial number, and no lock: %v", paths)
	for _, name := range controlPlanes {
		assert.Check(tm, files[name+"/state/copy.json"] == string(content), name)
		assert.Equal(tm, files[name+"/state/serial"], fmt.Sprintln(st.Serial), name)
	}
}

func (tm team) expectOutOfDate(err error) {
	tm.Helper()
	assert.ErrorIs(tm, err, ErrOutOfDate)
	assert.Equal(tm, fail.KindOf(err), fail.Refused)
}

func (tm team) mustNotRun(context.Context) error {
	tm.Error("the plan ran")
	return nil
}

func succeed(context.Context) error { return nil }

// somePlan saves nothing of its own, as one that changes only flags or add-ons.
func somePlan() *plan.Plan { return &plan.Plan{Steps: []plan.Step{{ID: "work"}}} }

func (c *command) run(work func(context.Context) error) error { return c.runPlan(somePlan(), work) }

func (c *command) runPlan(p *plan.Plan, work func(context.Context) error) error {
	defer c.close()
	return c.Exclusively(context.Background(), p, work)
}

// save is the work of a plan that saves the state.
func (c *command) save(ctx context.Context) error { return c.Store.Update(ctx, func(*record.State) {}) }

func (c *command) check() error {
	defer c.close()
	return c.CheckCurrent(context.Background())
}

// swapOn gives the control planes the state, as a plan's own step does.
func (c *command) swapOn(names ...string) error {
	defer c.close()
	return c.SwapOn(context.Background(), names, func(_ string, swap func() error) error { return swap() })
}

func (c *command) cutOff(names ...string) *command { return c.failWith(errNoAnswer, names...) }

func (c *command) failWith(err error, names ...string) *command {
	c.before = func(name string, _ host.Cmd) error {
		if slices.Contains(names, name) {
			return err
		}
		return nil
	}
	return c
}
