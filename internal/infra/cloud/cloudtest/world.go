package cloudtest

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/infratest"
)

// Subject is a driver and its fake.
type Subject struct {
	Driver func(cloud.Account) cloud.Driver
	// Fake returns an empty account. It is called inside a synctest bubble, once for each run.
	Fake func(*testing.T, Settings) Fake
	// Specification is what SpecPath returned.
	Specification string

	// Provider is its name in the file, and Location the keys that it needs, as YAML: "location: fsn1".
	Provider, Location string
	// Nowhere is a Location that is well formed and does not exist.
	Nowhere string
	// Label returns the YAML that gives everything a label or tag with that key: "labels: {KEY: set}".
	Label func(key string) string
	// Small and Large are machine types. Large costs more.
	Small, Large string
	// Stride is how many faults there are for each one that is tried. Leave it 0, which tries all, under -full.
	Stride int
	// Lags is set where a change is refused until what it names is known everywhere, so that its attempts vary in number.
	Lags bool
}

// World is a cluster on a fake cloud, with no machines behind it. At the end of the test it demands that the fake
// saw no violation and that no secret was shown.
type World struct {
	// Cluster is named prod, and has one control plane and one worker until its Pools are changed.
	*infratest.Cluster
	Subject   Subject
	Fake      Fake
	Transport *Transport

	platform *platform
}

// Run runs the test in a new World, inside a synctest bubble. It sets environment variables, so t is not parallel.
func (s Subject) Run(t *testing.T, settings Settings, test func(*World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := NewWorld(t, s, settings)
		// Time stops when the test returns, and a poll that outlives its command must still be able to end.
		defer time.Sleep(time.Hour)
		test(w)
	})
}

// NewWorld is for a test that makes its own bubble, or needs none.
func NewWorld(t *testing.T, subject Subject, settings Settings) *World {
	settings.Specification = subject.Specification
	fake := subject.Fake(t, settings)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for name, value := range fake.Env(URL) {
		t.Setenv(name, value)
	}
	s := &platform{Fake: fake, driver: subject.Driver, transport: &Transport{Fake: fake}, hosts: map[string]*guestHost{}}
	w := &World{infratest.NewCluster(t, s, "prod", subject.Provider, subject.Location), subject, fake, s.transport, s}
	w.Pools = []infratest.Pool{infratest.ControlPlanes(1), infratest.Workers(1)}
	t.Cleanup(w.assertClean)
	return w
}

func (w *World) assertClean() {
	assert.Check(w.T, cmp.Len(w.Fake.Violations(), 0))
	for line := range strings.Lines(w.Transcript.String()) {
		assert.Check(w.T, !strings.Contains(line, Secret) && !strings.Contains(line, "PRIVATE KEY"), "a secret was shown: %s", line)
	}
	assert.Check(w.T, !strings.Contains(w.Store.Text(), Secret), "the token is in the state")
}

// Guest returns the server in a slot, such as work-1, which must exist.
func (w *World) Guest(slot string) Guest {
	w.T.Helper()
	guests := w.Fake.Guests()
	i := slices.IndexFunc(guests, func(g Guest) bool { return g.Name == w.Name+"-"+slot })
	assert.Assert(w.T, i >= 0, "there is no server %s-%s", w.Name, slot)
	return guests[i]
}

// Names lists the resources of one kind.
func (w *World) Names(kind string) (names []string) {
	for _, resource := range w.Fake.Inventory() {
		if resource.Kind == kind {
			names = append(names, resource.Name)
		}
	}
	return names
}

func (w *World) properties() cloud.Properties {
	return w.Subject.Driver(cloud.Account{
		Config: w.Config(), UID: w.UID, HTTP: &http.Client{Transport: w.Transport}, Log: slog.New(slog.DiscardHandler),
	}).Properties()
}

// platform implements infratest.Platform and cloud.Contact.
type platform struct {
	Fake      Fake
	driver    func(cloud.Account) cloud.Driver
	transport *Transport

	mu        sync.Mutex
	intercept func(infratest.Call) infratest.Fate
	// hosts holds each guest that has been contacted, by its ID.
	hosts map[string]*guestHost
	// badBoot names a server whose first boot fails.
	badBoot string
}

func (s *platform) Provider(cluster infra.Cluster) infra.Provider {
	return cloud.New(cluster, s.driver, cloud.Options{Transport: s.transport, Contact: s})
}

func (s *platform) Inventory() (lines []string) {
	for _, resource := range s.Fake.Inventory() {
		lines = append(lines, resource.Kind+" "+resource.Name)
	}
	return lines
}

func (s *platform) Machines() map[string]string {
	ids := map[string]string{}
	for _, guest := range s.Fake.Guests() {
		if guest.Running {
			ids[guest.Name] = guest.ID
		}
	}
	return ids
}

func (s *platform) Intercept(decide func(infratest.Call) infratest.Fate) {
	s.mu.Lock()
	s.intercept = decide
	s.mu.Unlock()
	s.transport.Inject(func(call Call) Fault {
		fate := s.fate(infratest.Call{Operation: call.Operation, Step: infratest.StepOf(call.Context), Changes: call.Changes})
		if fate == infratest.Failed {
			return Fault{Status: http.StatusInternalServerError}
		}
		return Fault{Lost: fate == infratest.Lost}
	})
}

func (s *platform) fate(call infratest.Call) infratest.Fate {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.intercept == nil {
		return infratest.Served
	}
	return s.intercept(call)
}

func (s *platform) StopMachine(name string)       { s.Fake.StopServer(name) }
func (s *platform) DeleteMachine(name string)     { s.Fake.DeleteServer(name) }
func (s *platform) AddForeignMachine(name string) { s.Fake.AddServer(name) }
