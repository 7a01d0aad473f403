// Package sim simulates all that slipway touches: machines, etcd, the Kubernetes API, providers and the saved state.
// The real planner, executor, installer and cloud provider run against it, on a fake clock.
//
//	w := sim.New(t, sim.HighlyAvailable(sim.Cloud, sim.Kubeadm).String())
//	w.Apply()
//	w.Machine("work-2").Stop()
//	w.Plan().AssertOrder("machine/work-2", "node/work-2/inspect", "cluster/ready")
//
// Every command is checked against the rules in invariants.go, and one that breaks a rule fails the test with a trace.
// Each command runs in a synctest bubble of its own, so a test must not be in one already.
//
// The simulator runs no shell. It answers each script by its name, so the scripts themselves need end-to-end tests.
package sim

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"slipway/internal/config"
	"slipway/internal/kubeobj"
)

// epoch is when every world begins. It is fixed, because plans warn of releases that have reached their end of life.
var epoch = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)

// World is one cluster file, its state, and everything that slipway can make from them.
type World struct {
	t    *testing.T
	seed uint64
	// dir holds the files that must be on a real disk: programs and backups.
	dir  string
	file string

	// mu guards the rest. Nothing holds it while simulated time passes.
	mu       sync.Mutex
	now      time.Time
	lastTick time.Time
	// config is the file as the last command read it.
	config *config.Cluster
	// state holds what slipway has saved, by the names that package state gives.
	state    map[string][]byte
	machines []*Machine
	// resources are what a provider has made beside machines, by the ID of the step that makes each.
	resources map[string]string
	// etcds are all the etcd clusters that there have been, with the latest last.
	etcds []*etcdCluster
	// snapshots holds the content of each etcd snapshot, by the snapshot's digest.
	snapshots map[string]*database
	// programs holds the content of each program that has been fetched, by its digest.
	programs map[string]string
	lastID   int
	// publicAddresses counts those that the cloud has given out.
	publicAddresses int
	// hostAddresses holds those at which the user has had a host.
	hostAddresses map[string]bool
	registryDown  bool
	// hostsMoved is set once any machine has had another address.
	hostsMoved bool

	// run is nil between commands.
	run        *run
	trace      []traceLine
	violations []violation
}

// New returns a world that has the cluster file and nothing else.
func New(t *testing.T, file string) *World { return NewSeeded(t, file, 0) }

// NewSeeded is New with other latencies, and so another order among the steps that may run together.
func NewSeeded(t *testing.T, file string, seed uint64) *World {
	return &World{
		t: t, seed: seed, dir: t.TempDir(), file: file, now: epoch,
		state: map[string][]byte{}, resources: map[string]string{},
		snapshots: map[string]*database{}, programs: map[string]string{}, hostAddresses: map[string]bool{},
	}
}

// SetFile replaces the cluster file.
func (w *World) SetFile(file string) { w.file = file }

// Edit replaces the first instance of a text in the cluster file. It fails the test if there is none.
func (w *World) Edit(old, replacement string) {
	w.t.Helper()
	if !strings.Contains(w.file, old) {
		w.t.Fatalf("the cluster file has no %q:\n%s", old, w.file)
	}
	w.file = strings.Replace(w.file, old, replacement, 1)
}

// Wait lets time pass while slipway does not run.
func (w *World) Wait(duration time.Duration) {
	// Everything that happens by itself has happened after this long.
	const eventful = 2 * time.Minute
	end := w.now.Add(duration)
	for range min(duration, eventful) / time.Second {
		w.advance(w.now.Add(time.Second))
	}
	w.advance(end)
}

// Machine returns the newest machine of that name. It fails the test if there is none.
func (w *World) Machine(name string) *Machine {
	w.t.Helper()
	m := w.machineNamed(name)
	if m == nil {
		w.t.Fatalf("there is no machine called %s", name)
	}
	return m
}

// Machines lists the names of the machines that exist, running or not.
func (w *World) Machines() []string {
	var names []string
	for _, m := range w.machines {
		names = append(names, m.hardware.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Node returns a copy of the Kubernetes Node, or nil if there is none.
func (w *World) Node(name string) *kubeobj.Node {
	if latest := w.latestEtcd(); latest != nil {
		return latest.Data.Nodes[name].DeepCopy()
	}
	return nil
}

// EtcdVoters lists the names of the etcd members that have a vote.
func (w *World) EtcdVoters() []string {
	var names []string
	if latest := w.latestEtcd(); latest != nil {
		for _, member := range latest.voters() {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (w *World) machineNamed(name string) *Machine {
	for _, m := range slices.Backward(w.machines) {
		if m.hardware.Name == name {
			return m
		}
	}
	return nil
}

func (w *World) machineAt(address string) *Machine {
	for _, m := range w.machines {
		if m.hardware.Address == address {
			return m
		}
	}
	return nil
}

func (w *World) latestEtcd() *etcdCluster {
	if len(w.etcds) == 0 {
		return nil
	}
	return w.etcds[len(w.etcds)-1]
}

// newID returns a number that nothing else in the world has.
func (w *World) newID() int {
	w.lastID++
	return w.lastID
}

// tickInterval is the most often that the passing of time alone makes the world tick.
const tickInterval = 200 * time.Millisecond

// advance moves the clock on. The world has no goroutines, so things happen only when it is next looked at.
func (w *World) advance(to time.Time) {
	w.now = to
	if to.Sub(w.lastTick) >= tickInterval {
		w.tick()
	}
}

// tick does all that is due, and checks the invariants.
func (w *World) tick() {
	w.lastTick = w.now
	for _, m := range w.machines {
		m.tick()
	}
	for _, cluster := range w.etcds {
		cluster.tick()
		w.runKubernetes(cluster)
	}
	w.checkInvariants()
}

// between draws a duration from the seed, the time and the names. It keeps no state, so what one goroutine draws
// does not depend on which of the others ran first.
func (w *World) between(least, most time.Duration, now time.Time, names ...string) time.Duration {
	const prime = 1099511628211
	hash := w.seed*prime ^ uint64(now.UnixNano())
	for _, name := range names {
		for i := range len(name) {
			hash = (hash ^ uint64(name[i])) * prime
		}
	}
	hash = (hash ^ hash>>32) * 0xbf58476d1ce4e5b9
	return least + time.Duration((hash^hash>>29)%uint64(most-least))
}

// soon returns a time that is between least and most from now.
func (w *World) soon(least, most time.Duration, names ...string) time.Time {
	return w.now.Add(w.between(least, most, w.now, names...))
}
