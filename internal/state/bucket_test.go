package state

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/test/s3store"
)

const (
	stateKey = "core/demo/state.age"
	lockKey  = "core/demo/lock"
)

// bucketSandbox is sandbox with state.s3 set to an empty bucket.
func bucketSandbox(t *testing.T) (*s3store.Store, config.State) {
	t.Helper()
	store := s3store.Start(t) // First, because moto is found through the real home folder.
	_, cfg := sandbox(t)
	for name, value := range s3store.Env() {
		t.Setenv(name, value)
	}
	cfg.S3 = &config.S3{Bucket: s3store.Bucket, Prefix: "core", Endpoint: store.URL}
	return store, cfg
}

func assertFails(t *testing.T, err error, kind fail.Kind, text string) {
	t.Helper()
	assert.ErrorContains(t, err, text)
	assert.Equal(t, fail.KindOf(err), kind, err)
	assert.Assert(t, fail.HasNext(err), err)
	for _, secret := range []string{s3store.KeyID, s3store.Secret, s3store.Token} {
		assert.Assert(t, !strings.Contains(err.Error(), secret), err)
	}
}

func lockError(t *testing.T, s *Store) error {
	t.Helper()
	unlock, err := s.Lock(t.Context())
	if err == nil {
		unlock()
	}
	return err
}

func loseReply(r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// everyOtherWrite lets a retry through after each write that it has meddled with.
func everyOtherWrite(quirk s3store.Quirk) s3store.Quirk {
	var writes atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && writes.Add(1)%2 == 1 {
			quirk(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// refusing answers the requests that match with an error.
func refusing(status int, code string, match func(*http.Request) bool) s3store.Quirk {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if match(r) {
			s3store.Refuse(w, r, status, code)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

func always(*http.Request) bool { return true }

func TestALifeInEachKindOfStore(t *testing.T) {
	store, cfg := bucketSandbox(t)
	for name, quirk := range map[string]s3store.Quirk{
		"plain": nil,
		"demands unquoted ETags": refusing(412, "PreconditionFailed", func(r *http.Request) bool {
			return strings.Contains(r.Header.Get("If-Match"), `"`)
		}),
		"refuses CRC32": refusing(400, "InvalidArgument", func(r *http.Request) bool {
			return r.Header.Get("X-Amz-Checksum-Crc32")+r.Header.Get("X-Amz-Trailer")+r.Header.Get("X-Amz-Checksum-Mode") != ""
		}),
		"takes no condition on a delete": refusing(501, "NotImplemented", func(r *http.Request) bool {
			return r.Method == http.MethodDelete && r.Header.Get("If-Match") != ""
		}),
		"sends 409":     everyOtherWrite(refusing(409, "ConditionalRequestConflict", always)),
		"loses replies": everyOtherWrite(func(_ http.ResponseWriter, r *http.Request, next http.Handler) { loseReply(r, next) }),
		"is in another region": func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			refusing(301, "PermanentRedirect", func(r *http.Request) bool {
				return !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/")
			})(w, r, next)
		},
	} {
		t.Run(name, func(t *testing.T) {
			store.Behave(quirk)
			s := Open(cfg, "demo")
			unlock := lock(t, s)
			for _, secret := range []string{"first", "second", "CANARY"} {
				assert.NilError(t, s.Save(t.Context(), record{secret}))
				assert.Equal(t, load(t, Open(cfg, "demo")), secret)
			}
			assertFails(t, lockError(t, Open(cfg, "demo")), fail.Locked, "s3://clusters/"+stateKey+" is locked by ")
			unlock()
			assert.NilError(t, s.UnlockError())
			assert.Equal(t, store.Keys(t), stateKey)
			sealed := store.Do(t, http.MethodGet, stateKey, "")
			assert.Assert(t, strings.HasPrefix(sealed, "age-encryption.org/v1\n") && !strings.Contains(sealed, "CANARY"))

			lock(t, s)
			breakLock(t, cfg)
			assertFails(t, s.Save(t.Context(), record{"late"}), fail.Failed, "lock was broken")

			s = Open(cfg, "demo")
			unlock = lock(t, s)
			assert.NilError(t, s.Delete(t.Context()))
			unlock()
			assert.Equal(t, store.Keys(t), "")
			assert.DeepEqual(t, list(t, cfg.Path), []string{})
		})
	}
}

func TestAStoreWithoutConditionsIsRefused(t *testing.T) {
	store, cfg := bucketSandbox(t)
	dropping := func(header string) s3store.Quirk {
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del(header)
			next.ServeHTTP(w, r)
		}
	}
	has := func(header string) func(*http.Request) bool {
		return func(r *http.Request) bool { return r.Header.Get(header) != "" }
	}
	for _, c := range []struct {
		want  string
		quirk s3store.Quirk
	}{
		{"ignores If-None-Match", dropping("If-None-Match")},
		{"ignores If-Match", dropping("If-Match")},
		{"rejects conditional writes", refusing(501, "NotImplemented", has("If-None-Match"))},
		{"rejects conditional writes", refusing(501, "NotImplemented", has("If-Match"))},
		{"even when the condition holds", refusing(412, "PreconditionFailed", has("If-Match"))},
	} {
		store.Behave(c.quirk)
		assertFails(t, lockError(t, Open(cfg, "demo")), fail.Refused, c.want)
		assert.Equal(t, store.Keys(t), "", c.want)
	}
}

func TestABucketOutOfReachIsNotAnAbsentState(t *testing.T) {
	store, cfg := bucketSandbox(t)
	for want, quirk := range map[string]s3store.Quirk{
		"s3:ListBucket":     refusing(403, "AccessDenied", always),
		"create the bucket": refusing(404, "NoSuchBucket", always),
		"HTTP 503":          refusing(503, "SlowDown", always),
		"HTTP 404":          func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) },
		"no ETag":           func(http.ResponseWriter, *http.Request, http.Handler) {},
		"and the network":   func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
	} {
		store.Behave(quirk)
		assertFails(t, loadError(t, Open(cfg, "demo")), fail.Failed, want)
		assertFails(t, lockError(t, Open(cfg, "demo")), fail.Failed, want)
	}
}

func TestCredentials(t *testing.T) {
	store, cfg := bucketSandbox(t)
	t.Setenv("AWS_CONFIG_FILE", file(t, "[profile state]\naws_access_key_id = OTHER\naws_secret_access_key = other\n"+
		"[profile broken]\ncredential_process = echo "+s3store.Secret+"\n"))
	store.Behave(refusing(403, "AccessDenied", func(r *http.Request) bool { return !strings.Contains(r.Header.Get("Authorization"), "=OTHER/") }))
	assertFails(t, loadError(t, Open(cfg, "demo")), fail.Failed, "AccessDenied")
	cfg.S3.Profile = "state"
	assert.NilError(t, loadError(t, Open(cfg, "demo")))
	for profile, want := range map[string]string{"broken": "credential_process failed", "absent": "absent"} {
		cfg.S3.Profile = profile
		assertFails(t, loadError(t, Open(cfg, "demo")), fail.Failed, want)
	}
	cfg.S3.Profile = ""
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	assertFails(t, loadError(t, Open(cfg, "demo")), fail.Failed, "set AWS_ACCESS_KEY_ID")
}

func TestRoundTrips(t *testing.T) {
	store, cfg := bucketSandbox(t)
	get, put := "GET /clusters/"+stateKey, "PUT /clusters/"+stateKey
	s := Open(cfg, "demo")
	assert.NilError(t, loadError(t, s))
	assert.DeepEqual(t, store.Requests(), []string{get})
	_, err := os.Stat(cfg.Path)
	assert.Assert(t, os.IsNotExist(err))

	lock(t, s)
	assert.Equal(t, len(store.Requests()), 4)
	assert.NilError(t, s.Save(t.Context(), record{}))
	store.Requests()
	ctx, cancel := context.WithCancel(t.Context())
	assert.NilError(t, s.Save(ctx, record{}))
	cancel()
	assert.NilError(t, s.Save(ctx, record{"after Ctrl-C"}))
	assert.DeepEqual(t, store.Requests(), []string{put, put})
	assert.Equal(t, load(t, Open(cfg, "demo")), "after Ctrl-C")

	store.Behave(refusing(503, "SlowDown", always))
	assert.ErrorContains(t, s.Save(ctx, record{}), "SlowDown")
	store.Requests()
	assert.ErrorContains(t, s.Save(ctx, record{}), "SlowDown")
	assert.Equal(t, len(store.Requests()), 0, "an interrupted run went on trying a store that is down")
	store.Behave(nil)
}

func TestASaveNeverReplacesWhatItHasNotRead(t *testing.T) {
	store, cfg := bucketSandbox(t)
	s := Open(cfg, "demo")
	lock(t, s)
	assert.NilError(t, s.Save(t.Context(), record{}))
	store.Do(t, http.MethodPut, stateKey, "someone else's")
	assertFails(t, s.Save(t.Context(), record{}), fail.Failed, "has changed since this run read it")
	assertFails(t, s.Delete(t.Context()), fail.Failed, "has changed since this run read it")
	assert.Equal(t, store.Do(t, http.MethodGet, stateKey, ""), "someone else's")
	store.Do(t, http.MethodDelete, stateKey, "")
	assertFails(t, s.Save(t.Context(), record{}), fail.Failed, "has changed since this run read it")
}

func TestOneOfManyGetsTheBucketsLock(t *testing.T) {
	_, cfg := bucketSandbox(t)
	var runs sync.WaitGroup
	var won, lost atomic.Int32
	for range 8 {
		runs.Go(func() {
			if _, err := Open(cfg, "demo").Lock(t.Context()); err == nil {
				won.Add(1)
			} else if fail.KindOf(err) == fail.Locked {
				lost.Add(1)
			}
		})
	}
	runs.Wait()
	assert.DeepEqual(t, []int32{won.Load(), lost.Load()}, []int32{1, 7})
}
