package sim

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/plan"
)

var (
	seedCount  = flag.Int("seeds", 1000, "how many scenarios TestSimulation runs")
	oneSeed    = flag.Uint64("seed", 0, "run only this scenario, and print its trace with -v")
	freshSeeds = flag.Bool("fresh", false, "take the seeds from the clock, in place of 1, 2, 3 and so on")
)

// TestSimulation runs seeded scenarios. To replay one: go test ./test/sim -run TestSimulation -seed N -v
func TestSimulation(t *testing.T) {
	first, count := uint64(1), uint64(*seedCount)
	switch {
	case *oneSeed != 0:
		first, count = *oneSeed, 1
	case *freshSeeds:
		first = uint64(time.Now().UnixMicro())
	}
	// -failfast alone does not stop parallel subtests, which have all begun by the first failure.
	failsFast := flag.Lookup("test.failfast").Value.String() == "true"
	anyFailed := t.Failed
	for seed := first; seed < first+count; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			if failsFast && anyFailed() {
				t.Skip("another seed has failed")
			}
			s := newScenario(t, seed)
			s.play()
			if *oneSeed != 0 {
				t.Log("\n" + s.Trace())
			}
		})
	}
}

// scenario is a cluster, and a user who edits it while machines die and runs are killed.
type scenario struct {
	*World
	random *rand.Rand
	wanted *File
	// created is set once the first apply has succeeded.
	created bool
}

func newScenario(t *testing.T, seed uint64) *scenario {
	s := &scenario{random: rand.New(rand.NewPCG(seed, 0))}
	s.wanted = s.drawFile()
	s.World = NewSeeded(t, s.wanted.String(), seed)
	return s
}

func pick[T any](s *scenario, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *scenario) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *scenario) drawFile() *File {
	provider := pick(s, Cloud, Cloud, Hosts, Local)
	distribution := pick(s, Plain, Kubeadm, RKE2)
	f := Small(provider, distribution)
	controlPlanes, workers := f.Pool("cp"), f.Pool("work")
	workers.Count = pick(s, 1, 1, 2, 2, 3)
	switch s.random.IntN(8) {
	case 0, 1:
		controlPlanes.Count = 3
		workers.Count = pick(s, 1, 2)
	case 2, 3:
		controlPlanes.Count = pick(s, 1, 3, 3)
		controlPlanes.Roles = append(controlPlanes.Roles, config.Worker)
		workers.Count = 0
	case 4, 5:
		controlPlanes.Count = pick(s, 1, 2)
		controlPlanes.Roles = []config.Role{config.ControlPlane}
		workers.Count = 1
		f.Pools = append(f.Pools, Pool{Name: "etcd", Roles: []config.Role{config.Etcd}, Count: pick(s, 1, 3)})
	}
	f.Pool("work").Private = s.oneIn(4)
	f.Pool("work").JoinsItself = s.oneIn(4)
	f.MaxUnavailable = pick(s, 1, 1, 2)
	if s.oneIn(8) {
		f.CNI = "calico"
	}
	// This has ranges for only four nodes.
	if s.oneIn(3) && len(f.allNodes()) <= 4 {
		f.Pods = "10.244.0.0/22"
	}
	if s.oneIn(4) && distribution != RKE2 {
		f.Etcd = "3.5.21"
		f.Version = "1.34"
	}
	return f
}

func (f *File) allNodes() []string {
	var names []string
	for _, pool := range f.Pools {
		names = append(names, pool.Nodes()...)
	}
	return names
}

func (f *File) clone() *File {
	clone := *f
	clone.Pools = slices.Clone(f.Pools)
	clone.Flags = maps.Clone(f.Flags)
	return &clone
}

func (f *File) etcdPool() *Pool { return cmp.Or(f.Pool("etcd"), f.Pool("cp")) }

func (s *scenario) play() {
	s.apply()
	s.created = true
	for events := pick(s, 1, 1, 2); events > 0; {
		e := pick(s, allEvents...)
		if !e.possible(s) {
			continue
		}
		s.Wait(pick(s, 20*time.Second, time.Minute))
		s.note("== %s", e.name)
		e.happen(s)
		s.reinstallAbandonedHosts()
		events--
	}
	s.requireHealthy()
	if s.oneIn(6) {
		s.destroy()
	}
}

// drawKill kills the command in one of its steps, or while it takes its locks.
func (s *scenario) drawKill(command Command) Command {
	if s.oneIn(10) {
		return command.KilledAfter(s.random.IntN(12))
	}
	skipsFirstPlan := strings.HasPrefix(command.name, "replace") && s.oneIn(2)
	position := s.random.Float64()
	laterWrites := s.random.IntN(100)
	command.kill = &killPoint{writes: s.random.IntN(4)}
	command.kill.from = func(p *plan.Plan) string {
		if skipsFirstPlan || p.Empty() {
			skipsFirstPlan = false
			return ""
		}
		step := &p.Steps[int(position*float64(len(p.Steps)))]
		if replacesMachine(step) {
			// This one step does the work of two whole plans.
			command.kill.writes = laterWrites
		}
		return step.ID
	}
	return command
}

// runToEnd runs the command until it is not killed, and returns how it then ends.
func (s *scenario) runToEnd(command Command) Result {
	kills := pick(s, 0, 1, 1, 2)
	if !s.created {
		// Every scenario creates a cluster, so a small share of them is enough.
		kills = pick(s, 0, 0, 0, 1)
	}
	for range kills {
		result := s.tryOnceBooted(s.drawKill(command))
		if !result.Killed {
			return result
		}
		s.Wait(pick(s, time.Second, 10*time.Second, 2*time.Minute))
		s.requireStatus()
		if names := s.Machines(); len(names) > 0 && s.oneIn(8) {
			s.cutPower(s.Machine(pick(s, names...)))
		}
	}
	return s.tryOnceBooted(command)
}

// tryOnceBooted does as slipway asks if a killed reboot has left a machine booting: it waits, and runs the command again.
func (s *scenario) tryOnceBooted(command Command) Result {
	result := s.Try(command)
	if result.Killed || result.Err == nil || !strings.Contains(result.Err.Error(), "if it is still booting") {
		return result
	}
	s.Wait(time.Minute)
	return s.Try(command)
}

// cutPower restarts a machine that runs, and waits until its services are back.
func (s *scenario) cutPower(m *Machine) {
	if m.on && !m.sshDown && m.sshDelay == 0 {
		m.Stop()
		m.Start()
		s.Wait(30 * time.Second)
	}
}

// requireStatus demands a report in any state but that of a cluster which has no keys or machines yet.
func (s *scenario) requireStatus() {
	_, err := s.TryStatus()
	if err == nil {
		return
	}
	hasData := slices.ContainsFunc(s.machines, func(m *Machine) bool { return m.disk.Etcd != nil })
	if hasData || !strings.Contains(err.Error(), "created") {
		s.fatalf("slipway status failed: %v", err)
	}
}

func (s *scenario) requireHealthy() {
	s.Wait(20 * time.Second)
	if status := s.Status(); !status.Healthy {
		s.fatalf("the cluster is not healthy: %s", strings.Join(status.Problems, "; "))
	}
	if voters, wanted := s.EtcdVoters(), s.wanted.etcdPool().Nodes(); !slices.Equal(voters, wanted) {
		s.fatalf("etcd's members are %v, and should be %v", voters, wanted)
	}
	for _, name := range s.wanted.allNodes() {
		if node := s.Node(name); node != nil && node.Spec.Unschedulable {
			s.fatalf("%s is still cordoned", name)
		}
	}
}

// finish demands that the command succeeds in the end, and leaves nothing for apply to do.
func (s *scenario) finish(command Command) {
	s.requireSuccess(command, s.runToEnd(command))
}

func (s *scenario) requireSuccess(command Command, result Result) {
	if result.Err != nil {
		s.fatalf("%s failed: %v", command, result.Err)
	}
	s.AssertSettled()
}

func (s *scenario) apply() {
	s.SetFile(s.wanted.String())
	s.finish(Apply())
}

// applyEdit applies an edit to the file. If slipway refuses it for one of the reasons, the edit is undone.
func (s *scenario) applyEdit(edit func(*File), reasons ...string) {
	before := s.wanted.clone()
	edit(s.wanted)
	s.SetFile(s.wanted.String())
	result := s.runToEnd(Apply())
	isReason := func(reason string) bool { return strings.Contains(result.Err.Error(), reason) }
	if result.Err == nil || fail.KindOf(result.Err) == fail.Failed || !slices.ContainsFunc(reasons, isReason) {
		s.requireSuccess(Apply(), result)
		return
	}
	s.wanted = before
	s.apply()
}

// reinstallAbandonedHosts does as slipway asks of a host that it has removed and could not clean.
func (s *scenario) reinstallAbandonedHosts() {
	for _, m := range s.machines {
		abandoned := m.disk.Cluster != "" && !slices.Contains(s.wanted.allNodes(), m.name())
		if abandoned {
			m.Reinstall()
		}
	}
}

func (s *scenario) destroy() {
	if result := s.runToEnd(Destroy()); result.Err != nil {
		s.fatalf("slipway destroy failed: %v", result.Err)
	}
	for _, m := range s.machines {
		if m.hardware.Provider != Hosts || len(m.disk.Files) > 0 {
			s.fatalf("destroy has left %s", m.name())
		}
	}
	if len(s.resources) > 0 || s.State() != nil {
		s.fatalf("destroy has left the state, or some of %v", s.resources)
	}
}
