package commands

import (
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
	"slipway/test/sim"
)

func TestRestoreMarksTheStateAndKeepsItsCAs(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	before := w.SavedState().Secrets
	path := editedBackup(t, w.Backup(), func(st *record.State) {
		st.Secrets.Cluster = pki.Pair{}
		st.Secrets.EncryptionKey = "older"
	})
	assert.Assert(t, w.Try(sim.Restore(path).KilledIn(reconcile.CopyStep, 0)).Killed)

	after := w.SavedState()
	assert.Equal(t, after.Secrets.Cluster, before.Cluster)
	assert.DeepEqual(t, after.Secrets.EncryptionKeys(), []string{before.EncryptionKey, "older"})
	assert.Check(t, after.RestoredRevision > 0)
	for _, command := range []sim.Command{sim.Apply(), sim.Replace("work-1"), sim.Backup(filepath.Join(t.TempDir(), "new"))} {
		expectRefusal(t, w, command, "run slipway restore again")
	}
	assert.Equal(t, preview(t, w, sim.Restore(path)).Purpose, plan.Restore)
}

func TestRestoreRefusesWhatDoesNotFit(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	f.Version = "1.35.7"
	w := created(t, f)
	path := w.Backup()
	for want, edit := range map[string]func(*record.State){
		"backup of another cluster": func(st *record.State) { st.UID = "other" },
		"is damaged":                func(st *record.State) { st.Secrets = nil },
		"kubernetes.version is 1.35.7, but the data is from 1.34.3": func(st *record.State) { st.Versions.Kubernetes = "1.34.3" },
	} {
		expectRefusal(t, w, sim.Restore(editedBackup(t, path, edit)), want)
	}

	w.SetFile(f.String() + "network: {services: 10.97.0.0/16}\n")
	expectRefusal(t, w, sim.Restore(path), "network.services is 10.97.0.0/16")
	f.Etcd = "3.5.21"
	w.SetFile(f.String())
	expectRefusal(t, w, sim.Restore(path), "etcd is 3.5.21, but the data is from 3.6.")
}

func TestRestoreOntoAnotherProviderLeavesAStateThatOpens(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	uid, path := w.SavedState().UID, w.Backup()
	w.Do(sim.Destroy())
	w.SetFile(sim.Small(sim.Hosts, sim.Plain).String())
	w.Do(sim.Restore(path))
	assert.Equal(t, w.SavedState().UID, uid)
	w.AssertSettled()
}

func TestRestoreNamesTheWayPastALostMachine(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.Plain))
	path := w.Backup()
	w.Machine("work-1").Reinstall()
	expectRefusal(t, w, sim.Restore(path), "--allow-remove work-1")
	assert.DeepEqual(t, preview(t, w, sim.Restore(path, "work-1")).Removes, []string{"work-1"})
}

func TestRestoreSparesNewerKeysOnTheControlPlanes(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.Plain))
	old, restore := w.SavedState(), sim.Restore(w.Backup())
	assert.Equal(t, strings.Join(preview(t, w, restore).Warnings, "\n"), "")
	w.Do(sim.Reboot("work-1"))

	w.ReplaceState(old)
	expectRefusal(t, w, restore, "is out of date")
	// The plan compares again, since a control plane may not have answered before it.
	expectRefusal(t, w, restore.WithOptions(evenIfOld), "is out of date")

	// Without a state the backup wins, but only once etcd has accepted it.
	w.LoseState()
	p := preview(t, w, restore)
	expectText(t, "run slipway recover first", p.Warnings...)
	p.AssertOrder("node/cp-1/restore/trial", reconcile.StateStep, reconcile.CopyStep)
}

func TestApplyFinishesTheCleanupOfARestore(t *testing.T) {
	for _, distribution := range distributions {
		t.Run(distribution, func(t *testing.T) {
			f := sim.Small(sim.Local, distribution)
			f.Pool("work").Count = 2
			w := created(t, f)
			path := w.Backup()
			f.Pool("work").Count = 1
			w.SetFile(f.String())
			w.Apply()

			assert.Assert(t, w.Try(sim.Restore(path).KilledIn(staleNodesStep, 0)).Killed)
			assert.Assert(t, w.Node("work-2") != nil, "the snapshot has brought the Node back")
			w.Edit("roles: [worker]", "roles: [worker], labels: {tier: web}")
			p := w.Apply()
			p.AssertOrder(staleNodesStep, "node/work-1/register")
			p.AssertOrder(ownPodsStep, reconcile.ReadyStep)
			assert.Check(t, w.Node("work-2") == nil)
			w.AssertSettled()
		})
	}
}

func TestRestoreBacksUpTheEtcdOfANodeThatTheFileDrops(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	w := created(t, f)
	restore := sim.Restore(w.Backup())
	f.Pool("cp").Name = "other"
	w.SetFile(f.String())
	preview(t, w, restore).AssertOrder(reconcile.BackupStep, "node/cp-1/forget")

	w.Machine("cp-1").Stop()
	assert.Check(t, !preview(t, w, restore).Has(reconcile.BackupStep), "no member is left to ask")
}
