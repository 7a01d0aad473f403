//go:build e2e

package harness

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
)

// The login that the registry and the proxy demand. The password has what a URL, a shell or systemd might misread.
const (
	Username = "puller"
	Password = `CANARY p@ss:/#$HOME%n"'\`
)

// Server is an HTTP server at the bastion's Door, where both slipway and the hosts reach it.
// It does not survive a restart of the bastion.
type Server struct {
	*httptest.Server

	mu     sync.Mutex
	served []request
	down   atomic.Bool
}

// SetDown makes the server drop each connection, or serve again.
func (s *Server) SetDown(down bool) { s.down.Store(down) }

type request struct{ client, target string }

// Served reports whether the server has let the host ask for something whose name contains the text.
func (s *Server) Served(h *Host, text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.served, func(r request) bool { return r.client == h.Address && strings.Contains(r.target, text) })
}

// server is not yet started. Requests that pass admit are recorded and handed on.
func (f *Fleet) server(t testing.TB, admit func(http.ResponseWriter, *http.Request) bool, handler http.Handler) *Server {
	t.Helper()
	s := &Server{}
	s.Server = &httptest.Server{Listener: f.listen(t), Config: &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.down.Load() {
				panic(http.ErrAbortHandler)
			}
			if admit != nil && !admit(w, r) {
				return
			}
			client, _, _ := net.SplitHostPort(r.RemoteAddr)
			s.mu.Lock()
			s.served = append(s.served, request{client, r.RequestURI})
			s.mu.Unlock()
			handler.ServeHTTP(w, r)
		}),
	}}
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// listen opens a port in the bastion's network namespace, where the socket then stays. An open fleet's is at its Gateway.
func (f *Fleet) listen(t testing.TB) (listener net.Listener) {
	t.Helper()
	if f.Door == "" {
		listener, err := net.Listen("tcp4", net.JoinHostPort(f.Gateway(), "0"))
		assert.NilError(t, err)
		return listener
	}
	assert.NilError(t, f.Bastion.namespace(t).enter(func() (err error) {
		listener, err = net.Listen("tcp4", net.JoinHostPort(f.Door, "0"))
		return err
	}))
	return listener
}

// namespace is the path of a running container's network namespace.
type namespace string

func (h *Host) namespace(t testing.TB) namespace {
	t.Helper()
	return namespace(fmt.Sprintf("/proc/%s/ns/net", h.fleet.Podman(t, "container", "inspect", "--format", "{{.State.Pid}}", h.Container)[0]))
}

// enter calls the function inside the namespace.
func (n namespace) enter(do func() error) error {
	file, err := os.Open(string(n))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var inside sync.WaitGroup
	inside.Go(func() {
		// The thread is never unlocked, so it ends with this goroutine.
		runtime.LockOSThread()
		if err = unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err == nil {
			err = do()
		}
	})
	inside.Wait()
	return err
}

// demandLogin admits a request whose header holds Username and Password, and challenges any other.
func demandLogin(header, challenge string, status int) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		given := http.Request{Header: http.Header{"Authorization": r.Header.Values(header)}}
		if user, password, _ := given.BasicAuth(); user == Username && password == Password {
			return true
		}
		w.Header().Set(challenge, `Basic realm="test"`)
		w.WriteHeader(status)
		return false
	}
}
