package state

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
)

func inFile(cfg config.State) config.State {
	cfg.S3 = nil
	return cfg
}

// move is what apply does to the store.
func move(t *testing.T, s *Store) error {
	t.Helper()
	unlock, err := s.Lock(t.Context())
	if err != nil {
		return err
	}
	defer unlock()
	if err := loadError(t, s); err != nil {
		return err
	}
	return s.Move(t.Context())
}

func TestTheFileServesUntilItIsMoved(t *testing.T) {
	store, cfg := bucketSandbox(t)
	file := Open(inFile(cfg), "demo")
	save(t, file, "first")
	s := Open(cfg, "demo")
	assert.Equal(t, load(t, s), "first")
	assert.Equal(t, s.Location(), file.Location())
	to, pending := s.PendingMove()
	assert.Assert(t, pending && to == "s3://clusters/"+stateKey, to)
	save(t, s, "second")
	assert.Equal(t, load(t, file), "second")
	assert.Equal(t, store.Keys(t), "")

	unlock := lock(t, file)
	assertFails(t, move(t, s), fail.Locked, file.Location())
	unlock()

	assert.NilError(t, move(t, s))
	_, pending = s.PendingMove()
	assert.Assert(t, !pending && s.Location() == to)
	assert.DeepEqual(t, list(t, s.dir), []string{"state.location"})
	assert.Equal(t, load(t, Open(cfg, "demo")), "second")
}

// The store goes away at each request in turn, before or after it has acted, which leaves what a kill there would.
func TestAMoveCutShortAnywhereIsFinishedByTheNext(t *testing.T) {
	store, cfg := bucketSandbox(t)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	var halfMoved int
	for cut, reached := 0, true; reached; cut++ {
		cfg.Path = t.TempDir()
		secret := strconv.Itoa(cut)
		save(t, Open(inFile(cfg), "demo"), secret)
		var requests atomic.Int32
		store.Behave(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch n := int(requests.Add(1)) - 1; {
			case n < cut/2:
				next.ServeHTTP(w, r)
			case n == cut/2 && cut%2 == 1:
				loseReply(r, next)
			default:
				panic(http.ErrAbortHandler)
			}
		})
		s := Open(cfg, "demo")
		_ = move(t, s)
		store.Behave(nil)
		reached = int(requests.Load()) > cut/2

		breakLock(t, cfg)
		if store.Keys(t) == stateKey {
			assertFails(t, loadError(t, Open(inFile(cfg), "demo")), fail.Refused, "put state.s3 back")
			if s.file.exists() {
				halfMoved++
			}
		}
		assert.Equal(t, load(t, Open(cfg, "demo")), secret)
		assert.NilError(t, move(t, Open(cfg, "demo")))
		assert.DeepEqual(t, list(t, s.dir), []string{"state.location"})
		assert.Equal(t, load(t, Open(cfg, "demo")), secret)
		store.Do(t, http.MethodDelete, stateKey, "")
	}
	assert.Assert(t, halfMoved > 0)
}

func TestTwoStates(t *testing.T) {
	store, cfg := bucketSandbox(t)
	file := Open(inFile(cfg), "demo")
	save(t, file, "same")
	old := read(t, file.Location())
	store.Do(t, http.MethodPut, stateKey, old)
	// Any save first drops a file that says the same, or the two would differ afterwards.
	save(t, Open(cfg, "demo"), "newer")
	assert.Equal(t, load(t, Open(cfg, "demo")), "newer")

	assert.NilError(t, os.WriteFile(file.Location(), []byte(old), 0o600))
	s := Open(cfg, "demo")
	lock(t, s)
	for _, err := range []error{loadError(t, s), s.Save(t.Context(), record{})} {
		assertFails(t, err, fail.Refused, file.Location()+" and s3://clusters/"+stateKey)
	}
	assert.Equal(t, read(t, file.Location()), old)
}

func TestAMoveTakesWhatALinkLeadsTo(t *testing.T) {
	_, cfg := bucketSandbox(t)
	file, shared := Open(inFile(cfg), "demo"), t.TempDir()
	save(t, file, "x")
	assert.NilError(t, os.Rename(file.Location(), filepath.Join(shared, "state")))
	assert.NilError(t, os.Symlink(filepath.Join(shared, "state"), file.Location()))
	assert.NilError(t, move(t, Open(cfg, "demo")))
	assert.DeepEqual(t, list(t, shared), []string{})
	assert.Equal(t, load(t, Open(cfg, "demo")), "x")
}

func TestAnEditOfTheBucketIsNotANewCluster(t *testing.T) {
	store, cfg := bucketSandbox(t)
	save(t, Open(cfg, "demo"), "x")
	elsewhere := cfg
	elsewhere.S3 = &config.S3{Bucket: cfg.S3.Bucket, Prefix: "other", Endpoint: store.URL}
	for _, edited := range []config.State{inFile(cfg), elsewhere} {
		assertFails(t, loadError(t, Open(edited, "demo")), fail.Refused, "last kept in s3://clusters/"+stateKey)
	}
	store.Do(t, http.MethodPut, "other/demo/state.age", store.Do(t, http.MethodGet, stateKey, ""))
	assert.Equal(t, load(t, Open(elsewhere, "demo")), "x")
}
