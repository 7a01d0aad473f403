package artifact

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
)

func TestTransientFailuresAreRetried(t *testing.T) {
	u := newUpstream(t)
	u.handle(kubeletPath, func(w http.ResponseWriter, _ *http.Request) {
		switch u.requests(kubeletPath) {
		case 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, "cut short")
		default:
			_, _ = io.WriteString(w, amd64("kubelet").String())
		}
	})
	assertFetches(t, downloads(u.URL, t.TempDir()), amd64("kubelet"))
}

func TestRetriesAreBoundedAndOnlyForTransientFailures(t *testing.T) {
	for status, want := range map[int]int{http.StatusBadGateway: attempts, http.StatusNotFound: 1, http.StatusForbidden: 1} {
		u := newUpstream(t)
		u.handle(kubeletPath, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		_, err := downloads(u.URL, t.TempDir()).Fetch(t.Context(), amd64("kubelet"))
		assert.ErrorContains(t, err, http.StatusText(status))
		assert.Equal(t, u.requests(kubeletPath), want)
	}
}

func TestTheMirrorsCertificateIsChecked(t *testing.T) {
	server := httptest.NewUnstartedServer(newUpstream(t))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	err := downloads(server.URL, t.TempDir()).Check(t.Context(), amd64("kubelet"))
	assert.ErrorContains(t, err, "certificate")
	assert.Assert(t, !strings.Contains(err.Error(), "tried"), err)

	trusting := NewDownloads(Options{CacheDir: t.TempDir(), Mirror: server.URL, Client: server.Client()})
	assertFetches(t, trusting, amd64("kubelet"))
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// trickling answers in memory, so that it can run on synctest's clock. It pauses before each byte.
func trickling(content string, pause time.Duration) *http.Client {
	return &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(sum(content)))}, nil
		}
		body, w := io.Pipe()
		go func() {
			defer func() { w.CloseWithError(r.Context().Err()) }()
			for _, b := range []byte(content) {
				select {
				case <-time.After(pause):
					_, _ = w.Write([]byte{b})
				case <-r.Context().Done():
					return
				}
			}
		}()
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	})}
}

func TestAStalledDownloadEndsAndASlowOneDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ref, cache := amd64("kubelet"), t.TempDir()
		_, err := NewDownloads(Options{CacheDir: cache, Client: trickling(ref.String(), time.Hour)}).Fetch(t.Context(), ref)
		assert.ErrorContains(t, err, "GET https:/"+kubeletPath+": stalled")
		assert.Assert(t, is.Len(filesUnder(t, cache), 0))

		assertFetches(t, NewDownloads(Options{CacheDir: cache, Client: trickling(ref.String(), 20*time.Second)}), ref)
	})
}

func TestCancellingEndsADownload(t *testing.T) {
	u, cache := newUpstream(t), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	u.handle(kubeletPath, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := downloads(u.URL, cache).Fetch(ctx, amd64("kubelet"))
	assert.ErrorIs(t, err, context.Canceled)
	assert.Assert(t, is.Len(filesUnder(t, cache), 0))
}

func TestMirrorCredentialsGoOnlyToTheMirror(t *testing.T) {
	var leaked atomic.Bool
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leaked.Store(r.Header.Get("Authorization") != "")
		_, _ = io.WriteString(w, amd64("kubelet").String())
	}))
	defer storage.Close()
	u := newUpstream(t)
	u.handle(kubeletPath, http.RedirectHandler("/repo/moved", http.StatusFound).ServeHTTP)
	u.handle("/moved", http.RedirectHandler(storage.URL, http.StatusFound).ServeHTTP)
	private := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "s/cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/repo", u).ServeHTTP(w, r)
	}))
	defer private.Close()

	assertFetches(t, downloads("http://me:s%2Fcret@"+private.Listener.Addr().String()+"/repo/", t.TempDir()), amd64("kubelet"))
	assert.Assert(t, !leaked.Load())
}

func TestErrorsNeverShowCredentials(t *testing.T) {
	u, closed := newUpstream(t), newUpstream(t)
	closed.Close()
	open, shut := u.Listener.Addr().String(), closed.Listener.Addr().String()
	u.handle(kubeletPath+".sha256", http.RedirectHandler(closed.URL+"/?signature=CANARY", http.StatusFound).ServeHTTP)
	for _, mirror := range []string{
		"http://me:CANARY@" + open, "http://CANARY@" + open + "/empty", "http://me:CANARY@" + shut,
		"http://me:CANARY%zz@" + open, "http://" + shut + "/CANARY@" + open, "me:CANARY@" + open, u.URL + "?token=CANARY",
	} {
		for _, name := range []string{"kubelet", PauseImage} {
			_, err := downloads(mirror, t.TempDir()).Fetch(t.Context(), amd64(name))
			assert.Assert(t, fail.HasNext(err), "%s: %v", mirror, err)
			assert.Assert(t, !strings.Contains(err.Error(), "CANARY"), err)
		}
	}
}
