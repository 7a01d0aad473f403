//go:build linux

package cluster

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
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

const threeControlPlanes = "pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}]"

var controlPlaneNames = []string{"cp-1", "cp-2", "cp-3"}

// shellHost runs slipway's real scripts, with /var/lib/slipway moved to a folder of the test, and no wait for the disk.
type shellHost struct {
	host.Conn
	home string
	// before may fail or delay a command.
	before *func(host.Cmd) error
}

func (h shellHost) Run(ctx context.Context, cmd host.Cmd) error {
	if err := errors.Join((*h.before)(cmd), ctx.Err()); err != nil {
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
	shell.Stdin, shell.Stdout, shell.Stderr = cmd.Stdin, cmd.Stdout, &stderr
	if err := shell.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return nil
}

type offlineProvider struct{ infra.Provider }

func (offlineProvider) Attach(context.Context) (infra.Connector, error) {
	return fakeObservation{}, nil
}

// team is one cluster's control planes, and the folders that work on them.
type team struct {
	*testing.T
	machines string
}

// folder is one command in one folder.
type folder struct {
	*Cluster
	// before is called for each command on a control plane.
	before func(name string, cmd host.Cmd) error
	log    *bytes.Buffer
}

// newTeam returns the folder that made the cluster, whose control planes hold its state.
func newTeam(t *testing.T) (team, string) {
	isolate(t)
	saved := lockTiming
	t.Cleanup(func() { lockTiming = saved })
	lockTiming.renew, lockTiming.poll, lockTiming.release = 200*time.Millisecond, 50*time.Millisecond, time.Minute

	tm, dir := team{t, t.TempDir()}, t.TempDir()
	create(t, dir, threeControlPlanes)
	f := tm.open(dir)
	defer f.Close()
	assert.NilError(t, f.ledger.Write(t.Context(), func(r *infra.Record) {
		for name, identity := range r.Machines {
			identity.HostKey = "pinned"
			r.Machines[name] = identity
		}
	}))
	for _, name := range controlPlaneNames {
		assert.NilError(t, f.swapCopy(t.Context(), f.copyOn(name)))
	}
	return tm, dir
}

func (tm team) open(dir string) *folder {
	f := &folder{Cluster: open(tm, dir, threeControlPlanes), log: &bytes.Buffer{}}
	f.before = func(string, host.Cmd) error { return nil }
	f.provider, f.options.Log = offlineProvider{f.provider}, slog.New(slog.NewTextHandler(f.log, nil))
	hosts := map[string]host.Conn{}
	for _, name := range controlPlaneNames {
		hosts[name] = shellHost{home: filepath.Join(tm.machines, name), before: new(func(cmd host.Cmd) error { return f.before(name, cmd) })}
	}
	f.copies.connect = func(name string) host.Conn { return hosts[name] }
	return f
}

// openToRead opens the folder as a command that takes no lock does.
func (tm team) openToRead(dir string) *folder {
	f := tm.open(dir)
	f.unlock()
	f.unlock, f.options.Write = func() {}, false
	return f
}

func (tm team) clone(dir string) string {
	other := tm.TempDir()
	assert.NilError(tm, os.CopyFS(other, os.DirFS(dir)))
	return other
}

// onMachines is every file that the control planes hold.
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

func (tm team) expectOnMachines(dir string) {
	tm.Helper()
	f := tm.open(dir)
	defer f.Close()
	content, err := f.copyOf(f.ledger.read())
	assert.NilError(tm, err)
	files := tm.onMachines()
	assert.Check(tm, cmp.Len(slices.Collect(maps.Keys(files)), 3*len(controlPlaneNames)), "each has a copy, a revision and a serial number, and no lock")
	for _, name := range controlPlaneNames {
		assert.Check(tm, files[name+"/state/copy.json"] == string(content), name)
		assert.Check(tm, cmp.Equal(files[name+"/state/serial"], fmt.Sprintln(f.ledger.read().Serial)), name)
	}
}

// run carries out a plan that saves nothing of its own, as one that changes only flags or add-ons.
func (f *folder) run(work func(context.Context) error) error {
	defer f.Close()
	return f.Exclusively(context.Background(), &plan.Plan{Steps: []plan.Step{{ID: "work"}}}, work)
}

func (f *folder) check() error {
	defer f.Close()
	return f.CheckState(context.Background())
}

func (f *folder) cutOff(names ...string) *folder {
	f.before = func(name string, _ host.Cmd) error {
		if slices.Contains(names, name) {
			return errNoMachine
		}
		return nil
	}
	return f
}

func succeed(context.Context) error { return nil }

func (tm team) mustNotRun(context.Context) error {
	tm.Error("the plan ran")
	return nil
}

func (tm team) expectOutOfDate(err error) {
	tm.Helper()
	assert.ErrorIs(tm, err, errOutOfDate)
	assert.Equal(tm, fail.KindOf(err), fail.Refused)
}

func TestAFolderThatIsOneRunBehindChangesNothing(t *testing.T) {
	tm, a := newTeam(t)
	b := tm.clone(a)
	waiting := tm.open(b)
	assert.NilError(t, waiting.CheckState(t.Context()))
	assert.NilError(t, tm.open(a).run(succeed))
	tm.expectOnMachines(a)

	before, serial := tm.onMachines(), waiting.ledger.read().Serial
	tm.expectOutOfDate(waiting.run(tm.mustNotRun))
	assert.Equal(t, waiting.ledger.read().Serial, serial)
	tm.expectOutOfDate(tm.open(b).check())
	assert.DeepEqual(t, tm.onMachines(), before)
	assert.NilError(t, tm.open(a).check())
}

func TestAStaleFoldersOwnSavesNeverMakeItTheNewest(t *testing.T) {
	tm, a := newTeam(t)
	b := tm.clone(a)
	assert.NilError(t, tm.open(a).run(succeed))
	before := tm.onMachines()
	// Its serial number draws level with the copies', and then passes it.
	for range 3 {
		assert.NilError(t, tm.open(b).cutOff(controlPlaneNames...).run(succeed))
		tm.expectOutOfDate(tm.open(b).check())
		f := tm.open(b)
		tm.expectOutOfDate(f.swapCopy(t.Context(), f.copyOn("cp-2")))
		f.Close()
	}
	assert.DeepEqual(t, tm.onMachines(), before)
}

func TestOfRacingFoldersExactlyOneWins(t *testing.T) {
	for name, cutOff := range map[string][3][]string{
		"all answer":              {},
		"one is down":             {{"cp-1"}, {"cp-1"}, {"cp-1"}},
		"each misses another one": {{"cp-1"}, {"cp-2"}, {"cp-3"}},
	} {
		t.Run(name, func(t *testing.T) {
			tm, newest := newTeam(t)
			for range 2 {
				dirs, failures := []string{newest, tm.clone(newest), tm.clone(newest)}, make([]error, 3)
				var racers sync.WaitGroup
				start := make(chan struct{})
				for i, dir := range dirs {
					f := tm.open(dir).cutOff(cutOff[i]...)
					racers.Go(func() {
						<-start
						failures[i] = f.run(succeed)
					})
				}
				close(start)
				racers.Wait()
				winner := slices.Index(failures, nil)
				assert.Assert(t, winner >= 0, "%v", failures)
				for i, err := range failures {
					assert.Assert(t, i == winner || lostRace(err), "%v", failures)
				}
				newest = dirs[winner]
				assert.NilError(t, tm.open(newest).run(succeed))
				tm.expectOnMachines(newest)
			}
		})
	}
}

func TestARunThatIsCutShortAtAnyCommandCarriesOn(t *testing.T) {
	tm, a := newTeam(t)
	lockTiming.renew = time.Hour
	for allowed := 0; ; allowed++ {
		f, left := tm.open(a), allowed
		ctx, kill := context.WithCancel(t.Context())
		var counting sync.Mutex
		f.before = func(string, host.Cmd) error {
			counting.Lock()
			defer counting.Unlock()
			if left--; left < 0 {
				kill()
				return errNoMachine
			}
			return nil
		}
		_ = f.Exclusively(ctx, &plan.Plan{Steps: []plan.Step{{ID: "work"}}}, func(ctx context.Context) error {
			return f.ledger.write(ctx, func(*record) {})
		})
		kill()
		f.Close()
		assert.NilError(t, tm.open(a).run(succeed), "after %d commands", allowed)
		tm.expectOnMachines(a)
		if left >= 0 {
			assert.Assert(t, allowed > 3*len(controlPlaneNames))
			return
		}
	}
}

func TestAFolderCopiedDuringARunIsLockedOutAndThenOutOfDate(t *testing.T) {
	tm, a := newTeam(t)
	var b string
	f := tm.open(a)
	assert.NilError(t, f.run(func(ctx context.Context) error {
		b = tm.clone(a)
		err := tm.open(b).run(tm.mustNotRun)
		assert.Equal(t, fail.KindOf(err), fail.Locked, "%v", err)
		return f.ledger.write(ctx, func(*record) {})
	}))
	tm.expectOnMachines(a)
	tm.expectOutOfDate(tm.open(b).run(tm.mustNotRun))
}

func TestASilentRunLosesItsLockAndIsStopped(t *testing.T) {
	tm, a := newTeam(t)
	lockTiming.expire = 500 * time.Millisecond
	var silence sync.RWMutex
	f := tm.open(a)
	f.before = func(string, host.Cmd) error {
		silence.RLock()
		defer silence.RUnlock()
		return nil
	}
	var b string
	err := f.run(func(ctx context.Context) error {
		silence.Lock()
		b = tm.clone(a)
		// A renewal that was on its way may still arrive.
		err := tm.open(b).run(succeed)
		for fail.KindOf(err) == fail.Locked {
			err = tm.open(b).run(succeed)
		}
		silence.Unlock()
		assert.NilError(t, err)
		<-ctx.Done()
		return ctx.Err()
	})
	assert.ErrorContains(t, err, "another run has taken the cluster over")
	assert.Equal(t, fail.KindOf(err), fail.Failed)
	tm.expectOnMachines(b)
}

func TestARunNeedsTheControlPlanesThatItsPlanSaw(t *testing.T) {
	tm, a := newTeam(t)
	planned := func() *folder {
		f := tm.open(a)
		assert.NilError(t, f.CheckState(t.Context()))
		return f
	}
	assert.NilError(t, planned().cutOff("cp-2").run(succeed))
	assert.ErrorContains(t, planned().cutOff("cp-1", "cp-2").run(tm.mustNotRun), "could not be locked")

	// With a lost quorum or no machine left, a restore or a destroy must stay possible.
	f := tm.open(a).cutOff("cp-1", "cp-2")
	assert.NilError(t, f.CheckState(t.Context()))
	assert.NilError(t, f.run(succeed))
	f = tm.open(a).cutOff(controlPlaneNames...)
	assert.NilError(t, f.CheckState(t.Context()))
	assert.Check(t, cmp.Contains(f.log.String(), "could not check that"))
	assert.NilError(t, f.run(succeed))

	fullDisk := func(_ string, cmd host.Cmd) error {
		if cmd.Name == "swap-copy" {
			return errors.New("no space left on device")
		}
		return nil
	}
	f = planned()
	f.before = fullDisk
	assert.ErrorContains(t, f.run(tm.mustNotRun), "no space left")
	f = planned()
	f.before, f.destroying = fullDisk, true
	assert.NilError(t, f.run(succeed))
}

func TestBlankAndForeignControlPlanesAreLeftAlone(t *testing.T) {
	tm, a := newTeam(t)
	assert.NilError(t, os.RemoveAll(filepath.Join(tm.machines, "cp-1")))
	assert.NilError(t, os.WriteFile(filepath.Join(tm.machines, "cp-2/cluster"), []byte("another\n"), 0o600))
	assert.NilError(t, os.WriteFile(filepath.Join(tm.machines, "cp-2/state/revision"), []byte("99 theirs\n"), 0o600))
	before := tm.onMachines()
	assert.NilError(t, tm.open(a).run(succeed))
	after := tm.onMachines()
	assert.Equal(t, len(after), len(before))
	for path := range before {
		assert.Check(t, cmp.Equal(after[path] != before[path], strings.HasPrefix(path, "cp-3")), path)
	}
}

func TestCopiesOfAReleaseWithoutRevisions(t *testing.T) {
	tm, a := newTeam(t)
	// writeAsReleased saves as that release does: it drops the revisions, and leaves their file on the machines alone.
	writeAsReleased := func(dir string, serial uint64) {
		f := tm.open(dir)
		defer f.Close()
		assert.NilError(t, f.ledger.annotate(t.Context(), func(r *record) { r.Revisions, r.Serial = nil, serial }))
		for _, name := range controlPlaneNames {
			assert.NilError(t, os.WriteFile(filepath.Join(tm.machines, name, "state/serial"), fmt.Appendln(nil, serial), 0o600))
		}
	}
	writeAsReleased(a, 50)
	b := tm.clone(a)
	assert.NilError(t, tm.open(a).cutOff("cp-3").run(succeed))
	assert.Equal(t, tm.onMachines()["cp-1/state/serial"], "51\n", "the release compares this with its own")
	tm.expectOutOfDate(tm.open(b).check())
	assert.NilError(t, tm.open(a).run(succeed))
	tm.expectOnMachines(a)

	b = tm.clone(a)
	writeAsReleased(b, 60)
	tm.expectOutOfDate(tm.open(a).check())
	assert.NilError(t, tm.open(b).run(succeed))
}

func TestAReaderIsNotRefusedForARunInItsOwnFolder(t *testing.T) {
	tm, a := newTeam(t)
	reader := tm.openToRead(a)
	assert.NilError(t, tm.open(a).run(succeed))
	assert.NilError(t, reader.check())
}

func TestDiagnosisOnlyWarnsOfAnOldState(t *testing.T) {
	tm, a := newTeam(t)
	b := tm.clone(a)
	assert.NilError(t, tm.open(a).run(succeed))
	f := tm.open(b)
	f.options.StateCheck = WarnOfOldState
	assert.NilError(t, f.check())
	assert.Check(t, cmp.Contains(f.log.String(), "is out of date"))
}

func TestRecoverJoinsHistoriesThatHaveDiverged(t *testing.T) {
	tm, a := newTeam(t)
	b := tm.clone(a)
	assert.NilError(t, tm.open(a).cutOff("cp-1").run(succeed))
	for range 3 {
		assert.NilError(t, tm.open(b).cutOff("cp-2", "cp-3").run(succeed))
	}
	tm.expectOutOfDate(tm.open(a).check())

	f := tm.open(a)
	var witnesses []*witness
	for _, name := range controlPlaneNames {
		remains, err := node.ReadRemains(t.Context(), f.copies.connect(name).Run, "etcd")
		assert.NilError(t, err)
		witnesses = append(witnesses, &witness{Node: config.Node{Name: name, Pool: &config.Pool{Roles: []config.Role{config.ControlPlane}}}, Remains: remains})
	}
	found, source, warnings, err := recoverRecord("demo", witnesses)
	assert.NilError(t, err)
	assert.Equal(t, source, "cp-2", "two hold that history, though the other has the higher serial number")
	assert.Check(t, cmp.Contains(strings.Join(warnings, "\n"), "cp-1 holds a state that has diverged"))
	assert.NilError(t, f.ledger.annotate(t.Context(), func(r *record) { *r = *found }))
	assert.NilError(t, f.run(succeed))
	tm.expectOnMachines(a)
	tm.expectOutOfDate(tm.open(b).check())
}

func TestARestoreWithoutAStateSupersedesTheCopies(t *testing.T) {
	tm, a := newTeam(t)
	b := tm.clone(a)
	for range 3 {
		assert.NilError(t, tm.open(a).run(succeed))
	}
	f := tm.open(b)
	f.ledger.record.Supersedes = true
	serial := func() int {
		serial, err := strconv.Atoi(strings.TrimSpace(tm.onMachines()["cp-1/state/serial"]))
		assert.NilError(t, err)
		return serial
	}
	newest := serial()
	for _, name := range controlPlaneNames {
		assert.NilError(t, f.swapCopy(t.Context(), f.copyOn(name)))
	}
	f.Close()
	assert.Check(t, serial() > newest)
	assert.Check(t, !strings.Contains(tm.onMachines()["cp-1/state/copy.json"], "supersedes"), "a recovered state must not overrule others")
	tm.expectOutOfDate(tm.open(a).check())
}

func TestEarlierClusterFilesAreRecognised(t *testing.T) {
	var files fileHistory
	for _, text := range []string{"first\n", "second\n", "third\n", "second\n"} {
		files = files.with([]byte(text))
	}
	for text, superseded := range map[string]bool{"first\n": true, "first\r\n": true, "third\n": true, "second\n": false, "new\n": false} {
		assert.Check(t, cmp.Equal(files.isOlder([]byte(text)), superseded), text)
	}
	for i := range 2 * rememberedFiles {
		files = files.with(fmt.Append(nil, i))
	}
	assert.Check(t, cmp.Len(files.Digests, rememberedFiles))
}

func TestAStateWhoseControlPlanesAreGoneIsComparedWithTheOtherNodes(t *testing.T) {
	tm, a := newTeam(t)
	b := tm.clone(a)
	overtaken := tm.openToRead(a)
	f := tm.open(a)
	assert.NilError(t, f.run(func(ctx context.Context) error {
		assert.NilError(t, os.Mkdir(filepath.Join(tm.machines, "cp-2/services"), 0o700))
		installer := f.installer("cp-2")
		installer.Conn = f.copies.connect("cp-2")
		return installer.Install(ctx, node.Delta{Service: &node.Service{Name: "changed"}}, func() error { return nil })
	}))
	// Each host has been cleaned, or is now a worker.
	for _, name := range controlPlaneNames {
		assert.NilError(t, os.RemoveAll(filepath.Join(tm.machines, name, "state")))
	}
	tm.expectOutOfDate(tm.open(b).check())
	assert.NilError(t, overtaken.check(), "the run was in the reader's own folder")

	f = tm.open(a)
	assert.NilError(t, f.check())
	assert.Check(t, cmp.Contains(f.log.String(), "no control plane holds a copy"))
}

func TestAStateWhoseLoginKeyIsRejectedIsOutOfDate(t *testing.T) {
	tm, a := newTeam(t)
	rejectedBy := func(names ...string) *folder {
		f := tm.open(a)
		f.before = func(name string, _ host.Cmd) error {
			if slices.Contains(names, name) {
				return host.ErrRejected
			}
			return nil
		}
		return f
	}
	tm.expectOutOfDate(rejectedBy(controlPlaneNames...).check())
	assert.NilError(t, rejectedBy("cp-1", "cp-2").check(), "the third has been compared")
}

func TestAnOldFileIsRefusedBesideAFetchedState(t *testing.T) {
	tm, a := newTeam(t)
	b := tm.clone(a)
	followsTheFile := &plan.Plan{Basis: "file", Steps: []plan.Step{{ID: "work"}}}
	for _, text := range []string{"first", "second"} {
		f := tm.open(a)
		f.config.Text = []byte(text)
		assert.NilError(t, f.Exclusively(t.Context(), followsTheFile, succeed))
		f.Close()
	}
	const state = ".slipway/demo/state.age"
	newest, err := os.ReadFile(filepath.Join(a, state))
	assert.NilError(t, err)
	assert.NilError(t, os.WriteFile(filepath.Join(b, state), newest, 0o600))

	planIn := func(dir string) error {
		f := tm.open(dir)
		defer f.Close()
		f.config.Text = []byte("first")
		return f.refuseOldFile(followsTheFile, false)
	}
	assert.ErrorContains(t, planIn(b), "it was applied before")
	assert.NilError(t, planIn(a), "the folder that made the edit may take it back")
}
