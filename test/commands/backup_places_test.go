package commands

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/backup"
	"slipway/internal/backupstore"
	"slipway/test/s3store"
	"slipway/test/sim"
)

// backUpTo runs a backup that must succeed.
func backUpTo(w *sim.World, folder string, keep int) backup.Result {
	var result backup.Result
	w.Do(sim.BackupTo(backupstore.Destination{Location: folder, Keep: keep}, &result))
	return result
}

func TestAFolderIsRestoredFromTheClustersNewest(t *testing.T) {
	folder := t.TempDir()
	w := created(t, sim.Small(sim.Local, sim.Plain))
	stateBefore := string(w.State())
	older, newest := backUpTo(w, folder, 0), backUpTo(w, folder, 0)
	assert.Equal(t, string(w.State()), stateBefore)

	w.Do(sim.Destroy())
	w.Apply()
	expectRefusal(t, w, sim.Restore(folder), "holds no backup of this cluster")
	successor := backUpTo(w, folder, 1)
	assert.Check(t, cmp.Len(successor.Deleted, 0))
	expectText(t, successor.Location, preview(t, w, sim.Restore(folder)).Warnings...)

	w.Do(sim.Destroy())
	expectRefusal(t, w, sim.Restore(folder), "several clusters")
	assert.NilError(t, os.Remove(successor.Location))
	expectText(t, newest.Location, w.Do(sim.Restore(folder))[0].Warnings...)
	assert.DeepEqual(t, backUpTo(w, folder, 2).Deleted, []string{older.Location})
}

func TestAutomaticBackupsFollowTheStateToItsBucket(t *testing.T) {
	forbidden := false
	bucket := startBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
		refused := forbidden && r.Method == http.MethodPut
		if refused {
			s3store.Refuse(w, r, http.StatusForbidden, "AccessDenied")
		}
		return refused
	})
	inBucket := "state: {s3: {bucket: clusters, prefix: core, endpoint: '" + bucket.URL + "'}}\n"
	f := sim.Small(sim.Local, sim.Plain)
	f.Version = "1.34.3"
	w := sim.New(t, f.String()+inBucket)
	w.Apply()
	w.Wait(time.Minute)
	old := w.Backup()

	// What cannot be backed up is neither upgraded nor replaced.
	forbidden = true
	assert.ErrorContains(t, w.Try(sim.Restore(old)).Err, "s3:PutObject")
	assert.Check(t, !w.SavedState().Restoring)
	w.Edit("1.34.3", "1.35.7")
	assert.ErrorContains(t, w.Try(sim.Apply()).Err, "s3:PutObject")
	assert.Equal(t, w.SavedState().Versions.Kubernetes, "1.34.3")

	forbidden = false
	w.Apply()
	w.Edit("1.35.7", "1.34.3")
	folder := regexp.MustCompile(`core/[^/]+/backups/`).FindString(bucket.Keys(t))
	w.Do(sim.Restore("s3://clusters/" + folder))
	assert.Equal(t, w.SavedState().Versions.Kubernetes, "1.34.3")
	w.Do(sim.Destroy())
	assert.Check(t, cmp.Regexp(`^`+folder+`automatic-\w+-1.34.3-\w+\.backup `+folder+`before-restore-\w+\.backup$`, bucket.Keys(t)))
}

func TestABackupWithoutAQuorumTakesASurvivorsData(t *testing.T) {
	for _, distribution := range distributions {
		t.Run(distribution, func(t *testing.T) {
			folder := t.TempDir()
			w := created(t, sim.HighlyAvailable(sim.Hosts, distribution))
			backUpTo(w, folder, 1)
			w.Machine("cp-1").Stop()
			w.Machine("cp-3").Stop()
			answering := backUpTo(w, folder, 1)
			assert.Check(t, answering.Survivor == "cp-2" && answering.Deleted == nil, "%+v", answering)

			w.Machine("cp-2").Stop()
			assert.ErrorContains(t, w.Try(sim.Backup(folder)).Err, "bring back one etcd node")
			w.Machine("cp-2").Start()
			// Its static pods start a moment after the machine.
			w.Wait(time.Minute)
			w.Machine("cp-2").Crash("etcd")
			stopped := backUpTo(w, folder, 1)

			w.Machine("cp-1").Start()
			w.Machine("cp-3").Start()
			w.Wait(time.Minute)
			expectText(t, stopped.Location+" was taken from cp-2 while etcd had no quorum", w.Do(sim.Restore(folder))[0].Warnings...)
			w.AssertSettled()
		})
	}
}

func TestAMembersDataFileIsRestoredOnlyToItsCluster(t *testing.T) {
	for _, distribution := range distributions {
		t.Run(distribution, func(t *testing.T) {
			w := created(t, sim.Small(sim.Hosts, distribution))
			path := filepath.Join(t.TempDir(), "db")
			assert.NilError(t, os.WriteFile(path, w.Machine("cp-1").DataFile(), 0o600))
			expectText(t, "is a member's data file", w.Do(sim.Restore(path))[0].Warnings...)
			w.AssertSettled()

			w.Do(sim.Destroy())
			w.Apply()
			expectRefusal(t, w, sim.Restore(path), "another cluster")
		})
	}
}

// startBucket returns a store that the simulator can use. refuse may answer in its place, and reports whether it has.
func startBucket(t *testing.T, refuse func(http.ResponseWriter, *http.Request) bool) *s3store.Store {
	bucket := s3store.Start(t)
	for name, value := range s3store.Env() {
		t.Setenv(name, value)
	}
	bucket.Behave(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		// The simulator's clock stands still while a connection is open.
		w.Header().Set("Connection", "close")
		if !refuse(w, r) {
			next.ServeHTTP(w, r)
		}
	})
	return bucket
}

func TestStatusKnowsTheLastBackupWithoutTheStateOrEtcd(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	assert.Check(t, w.Status().NoBackup)
	w.Backup()
	// cp-1 misses the newer one.
	w.Machine("cp-1").BreakSSH()
	newest := w.Backup()
	w.Machine("cp-1").MendSSH()
	w.Machine("cp-2").Crash("etcd")
	w.Machine("cp-3").Crash("etcd")
	w.Wait(3 * time.Hour)

	status := w.Status()
	assert.Check(t, !status.NoBackup)
	assert.Equal(t, status.LastBackup.Location, newest)
	assert.Equal(t, status.LastBackup.AgeSeconds/3600, int64(3))
}
