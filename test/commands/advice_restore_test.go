package commands

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/backupstore"
	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/test/sim"
)

// Each of these tests provokes an error of backup, restore or recover, does what it says, and ends with a settled cluster.

// expectNext runs a command that must fail, with that text in its next action.
func expectNext(t *testing.T, w *sim.World, command sim.Command, want string) {
	t.Helper()
	err := w.Try(command).Err
	assert.Assert(t, err != nil, "%s has not failed", command)
	_, next, _ := strings.Cut(err.Error(), fail.NextPrefix)
	assert.Assert(t, strings.Contains(next, want), "no advice %q in: %v", want, err)
}

func rehearseBackup(path string) sim.Command {
	return sim.Reading("rehearse", func(ctx context.Context, c *cluster.Cluster) error {
		return errorOf(c.OpenBackup(ctx, backupstore.Source{Location: path}))
	})
}

func TestTheWayToABackupOfAnEarlierCluster(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.Plain))
	path := w.Backup()
	w.Do(sim.Destroy())
	w.Apply()

	expectNext(t, w, rehearseBackup(path), "pass --fresh")
	w.Do(rehearseBackup(path).WithOptions(func(o *cluster.Options) { o.WithoutState = true }))
	expectNext(t, w, sim.Restore(path), "run slipway destroy first")
	w.Do(sim.Destroy())
	w.Do(sim.Restore(path))
	w.AssertSettled()
}

func TestNoClusterIsToBeDestroyedForABackupOfAnotherName(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	w := created(t, f)
	path := w.Backup()
	w.Do(sim.Destroy())
	w.Edit("\nname: ", "\nname: other-")
	w.Apply()
	expectNext(t, w, sim.Restore(path), "--cluster-file >")
	assert.Check(t, !strings.Contains(w.Try(sim.Restore(path)).Err.Error(), "destroy"))
}

func TestTheWayPastAFileThatDoesNotFitTheData(t *testing.T) {
	f := sim.Small(sim.Cloud, sim.Plain)
	f.Version = "1.34.3"
	w := created(t, f)
	path := w.Backup()
	w.Edit("1.34.3", "1.35.7")
	w.Apply()
	expectNext(t, w, sim.Restore(path), "put the data's version in the file, restore, and upgrade afterwards")
	w.SetFile(f.String() + "network: {services: 10.97.0.0/16}\n")
	expectNext(t, w, sim.Restore(path), "put the file back as it was for the data")
	w.SetFile(f.String())
	w.Do(sim.Restore(path))
	w.Edit("1.34.3", "1.35.7")
	w.Apply()
	w.AssertSettled()
}

func TestTheWaysThatLeadThroughRecover(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.Plain))
	snapshot := filepath.Join(t.TempDir(), "db")
	assert.NilError(t, os.WriteFile(snapshot, w.Machine("cp-1").DataFile(), 0o600))
	keyless := editedBackup(t, w.Backup(), func(st *record.State) { st.Secrets.EncryptionKey = "older" })
	for path, advice := range map[string]string{snapshot: "run slipway recover first", keyless: "slipway recover reads from a control plane"} {
		w.LoseState()
		expectNext(t, w, sim.Restore(path), advice)
		w.Do(sim.Recover())
		w.Do(sim.Restore(path))
	}

	expectNext(t, w, sim.Recover(), "move it away and run slipway recover again")
	old := w.SavedState()
	w.Do(sim.Rotate(pki.Encryption))
	w.ReplaceState(old)
	expectNext(t, w, sim.Apply(), "move this state away and run slipway recover")
	w.LoseState()
	w.Do(sim.Recover())
	w.AssertSettled()
}

func TestTheWaysPastARecoveryThatFindsNoCopy(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	path := w.Backup()
	w.LoseState()
	w.Machine("cp-1").Stop()
	expectNext(t, w, sim.Recover(), "bring a control plane back")
	w.Machine("cp-1").Start()
	w.Do(sim.Recover())

	w.LoseState()
	w.Machine("cp-1").Delete()
	expectNext(t, w, sim.Recover(), "use slipway restore with a backup")
	w.Do(sim.Restore(path))
	w.AssertSettled()
}

func TestTheWaysPastALostMachineInARestore(t *testing.T) {
	f := sim.Small(sim.Hosts, sim.Plain)
	f.Pool("work").Count = 2
	w := created(t, f)
	path := w.Backup()
	w.Machine("work-1").Reinstall()
	w.Machine("work-2").Delete()
	expectNext(t, w, sim.Restore(path), "give the node a new one or take it out of the file, and pass --allow-remove work-1,work-2")
	f.Pool("work").Count = 1
	w.SetFile(f.String())
	w.Do(sim.Restore(path, "work-1", "work-2"))
	w.AssertSettled()
}

func TestTheWayPastALoginKeyThatIsRejected(t *testing.T) {
	w := created(t, sim.Small(sim.Cloud, sim.Plain))
	old := w.SavedState()
	w.Do(sim.RotateLoginKey())
	newest := w.SavedState()
	w.ReplaceState(old)
	expectNext(t, w, sim.Apply(), "fetch the state and the cluster file of the last run")
	w.ReplaceState(newest)
	w.AssertSettled()

	w.Machine("cp-1").SetLoginKeys()
	_, err := w.TryPlan()
	assert.ErrorContains(t, err, "add this line to the authorized_keys")
	_, line, _ := strings.Cut(err.Error(), "that has lost it: ")
	w.Machine("cp-1").SetLoginKeys(line)
	w.AssertSettled()
}
