package cloudtest

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// URL is for a Fake's Env where a Transport serves it. The name can never resolve.
const URL = "http://cloud.invalid"

// Transport serves a Fake in memory, whatever host a request names. It counts calls and injects faults.
type Transport struct {
	Fake Fake

	mu     sync.Mutex
	calls  []Call
	inject func(Call) Fault
}

// Call is one request.
type Call struct {
	// Operation is the same for all requests of a kind: "POST /v1/servers/{id}/actions/poweron" or "RunInstances".
	Operation string
	// Changes is what the Fake says of it.
	Changes bool
	At      time.Time
	// Context is the request's.
	Context context.Context
}

// Fault is what goes wrong with a call. The zero value is nothing.
type Fault struct {
	// Status is answered by Fake.Fail, with nothing done.
	Status int
	// Lost has the call take effect and the connection break before the reply.
	Lost bool
	// Late has the call take effect and the reply come only after the client has given up.
	Late bool
}

// Inject has each later call meet the fault that the function, which may be nil, returns. It is asked one call at a time.
func (t *Transport) Inject(fault func(Call) Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inject = fault
}

// Calls returns every call so far, in order, whether or not it met a fault.
func (t *Transport) Calls() []Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(sent *http.Request) (*http.Response, error) {
	ctx := sent.Context()
	r, body, err := received(sent)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	fault := t.note(Call{Operation: operation(r, body), Changes: t.Fake.Changes(r), At: time.Now(), Context: ctx})
	reply := httptest.NewRecorder()
	if fault.Status != 0 {
		t.Fake.Fail(reply, r, fault.Status)
	} else {
		t.Fake.ServeHTTP(reply, r)
	}
	switch {
	case fault.Lost:
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	case fault.Late:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	response := reply.Result()
	response.Request = sent
	return response, nil
}

func (t *Transport) note(call Call) Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, call)
	if t.inject == nil {
		return Fault{}
	}
	return t.inject(call)
}

// received returns the request as a server would see it. A cloud goes on with a call whose client has left.
func received(sent *http.Request) (r *http.Request, body []byte, err error) {
	if sent.Body != nil {
		body, err = io.ReadAll(sent.Body)
		err = cmp.Or(err, sent.Body.Close())
	}
	r = sent.Clone(context.WithoutCancel(sent.Context()))
	r.Host, r.RequestURI = cmp.Or(sent.Host, sent.URL.Host), sent.URL.RequestURI()
	r.URL.Scheme, r.URL.Host = "", ""
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return r, body, err
}

var idPattern = regexp.MustCompile(`/\d+\b`)

// operation knows that AWS names it in a header or in a form.
func operation(r *http.Request, body []byte) string {
	action := r.Header.Get("X-Amz-Target")
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		form, _ := url.ParseQuery(string(body))
		action = form.Get("Action")
	}
	return cmp.Or(action, r.Method+" "+idPattern.ReplaceAllString(r.URL.Path, "/{id}"))
}
