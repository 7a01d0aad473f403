//go:build linux

package replica

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

func TestAFolderThatIsOneRunBehindChangesNothing(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		b := tm.clone(a)
		waiting := tm.open(b)
		assert.NilError(tm, waiting.CheckCurrent(tm.Context()))
		assert.NilError(tm, tm.open(a).run(succeed))
		tm.expectOnMachines(a)

		before, serial := tm.onMachines(), waiting.Store.Read().Serial
		tm.expectOutOfDate(waiting.run(tm.mustNotRun))
		assert.Equal(tm, waiting.Store.Read().Serial, serial)
		tm.expectOutOfDate(tm.open(b).check())
		assert.DeepEqual(tm, tm.onMachines(), before)
		assert.NilError(tm, tm.open(a).check())
	})
}

func TestOfRacingFoldersExactlyOneWins(t *testing.T) {
	for name, cutOff := range map[string][3][]string{
		"all answer":              {},
		"one is down":             {{"cp-1"}, {"cp-1"}, {"cp-1"}},
		"each misses another one": {{"cp-1"}, {"cp-2"}, {"cp-3"}},
	} {
		t.Run(name, func(t *testing.T) {
			withTeam(t, func(tm team, newest string) {
				for range 2 {
					newest = tm.race(newest, cutOff)
					assert.NilError(tm, tm.open(newest).run(succeed))
					tm.expectOnMachines(newest)
				}
			})
		})
	}
}

// race starts a run in the folder and in two copies of it at once, and returns the folder of the one that wins.
func (tm team) race(dir string, cutOff [3][]string) string {
	dirs := []string{dir, tm.clone(dir), tm.clone(dir)}
	failures := make([]error, len(dirs))
	var racers sync.WaitGroup
	start := make(chan struct{})
	for i, dir := range dirs {
		c := tm.open(dir).cutOff(cutOff[i]...)
		racers.Go(func() {
			<-start
			failures[i] = c.run(succeed)
		})
	}
	close(start)
	racers.Wait()
	winner := slices.Index(failures, nil)
	assert.Assert(tm, winner >= 0, "%v", failures)
	for i, err := range failures {
		assert.Assert(tm, i == winner || lostRace(err), "%v", failures)
	}
	return dirs[winner]
}

func TestARunThatIsCutShortAtAnyCommandCarriesOn(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		for allowed := 0; ; allowed++ {
			killed := tm.runAndKill(a, allowed)
			assert.NilError(tm, tm.open(a).run(succeed), "after %d commands", allowed)
			tm.expectOnMachines(a)
			if !killed {
				assert.Assert(tm, allowed > 3*len(controlPlanes))
				return
			}
		}
	})
}

// runAndKill lets a run send only so many commands. It reports whether the run wanted more.
func (tm team) runAndKill(dir string, allowed int) (killed bool) {
	ctx, kill := context.WithCancel(tm.Context())
	defer kill()
	c := tm.open(dir)
	defer c.close()
	var sent atomic.Int64
	c.before = func(string, host.Cmd) error {
		if int(sent.Add(1)) > allowed {
			kill()
			return errNoAnswer
		}
		return nil
	}
	_ = c.Exclusively(ctx, somePlan(), c.save)
	return ctx.Err() != nil
}

func TestAFolderCopiedDuringARunIsLockedOutAndThenOutOfDate(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		var b string
		c := tm.open(a)
		assert.NilError(tm, c.run(func(ctx context.Context) error {
			b = tm.clone(a)
			err := tm.open(b).run(tm.mustNotRun)
			assert.Check(tm, fail.KindOf(err) == fail.Locked, "%v", err)
			return c.save(ctx)
		}))
		tm.expectOnMachines(a)
		tm.expectOutOfDate(tm.open(b).run(tm.mustNotRun))
	})
}

func TestASilentRunLosesItsLockAndIsStopped(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		var silent atomic.Bool
		wake := make(chan struct{})
		c := tm.open(a)
		c.before = func(string, host.Cmd) error {
			if silent.Load() {
				<-wake
			}
			return nil
		}
		var b string
		err := c.run(func(ctx context.Context) error {
			silent.Store(true)
			b = tm.clone(a)
			began := time.Now()
			assert.Check(tm, tm.open(b).run(succeed))
			assert.Check(tm, time.Since(began) >= lockExpiry, "the lock was taken before it had expired")
			close(wake)
			return wait.Sleep(ctx, time.Minute)
		})
		assert.ErrorContains(tm, err, "another run has taken the cluster over")
		assert.Equal(tm, fail.KindOf(err), fail.Failed)
		tm.expectOnMachines(b)
	})
}

// plannedIn starts a command that has compared its state with every control plane's copy.
func (tm team) plannedIn(dir string) *command {
	c := tm.open(dir)
	assert.NilError(tm, c.CheckCurrent(tm.Context()))
	return c
}

func TestARunNeedsAMajorityOfTheControlPlanesThatItsPlanSaw(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		assert.NilError(tm, tm.plannedIn(a).cutOff("cp-2").run(succeed))
		assert.ErrorContains(tm, tm.plannedIn(a).cutOff("cp-1", "cp-2").run(tm.mustNotRun), "could not be locked")
	})
}

// With a lost quorum or no machine left, a restore or a destroy must stay possible.
func TestARunDoesWithoutTheControlPlanesThatItsPlanDidNotSee(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		c := tm.open(a).cutOff("cp-1", "cp-2")
		assert.NilError(tm, c.CheckCurrent(tm.Context()))
		assert.NilError(tm, c.run(succeed))

		c = tm.open(a).cutOff(controlPlanes...)
		assert.ErrorContains(tm, c.CheckCurrent(tm.Context()), errNoAnswer.Error())
		assert.Check(tm, c.Unchecked())
		assert.NilError(tm, c.run(succeed))
	})
}

func TestFullDisksStopEveryRunButADestroy(t *testing.T) {
	fullDisk := func(_ string, cmd host.Cmd) error {
		if cmd.Name == "swap-copy" {
			return errors.New("no space left on device")
		}
		return nil
	}
	withTeam(t, func(tm team, a string) {
		c := tm.plannedIn(a)
		c.before = fullDisk
		assert.ErrorContains(tm, c.run(tm.mustNotRun), "no space left")

		destroy := somePlan()
		destroy.Purpose = plan.Destroy
		c = tm.plannedIn(a)
		c.before = fullDisk
		assert.NilError(tm, c.runPlan(destroy, succeed))
	})
}

func TestBlankAndForeignControlPlanesAreLeftAlone(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		assert.NilError(tm, os.RemoveAll(filepath.Join(tm.machines, "cp-1")))
		tm.writeOnMachine("cp-2/cluster", "another\n")
		tm.writeOnMachine("cp-2/state/revision", "99 theirs\n")
		before := tm.onMachines()
		assert.NilError(tm, tm.open(a).run(succeed))
		after := tm.onMachines()
		assert.Equal(tm, len(after), len(before))
		for path := range before {
			assert.Equal(tm, after[path] != before[path], strings.HasPrefix(path, "cp-3"), path)
		}
	})
}
