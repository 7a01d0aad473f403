//go:build linux

package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/record"
)

func TestAStaleFoldersOwnSavesNeverMakeItTheNewest(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		b := tm.clone(a)
		assert.NilError(tm, tm.open(a).run(succeed))
		before := tm.onMachines()
		// Its serial number draws level with the copies', and then passes it.
		for range 3 {
			assert.NilError(tm, tm.open(b).cutOff(controlPlanes...).run(succeed))
			tm.expectOutOfDate(tm.open(b).check())
			tm.expectOutOfDate(tm.open(b).swapOn("cp-2"))
		}
		assert.DeepEqual(tm, tm.onMachines(), before)
	})
}

// saveWithoutRevisions saves as a release that knows none does: it drops them, and leaves their file on the machines alone.
func (tm team) saveWithoutRevisions(dir string, serial uint64) {
	c := tm.open(dir)
	defer c.close()
	assert.NilError(tm, c.Store.Annotate(tm.Context(), func(st *record.State) {
		st.Revisions = nil
		st.Serial = serial
	}))
	for _, name := range controlPlanes {
		tm.writeOnMachine(name+"/state/serial", fmt.Sprintln(serial))
	}
}

func TestCopiesOfAReleaseWithoutRevisions(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		tm.saveWithoutRevisions(a, 50)
		b := tm.clone(a)
		assert.NilError(tm, tm.open(a).cutOff("cp-3").run(succeed))
		assert.Equal(tm, tm.onMachines()["cp-1/state/serial"], "51\n", "the release compares this with its own")
		tm.expectOutOfDate(tm.open(b).check())
		assert.NilError(tm, tm.open(a).run(succeed))
		tm.expectOnMachines(a)

		b = tm.clone(a)
		tm.saveWithoutRevisions(b, 60)
		tm.expectOutOfDate(tm.open(a).check())
		assert.NilError(tm, tm.open(b).run(succeed))
	})
}

func TestAReaderIsNotRefusedForARunInItsOwnFolder(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		reader := tm.openToRead(a)
		assert.NilError(tm, tm.open(a).run(succeed))
		assert.NilError(tm, reader.check())
	})
}

func TestHistoriesThatHaveDivergedAreRefusedUntilOneOverrulesTheOther(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		b := tm.clone(a)
		assert.NilError(tm, tm.open(a).cutOff("cp-1").run(succeed))
		for range 3 {
			assert.NilError(tm, tm.open(b).cutOff("cp-2", "cp-3").run(succeed))
		}
		tm.expectOutOfDate(tm.open(a).check())
		tm.expectOutOfDate(tm.open(b).check())

		// slipway recover does this.
		other := tm.openToRead(b).Store.Read().Revision()
		c := tm.open(a)
		assert.NilError(tm, c.Store.Annotate(tm.Context(), func(st *record.State) { st.Overrule(other) }))
		assert.NilError(tm, c.run(succeed))
		tm.expectOnMachines(a)
		tm.expectOutOfDate(tm.open(b).check())
	})
}

func TestARestoreWithoutAStateSupersedesTheCopies(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		b := tm.clone(a)
		for range 3 {
			assert.NilError(tm, tm.open(a).run(succeed))
		}
		serial := func() int {
			serial, err := strconv.Atoi(strings.TrimSpace(tm.onMachines()["cp-1/state/serial"]))
			assert.NilError(tm, err)
			return serial
		}
		newest := serial()
		c := tm.open(b)
		c.Store.Seed(func(st *record.State) { st.Supersedes = true })
		assert.NilError(tm, c.swapOn(controlPlanes...))

		assert.Check(tm, serial() > newest)
		assert.Check(tm, !strings.Contains(tm.onMachines()["cp-1/state/copy.json"], "supersedes"),
			"a recovered state must not overrule others")
		assert.Check(tm, !tm.openToRead(b).Store.Read().Supersedes, "it overrules the copies only once")
		tm.expectOutOfDate(tm.open(a).check())
	})
}

func TestAStateWhoseControlPlanesAreGoneIsComparedWithTheOtherNodes(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		b := tm.clone(a)
		overtaken := tm.openToRead(a)
		c := tm.open(a)
		assert.NilError(tm, os.Mkdir(filepath.Join(tm.machines, "cp-2/services"), 0o700))
		assert.NilError(tm, c.run(func(ctx context.Context) error {
			installer := node.Installer{Conn: c.Host("cp-2"), RunID: c.Store.Run}
			return installer.Install(ctx, node.Delta{Service: &node.Service{Name: "changed"}}, func() error { return nil })
		}))
		// Each host has been cleaned, or is now a worker.
		for _, name := range controlPlanes {
			assert.NilError(tm, os.RemoveAll(filepath.Join(tm.machines, name, "state")))
		}
		tm.expectOutOfDate(tm.open(b).check())
		const unchecked = "no control plane holds a copy"
		assert.ErrorContains(tm, overtaken.check(), unchecked, "the run was in the reader's own folder")
		assert.ErrorContains(tm, tm.open(a).check(), unchecked)
	})
}

func TestAStateWhoseLoginKeyIsRejectedIsOutOfDate(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		tm.expectOutOfDate(tm.open(a).failWith(host.ErrRejected, controlPlanes...).check())
		assert.NilError(tm, tm.open(a).failWith(host.ErrRejected, "cp-1", "cp-2").check(), "the third has been compared")

		c := tm.open(a).failWith(host.ErrRejected, controlPlanes...)
		c.UserOwned = func() bool { return true }
		assert.Check(tm, !errors.Is(c.check(), ErrOutOfDate), "the user's own key says nothing about the state")
	})
}

func TestAnOldFileIsRefusedBesideAFetchedState(t *testing.T) {
	withTeam(t, func(tm team, a string) {
		b := tm.clone(a)
		followsTheFile := somePlan()
		followsTheFile.Basis = "file"
		for _, text := range []string{"first", "second"} {
			c := tm.open(a)
			c.Config.Text = []byte(text)
			assert.NilError(tm, c.runPlan(followsTheFile, succeed))
		}
		newest, err := os.ReadFile(stateIn(a).Location())
		assert.NilError(tm, err)
		assert.NilError(tm, os.WriteFile(stateIn(b).Location(), newest, 0o600))

		planFirstFile := func(dir string, revert bool) error {
			c := tm.openToRead(dir)
			c.Config.Text = []byte("first")
			_, err := c.CheckFile(followsTheFile, revert)
			return err
		}
		assert.ErrorContains(tm, planFirstFile(b, false), "it was applied before")
		assert.NilError(tm, planFirstFile(b, true))
		assert.NilError(tm, planFirstFile(a, false), "the folder that made the edit may take it back")
		followsTheFile.Purpose = plan.Restore
		assert.NilError(tm, planFirstFile(b, false), "a backup's own file is an old one")
	})
}
