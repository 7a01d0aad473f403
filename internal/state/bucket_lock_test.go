package state

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// breakLock does what slipway unlock does, if there is a lock.
func breakLock(t *testing.T, cfg config.State) {
	t.Helper()
	s := Open(cfg, "demo")
	holder, err := s.Holder(t.Context())
	assert.NilError(t, err)
	if holder != nil {
		assert.NilError(t, s.BreakLock(t.Context(), holder))
	}
}

func TestARunWhoseLockWasBrokenChangesNothing(t *testing.T) {
	store, cfg := bucketSandbox(t)
	for _, name := range []string{"before the first save", "after a read"} {
		old := Open(cfg, "demo")
		unlockOld := lock(t, old)
		assert.NilError(t, loadError(t, old))
		breakLock(t, cfg)
		assertFails(t, old.Save(t.Context(), record{"old"}), fail.Failed, "lock was broken")

		next := Open(cfg, "demo")
		unlockNext := lock(t, next)
		assert.NilError(t, next.Save(t.Context(), record{name}))
		assertFails(t, old.Save(t.Context(), record{"old"}), fail.Failed, "lock was broken")
		_ = old.Delete(t.Context())
		unlockOld()
		assert.Equal(t, store.Keys(t), lockKey+" "+stateKey)
		assert.Equal(t, load(t, Open(cfg, "demo")), name)
		unlockNext()
	}
}

func TestBreakLockTakesOnlyTheLockThatWasShown(t *testing.T) {
	_, cfg := bucketSandbox(t)
	run, breaker := Open(cfg, "demo"), Open(cfg, "demo")
	unlock := lock(t, run)
	shown, err := breaker.Holder(t.Context())
	assert.NilError(t, err)
	unlock()
	assertFails(t, breaker.BreakLock(t.Context(), shown), fail.Refused, "ended or changed hands")
	lock(t, run)
	assertFails(t, breaker.BreakLock(t.Context(), shown), fail.Refused, "ended or changed hands")
	assert.NilError(t, run.Save(t.Context(), record{}))
}

func TestBreakLockNeedsAnIdentityUnlessTheStateIsDamaged(t *testing.T) {
	store, cfg := bucketSandbox(t)
	run := agePerson(t).open(t, cfg)
	lock(t, run)
	assert.NilError(t, run.Save(t.Context(), record{}))
	stranger := agePerson(t).open(t, cfg)
	holder, err := stranger.Holder(t.Context())
	assert.NilError(t, err)
	assertFails(t, stranger.BreakLock(t.Context(), holder), fail.Failed, "cannot decrypt")
	assert.NilError(t, run.Save(t.Context(), record{}))

	store.Do(t, http.MethodPut, stateKey, "damaged")
	assert.NilError(t, stranger.BreakLock(t.Context(), holder))
	assert.Equal(t, store.Keys(t), stateKey)
}

func TestTheErrorNamesHolderAndAge(t *testing.T) {
	store, cfg := bucketSandbox(t)
	since := time.Now().Add(-3 * time.Hour).UTC().Format(time.RFC3339)
	for content, want := range map[string]string{
		fmt.Sprintf(`{"id":"x","user":"ann","host":"lap\u001btop","pid":7,"since":%q}`, since): `ann on lap top \(pid 7\) since ` + since + `, 3h\w+ ago`,
		"not a holder": `an unknown run since 2\S+, \w+ ago`,
	} {
		store.Do(t, http.MethodPut, lockKey, content)
		err := lockError(t, Open(cfg, "demo"))
		assertFails(t, err, fail.Locked, "slipway unlock")
		assert.Assert(t, cmp.Regexp(want, err.Error()))
		breakLock(t, cfg)
		assert.Equal(t, store.Keys(t), "")
	}
}

func TestALockLeftBehindIsReported(t *testing.T) {
	store, cfg := bucketSandbox(t)
	store.Behave(refusing(403, "AccessDenied", func(r *http.Request) bool { return r.Method == http.MethodDelete }))
	s := Open(cfg, "demo")
	lock(t, s)()
	assertFails(t, s.UnlockError(), fail.Failed, "left behind")
	assert.Assert(t, strings.HasSuffix(s.UnlockError().Error(), "next: run slipway unlock"))
}
