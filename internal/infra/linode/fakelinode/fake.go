// Package fakelinode is a strict stand-in for the part of Linode's API that slipway uses.
package fakelinode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud/cloudtest"
)

const token = "0a1b" + cloudtest.Secret

// Fake implements cloudtest.Fake.
type Fake struct {
	settings cloudtest.Settings
	spec     *cloudtest.Spec
	routes   *http.ServeMux

	mu         sync.Mutex
	lastID     int
	violations []string
	recent     map[string][]time.Time
	throttled  int

	account   linodego.AccountSettings
	noPrices  bool
	uploads   []image
	instances []*instance
	vpcs      []*linodego.VPC
	firewalls []*firewall
	groups    []*linodego.PlacementGroup
	balancers []*balancer
	volumes   []*linodego.Volume
}

// New returns an empty account that allows both interface models.
func New(settings cloudtest.Settings) *Fake {
	f := &Fake{
		settings: settings, routes: http.NewServeMux(), lastID: 1000, recent: map[string][]time.Time{},
		account: linodego.AccountSettings{NetworkHelper: true, InterfacesForNewLinodes: linodego.LinodeDefaultButLegacyConfigAllowed},
	}
	var err error
	if f.spec, err = cloudtest.LoadSpec(settings.Specification, ""); err != nil {
		f.violations = append(f.violations, err.Error())
	}
	f.routeCatalogue()
	f.routeInstances()
	f.routeDisks()
	f.routeVPCs()
	f.routeGroups()
	f.routeFirewalls()
	f.routeBalancers()
	f.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		f.violations = append(f.violations, r.Method+" "+r.URL.Path+": the fake has no such operation")
		notFound().write(w)
	})
	return f
}

// Env implements cloudtest.Fake.
func (f *Fake) Env(url string) map[string]string {
	return map[string]string{"LINODE_URL": url, "LINODE_TOKEN": token}
}

// Changes implements cloudtest.Fake.
func (f *Fake) Changes(r *http.Request) bool { return r.Method != http.MethodGet }

// Fail implements cloudtest.Fake.
func (f *Fake) Fail(w http.ResponseWriter, _ *http.Request, status int) {
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "2")
	}
	(&refusal{status: status, reason: http.StatusText(status)}).write(w)
}

// Violations implements cloudtest.Fake.
func (f *Fake) Violations() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.violations)
}

// Throttled counts the requests that passed a rate limit.
func (f *Fake) Throttled() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.throttled
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	problems := f.check(r, body)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.violations = append(f.violations, problems...)
	f.advance()
	switch {
	case r.Header.Get("Authorization") != "Bearer "+token:
		(&refusal{status: http.StatusUnauthorized, reason: "Invalid Token"}).write(w)
	case f.admit(w, r):
		if f.routes.ServeHTTP(w, r); f.Changes(r) {
			f.sync()
		}
	}
}

// admit keeps the rate limits, each over a sliding window.
func (f *Fake) admit(w http.ResponseWriter, r *http.Request) bool {
	_, pattern := f.routes.Handler(r)
	class, limit, window := "other", 1600, time.Minute
	switch {
	case pattern == "POST /v4/linode/instances":
		class, limit, window = "create", 20, 15*time.Second
	case pattern == "GET /v4/images":
		class, limit = "images", 20
	case r.Method == http.MethodGet && strings.HasSuffix(pattern, "s") && !strings.HasSuffix(pattern, "/settings"):
		class, limit = "list", 200
	}
	recent := slices.DeleteFunc(f.recent[class], func(at time.Time) bool { return time.Since(at) >= window })
	w.Header().Set("X-RateLimit-Limit", strconv.Itoa(limit))
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(limit-len(recent)-1, 0)))
	if f.recent[class] = recent; len(recent) < limit {
		f.recent[class] = append(recent, time.Now())
		return true
	}
	f.throttled++
	w.Header().Set("Retry-After", strconv.Itoa(int((window-time.Since(recent[0])).Seconds())+1))
	(&refusal{status: http.StatusTooManyRequests, reason: "Too Many Requests"}).write(w)
	return false
}

func (f *Fake) nextID() int {
	f.lastID++
	return f.lastID
}

type refusal struct {
	status        int
	field, reason string
	// violation is set where no state of the account would make the request right.
	violation bool
}

func (e *refusal) write(w http.ResponseWriter) {
	reply(w, e.status, linodego.APIError{Errors: []linodego.APIErrorReason{{Field: e.field, Reason: e.reason}}})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func notFound() *refusal { return &refusal{status: http.StatusNotFound, reason: "Not found"} }

func conflict(field, format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, field: field, reason: fmt.Sprintf(format, args...)}
}

func invalid(field, format string, args ...any) *refusal {
	e := conflict(field, format, args...)
	e.violation = true
	return e
}
