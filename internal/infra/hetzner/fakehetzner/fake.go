// Package fakehetzner is a strict fake of the Hetzner Cloud API.
package fakehetzner

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"slipway/internal/infra/cloud/cloudtest"
)

const (
	token = cloudtest.Secret + "Hetzner"
	// allowance is the requests that a project may make at once. It regains one a second.
	allowance = 3600
)

// Fake implements cloudtest.Fake.
type Fake struct {
	settings cloudtest.Settings
	spec     *cloudtest.Spec
	mux      *http.ServeMux

	mu         sync.Mutex
	lastID     int64
	violations []string
	// full is when the whole allowance will be back.
	full         time.Time
	usage        Usage
	hiddenPrices bool
	actions      map[int64]*action
	running      []*action
	// createFailure is the error code, if any, that the next server's creation ends with.
	createFailure string

	images    []*image
	servers   collection[*server]
	networks  collection[*network]
	firewalls collection[*firewall]
	groups    collection[*group]
	keys      collection[*key]
	balancers collection[*balancer]
	volumes   collection[*volume]
	addresses collection[*primaryIP]
}

// Usage is how the project has fared against its rate limit.
type Usage struct {
	// Requests includes those that were Limited.
	Requests, Limited int
	// Lowest is the least that remained of the allowance.
	Lowest int
}

// New returns an empty project.
func New(settings cloudtest.Settings) *Fake {
	f := &Fake{settings: settings, mux: http.NewServeMux(), lastID: 1000, actions: map[int64]*action{}, usage: Usage{Lowest: allowance}, images: systemImages()}
	var err error
	if f.spec, err = cloudtest.LoadSpec(settings.Specification, "/v1"); err != nil {
		f.violations = append(f.violations, err.Error())
	}
	f.route("/", func(*http.Request) reply { return invalid("the fake has no such operation") })
	f.routeCatalogue()
	f.routeActions()
	f.routeServers()
	f.routeNetworks()
	f.routeFirewalls()
	f.routeBalancers()
	f.routeRest()
	return f
}

// Env implements cloudtest.Fake.
func (f *Fake) Env(url string) map[string]string {
	return map[string]string{"HCLOUD_TOKEN": token, "HCLOUD_ENDPOINT": url + "/v1"}
}

// Changes implements cloudtest.Fake.
func (f *Fake) Changes(r *http.Request) bool { return r.Method != http.MethodGet }

// Fail implements cloudtest.Fake.
func (f *Fake) Fail(w http.ResponseWriter, _ *http.Request, status int) {
	code := map[int]string{429: "rate_limit_exceeded", 500: "server_error", 503: "unavailable"}[status]
	if status == http.StatusTooManyRequests {
		setAllowance(w, 0, time.Now().Add(allowance*time.Second))
	}
	refusal(status, code, "%s", http.StatusText(status)).write(w)
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.mux.ServeHTTP(w, r) }

func (f *Fake) route(pattern string, handle func(*http.Request) reply) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client has left
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		defer f.enter()()
		var answer reply
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			answer = refusal(http.StatusUnauthorized, "unauthorized", "unable to authenticate")
		case !f.spend(w):
			answer = refusal(http.StatusTooManyRequests, "rate_limit_exceeded", "limit of %d requests per hour reached", allowance)
		default:
			f.violations = append(f.violations, slices.DeleteFunc(f.spec.CheckRequest(r, body), excused)...)
			answer = handle(r)
		}
		if f.Changes(r) {
			f.changed()
		}
		if answer.violation != "" {
			f.violations = append(f.violations, r.Method+" "+r.URL.Path+": "+answer.violation)
		}
		f.violations = append(f.violations, f.spec.CheckResponse(r, answer.status, answer.write(w))...)
	})
}

// excused is what the specification lacks and the SDK's own waiter sends.
func excused(problem string) bool {
	return problem == "GET /v1/actions: unknown parameter page" || problem == "GET /v1/actions: unknown parameter sort"
}

// enter locks the project and brings it up to the clock. The result unlocks it.
func (f *Fake) enter() func() {
	f.mu.Lock()
	if f.finishActions() {
		f.changed()
	}
	return f.mu.Unlock
}

func (f *Fake) spend(w http.ResponseWriter) bool {
	if now := time.Now(); f.full.Before(now) {
		f.full = now
	}
	remaining := int(allowance - time.Until(f.full).Seconds())
	allowed := remaining > 0
	if f.usage.Requests++; allowed {
		f.full, remaining = f.full.Add(time.Second), remaining-1
	} else {
		f.usage.Limited++
	}
	f.usage.Lowest = min(f.usage.Lowest, remaining)
	setAllowance(w, remaining, f.full)
	return allowed
}

func setAllowance(w http.ResponseWriter, remaining int, full time.Time) {
	w.Header().Set("RateLimit-Limit", strconv.Itoa(allowance))
	w.Header().Set("RateLimit-Remaining", strconv.Itoa(remaining))
	w.Header().Set("RateLimit-Reset", strconv.FormatInt(full.Unix(), 10))
}

// Usage reports on the rate limit.
func (f *Fake) Usage() Usage {
	defer f.enter()()
	return f.usage
}

// Violations implements cloudtest.Fake.
func (f *Fake) Violations() []string {
	defer f.enter()()
	return slices.Compact(slices.Sorted(slices.Values(f.violations)))
}
