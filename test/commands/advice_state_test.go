package commands

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"gotest.tools/v3/assert"

	"slipway/internal/cluster"
	"slipway/test/s3store"
	"slipway/test/sim"
)

// These tests follow the advice about the state's file, its identity and its bucket. Their state is a real, encrypted one.

func withRealState(command sim.Command) sim.Command {
	return command.WithOptions(func(o *cluster.Options) { o.World.State = nil })
}

func useNewIdentity(t *testing.T) *age.X25519Identity {
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	t.Setenv("SLIPWAY_IDENTITY", identity.String())
	return identity
}

// expectNoChanges fails the test unless an apply succeeds and has nothing to do.
func expectNoChanges(t *testing.T, w *sim.World) {
	t.Helper()
	assert.Assert(t, w.Do(withRealState(sim.Apply()))[0].Empty())
}

func onlyStateIn(t *testing.T, dir string) string {
	paths, err := filepath.Glob(filepath.Join(dir, "*", "state.age"))
	assert.Assert(t, err == nil && len(paths) == 1, "%v %v", paths, err)
	return paths[0]
}

func TestTheWaysPastAStateThatCannotBeRead(t *testing.T) {
	creator, dir, apply := useNewIdentity(t), t.TempDir(), withRealState(sim.Apply())
	file := sim.Small(sim.Local, sim.Plain).String()
	w := sim.New(t, file+"state: {path: "+dir+"}\n")
	w.Do(apply)
	path, backup := onlyStateIn(t, dir), filepath.Join(dir, "monday.backup")
	w.Do(withRealState(sim.Backup(backup)))

	newcomer := useNewIdentity(t)
	expectNext(t, w, apply, "state.recipients")
	t.Setenv("SLIPWAY_IDENTITY", creator.String())
	w.SetFile(file + "state: {path: " + dir + ", recipients: [age1mistyped]}\n")
	expectNext(t, w, apply, "give one public key")
	w.Edit("age1mistyped", newcomer.Recipient().String())
	w.Do(apply)
	t.Setenv("SLIPWAY_IDENTITY", newcomer.String())
	expectNoChanges(t, w)
	expectNext(t, w, withRealState(sim.Restore(backup)), "an identity that could read the cluster's state when the file was written")
	t.Setenv("SLIPWAY_IDENTITY", filepath.Join(dir, "absent"))
	expectNext(t, w, apply, "set SLIPWAY_IDENTITY to an age secret key")
	t.Setenv("SLIPWAY_IDENTITY", creator.String())

	assert.NilError(t, os.Truncate(path, 500))
	expectNext(t, w, withRealState(sim.Restore(backup)), "move it away and run slipway recover")
	assert.NilError(t, os.Rename(path, path+".damaged"))
	w.Do(withRealState(sim.Recover()))
	expectNoChanges(t, w)
	w.Do(withRealState(sim.Restore(backup)))
	expectNoChanges(t, w)
}

func TestTheWaysIntoABucket(t *testing.T) {
	useNewIdentity(t)
	ignoresConditions := false
	bucket := startBucket(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if ignoresConditions {
			r.Header.Del("If-None-Match")
		}
		return false
	})
	dir, apply := t.TempDir(), withRealState(sim.Apply())
	file := sim.Small(sim.Local, sim.Plain).String()
	inFile := file + "state: {path: " + dir + "}\n"
	inBucket := file + "state: {path: " + dir + ", s3: {bucket: clusters, endpoint: '" + bucket.URL + "'}}\n"
	w := sim.New(t, inFile)
	w.Do(apply)
	path := onlyStateIn(t, dir)
	old, err := os.ReadFile(path)
	assert.NilError(t, err)

	w.SetFile(inBucket)
	ignoresConditions = true
	expectNext(t, w, apply, "or keep the state in a file")
	w.SetFile(inFile)
	expectNoChanges(t, w)
	ignoresConditions = false

	w.SetFile(inBucket)
	w.Edit("bucket: clusters", "bucket: mistyped")
	expectNext(t, w, apply, "correct state.s3.bucket")
	w.SetFile(inBucket)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_PROFILE", "absent")
	expectNext(t, w, apply, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and unset AWS_PROFILE")
	t.Setenv("AWS_ACCESS_KEY_ID", s3store.KeyID)
	t.Setenv("AWS_PROFILE", "")
	w.Edit("bucket: clusters", "bucket: clusters, profile: absent")
	expectNext(t, w, apply, "take state.s3.profile out")
	w.SetFile(inBucket)
	w.Do(apply)

	w.SetFile(inFile)
	expectNext(t, w, apply, "put state.s3 back")
	w.SetFile(inBucket)
	assert.NilError(t, os.WriteFile(path, old, 0o600))
	expectNext(t, w, apply, "move the wrong one away")
	assert.NilError(t, os.Rename(path, path+".old"))
	expectNoChanges(t, w)
}
