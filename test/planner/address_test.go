package planner

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/etcd"
	"slipway/internal/kubeobj"
	machine "slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/test/sim"
)

// site is a cluster on the user's own hosts, some of which have moved.
type site struct {
	*sim.World
	t    *testing.T
	file string
	// members are etcd's, and left the addresses that hosts have left, from before any move.
	members map[string]etcd.Member
	left    []string
}

func newSite(t *testing.T, file *sim.File) *site {
	w := created(t, file)
	return &site{World: w, t: t, file: file.String(), members: w.EtcdMembers()}
}

// move gives the hosts those addresses, and puts them in the file.
func (s *site) move(addresses map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		old := s.Machine(name).Address()
		s.left = append(s.left, old)
		s.Machine(name).MoveTo(addresses[name])
		s.edit(fmt.Sprintf("name: %s, address: %s}", name, old), fmt.Sprintf("name: %s, address: %s}", name, addresses[name]))
	}
}

func (s *site) edit(old, replacement string) {
	assert.Assert(s.t, cmp.Contains(s.file, old))
	s.file = strings.Replace(s.file, old, replacement, 1)
	s.SetFile(s.file)
}

// toNewNetwork returns an address on another network for each of the hosts, or for all.
func (s *site) toNewNetwork(names ...string) map[string]string {
	if names == nil {
		names = s.Machines()
	}
	addresses := map[string]string{}
	for _, name := range names {
		addresses[name] = strings.Replace(s.Machine(name).Address(), "192.0.2.", "198.51.100.", 1)
	}
	return addresses
}

// rotated gives each of the hosts the address of the next.
func (s *site) rotated(names ...string) map[string]string {
	addresses := map[string]string{}
	for i, name := range names {
		addresses[name] = s.Machine(names[(i+1)%len(names)]).Address()
	}
	return addresses
}

func (s *site) restart(names ...string) {
	for _, name := range names {
		s.Machine(name).Stop()
	}
	for _, name := range names {
		s.Machine(name).Start()
	}
}

// assertMoved demands a healthy cluster with the same etcd members, in which nothing has an old address.
func (s *site) assertMoved() {
	s.t.Helper()
	s.AssertSettled()
	assert.DeepEqual(s.t, s.Status().Problems, []string{})
	unused := slices.Clone(s.left)
	for _, name := range s.Machines() {
		unused = slices.DeleteFunc(unused, func(address string) bool { return address == s.Machine(name).Address() })
	}
	for name, member := range s.EtcdMembers() {
		if before, existed := s.members[name]; existed {
			assert.Equal(s.t, member.ID, before.ID, name)
		}
		assert.DeepEqual(s.t, member.PeerURLs, []string{"https://" + s.Machine(name).Address() + ":2380"})
	}
	for _, name := range s.Machines() {
		m := s.Machine(name)
		assert.Equal(s.t, m.Redirects(), 0, name)
		if live := s.Node(name); live != nil {
			assert.Equal(s.t, kubeobj.InternalAddress(live), m.Address())
		}
		files := initialCluster.ReplaceAllString(strings.Replace(m.AllFiles(), m.File(machine.CopyPath), "", 1), "")
		for _, address := range unused {
			assert.Assert(s.t, !strings.Contains(files, address), "%s still has %s in a file", name, address)
		}
	}
}

// initialCluster matches the flag that a member which stays keeps as it was, since etcd no longer reads it.
var initialCluster = regexp.MustCompile(`[\w-]+=https://[0-9.]+:2380`)

type moveCase struct {
	name      string
	file      func(sim.Provider, string) *sim.File
	addresses func(*site) map[string]string
	// keepsServing is set where etcd keeps its quorum, which the simulator then demands.
	keepsServing bool
}

func moving(names ...string) func(*site) map[string]string {
	return func(s *site) map[string]string { return s.toNewNetwork(names...) }
}

func rotating(names ...string) func(*site) map[string]string {
	return func(s *site) map[string]string { return s.rotated(names...) }
}

func moveCases() []moveCase {
	return []moveCase{
		{"a worker", sim.HighlyAvailable, moving("work-1"), true},
		{"one of three control planes", sim.HighlyAvailable, moving("cp-2"), true},
		{"two of three control planes", sim.HighlyAvailable, moving("cp-1", "cp-3"), false},
		{"the only control plane", sim.Small, moving("cp-1"), false},
		{"every node", sim.HighlyAvailable, moving(), false},
		{"one etcd host", sim.SeparateEtcd, moving("etcd-1"), true},
		{"every etcd host", sim.SeparateEtcd, moving("etcd-1", "etcd-2", "etcd-3"), false},
		{"every node with etcd apart", sim.SeparateEtcd, moving(), false},
		{"two control planes swap", sim.HighlyAvailable, rotating("cp-1", "cp-2"), false},
		{"each takes the next one's", sim.HighlyAvailable, rotating("cp-1", "cp-2", "cp-3"), false},
		{"a worker and the control plane swap", sim.Small, rotating("cp-1", "work-1"), false},
	}
}

func (c moveCase) apply() sim.Command {
	if c.keepsServing {
		return sim.Apply()
	}
	return sim.Apply().WithOutage()
}

func TestOneApplyMovesNodes(t *testing.T) {
	for _, c := range moveCases() {
		for _, distribution := range []string{sim.Plain, sim.Kubeadm} {
			for _, restarts := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/restarted=%t", c.name, distribution, restarts), func(t *testing.T) {
					t.Parallel()
					s := newSite(t, c.file(sim.Hosts, distribution))
					s.move(c.addresses(s))
					if restarts {
						s.restart(s.Machines()...)
					}
					s.Wait(2 * time.Minute)
					p := s.Do(c.apply())[0]
					assert.Equal(t, len(p.Removes), 0)
					redirects := slices.ContainsFunc(plan.IDs(p.Steps), func(id string) bool { return strings.HasSuffix(id, "/etcd/redirect") })
					assert.Equal(t, redirects, !c.keepsServing && len(s.members) > 1)
					s.assertMoved()
				})
			}
		}
	}
}

func TestAMoveSurvivesAKillAtEachStep(t *testing.T) {
	for _, c := range []struct {
		moveCase
		distribution string
	}{
		{moveCases()[3], sim.Kubeadm}, {moveCases()[4], sim.Kubeadm}, {moveCases()[9], sim.Plain},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			moved := func(t *testing.T) *site {
				s := newSite(t, c.file(sim.Hosts, c.distribution))
				s.move(c.addresses(s))
				s.restart(s.Machines()...)
				return s
			}
			for i, id := range plan.IDs(moved(t).Plan().Steps) {
				// Like steps on other nodes would add little but time.
				if strings.Contains(id, "/cp-3") || strings.Contains(id, "/cp-2") || strings.Contains(id, "/work-2") {
					continue
				}
				t.Run(id, func(t *testing.T) {
					s := moved(t)
					// Every other step is killed after its first write, and the rest before it.
					killed := s.Try(c.apply().KilledIn(id, i%2)).Killed
					assert.Assert(t, killed || strings.HasSuffix(id, "cluster/copy/final"))
					s.Do(c.apply())
					s.assertMoved()
				})
			}
		})
	}
}

func TestMembersThatSwapSurviveAKillAtEachWriteAndARestart(t *testing.T) {
	for writes := 0; ; writes++ {
		s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
		s.move(s.rotated("cp-1", "cp-2", "cp-3"))
		assert.Assert(t, s.Try(sim.Apply().WithOutage().KilledIn("cluster/etcd/peers", writes)).Killed)
		s.restart("cp-1", "cp-2", "cp-3")
		p := s.Do(sim.Apply().WithOutage())[0]
		s.assertMoved()
		if !p.Has("cluster/etcd/peers") {
			assert.Assert(t, writes > 10, "the member list took only %d writes", writes)
			return
		}
	}
}

func TestAMoveThatIsCutShortCanGoElsewhereOrBack(t *testing.T) {
	for _, network := range []string{"203.0.113.", "192.0.2."} {
		for _, writes := range []int{0, 1, 5} {
			s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Kubeadm))
			addresses := s.toNewNetwork()
			s.move(addresses)
			assert.Assert(t, s.Try(sim.Apply().WithOutage().KilledIn("cluster/etcd/peers", writes)).Killed)
			for name, address := range addresses {
				addresses[name] = strings.Replace(address, "198.51.100.", network, 1)
			}
			s.move(addresses)
			s.Do(sim.Apply().WithOutage())
			s.assertMoved()
		}
	}
}

func TestThePlanShowsOldAndNewAddresses(t *testing.T) {
	s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	s.move(s.toNewNetwork("cp-1"))
	p := s.Plan()
	assert.Equal(t, p.Step("cluster/state").Changes[0].Detail, "moves 192.0.2.11 -> 198.51.100.11")
	assert.Equal(t, p.Step("cluster/etcd/peers").Changes[0].Detail, "192.0.2.11:2380 -> 198.51.100.11:2380")
	// The others have a quorum, so the member is listed anew before it starts.
	p.AssertOrder("cluster/state", "cluster/etcd/peers", "node/cp-1/etcd", "node/cp-1/move/daemons", "cluster/ready", "cluster/moved")
	assert.Assert(t, !p.Has("node/cp-2/etcd"))

	const advice = "kubeconfigs that name 192.0.2.11:6443 no longer reach the API, which is at 198.51.100.11:6443"
	assert.Assert(t, cmp.Contains(warningsOf(p), advice))
	killIn(t, s.World, sim.Apply(), "cluster/moved")
	assert.Assert(t, cmp.Contains(strings.Join(s.Apply().Notes(), "\n"), advice))

	s.move(s.toNewNetwork("cp-2"))
	assert.Assert(t, !strings.Contains(warningsOf(s.Plan()), "kubeconfigs"))
}

func TestAMoveComesBeforeOtherEdits(t *testing.T) {
	t.Run("an upgrade", func(t *testing.T) {
		s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Kubeadm))
		s.move(s.toNewNetwork())
		s.edit(`"1.35"`, `"1.36"`)
		s.Do(sim.Apply().WithOutage())[0].AssertOrder("cluster/moved", "moved:cluster/backup", "moved:node/cp-1/kube-apiserver")
		s.assertMoved()
		assert.Assert(t, strings.HasPrefix(s.Machine("work-2").Version("kubelet"), "1.36."))
	})
	t.Run("a worker's removal", func(t *testing.T) {
		s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
		s.move(s.toNewNetwork("cp-1", "cp-2", "cp-3"))
		s.edit(fmt.Sprintf(", {name: work-2, address: %s}", s.Machine("work-2").Address()), "")
		// Its pods stop in order only if its kubelet finds the API again.
		s.Do(sim.Apply().WithOutage())[0].AssertOrder("node/work-2/api-balancer", "shrink:node/work-2/drain")
		assert.Assert(t, s.Node("work-2") == nil)
		s.AssertSettled()
	})
	t.Run("a lost member, whose address another has, and a new one", func(t *testing.T) {
		s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
		s.Machine("cp-3").Delete()
		s.edit("{name: cp-3, address: 192.0.2.13}", "{name: cp-4, address: 192.0.2.14}")
		s.move(map[string]string{"cp-1": "192.0.2.13", "cp-2": "192.0.2.15"})
		s.Do(sim.Apply().WithOutage())[0].AssertOrder("cluster/etcd/peers", "node/cp-3/etcd/leave", "node/cp-4/etcd/join")
		s.assertMoved()
		assert.DeepEqual(t, s.EtcdVoters(), []string{"cp-1", "cp-2", "cp-4"})
	})
}

func TestANodeThatMissesAMoveCatchesUp(t *testing.T) {
	for _, away := range []string{"work-2", "cp-3"} {
		s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Kubeadm))
		s.Machine(away).Stop()
		s.move(s.toNewNetwork("cp-1", "cp-2", "work-1"))
		if away != "cp-3" {
			s.move(s.toNewNetwork("cp-3"))
		}
		s.Do(sim.Apply().WithOutage().Skipping())

		s.Machine(away).Start()
		if away == "cp-3" {
			s.move(s.toNewNetwork(away))
		}
		s.Wait(2 * time.Minute)
		s.Apply()
		s.assertMoved()
	}
}

func TestANodeThatDiesDuringItsMoveCanBeSkipped(t *testing.T) {
	for _, name := range []string{"work-2", "cp-3"} {
		s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
		s.move(s.toNewNetwork(name))
		killIn(t, s.World, sim.Apply(), "node/"+name+"/kubelet")
		stop(s.World, name)
		s.Do(sim.Apply().Skipping())
		s.Do(sim.Reboot("work-1").Skipping())
		if name == "cp-3" {
			assertRefused(t, s.World, sim.Renew().Skipping(), "etcd would lose its quorum")
		} else {
			s.Do(sim.Renew().Skipping())
		}
		comeBack(t, s.World, name)
		s.assertMoved()
	}
}

func TestOtherCommandsLeadToApply(t *testing.T) {
	s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	s.move(s.toNewNetwork())
	s.Wait(2 * time.Minute)
	for _, command := range []sim.Command{sim.Renew(), sim.Rotate(pki.CAs), sim.Reboot(), sim.Replace("work-1")} {
		assertRefused(t, s.World, command, "cp-1 (192.0.2.11 -> 198.51.100.11)", "run slipway apply first")
	}
	s.Backup()
	causes := s.Status().Causes
	assert.Equal(t, len(causes), len(s.Machines()), causes)
	assert.Assert(t, cmp.Contains(causes[0].Cause, "192.0.2.11 -> 198.51.100.11"))
	assert.Equal(t, causes[0].Next, "run `slipway apply`")
}

func TestAnAddressInTheClustersOwnRangesIsRefused(t *testing.T) {
	file := sim.Small(sim.Hosts, sim.Plain)
	file.Pods = "10.200.0.0/16"
	s := newSite(t, file)
	s.move(map[string]string{"work-1": "10.200.7.7"})
	assertRefused(t, s.World, sim.Apply(), "work-1 cannot move to 10.200.7.7", "network.pods")
}

func TestARestoreTakesHostsAtTheirNewAddresses(t *testing.T) {
	for _, distribution := range distributions {
		t.Run(distribution, func(t *testing.T) {
			s := newSite(t, sim.HighlyAvailable(sim.Hosts, distribution))
			s.move(s.toNewNetwork())
			s.restart(s.Machines()...)
			if distribution == sim.RKE2 {
				assertRefused(t, s.World, sim.Apply(), "under rke2 a server cannot change", "slipway backup", "then slipway restore")
			}
			s.Do(sim.Restore(s.Backup()))
			s.members = nil
			s.assertMoved()
		})
	}
}

func TestRKE2MovesAgentsAndReplacesServers(t *testing.T) {
	s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.RKE2))
	s.move(s.toNewNetwork("work-1"))
	s.Apply()
	s.assertMoved()

	s.move(s.toNewNetwork("cp-2", "work-2"))
	assertRefused(t, s.World, sim.Apply(), "cp-2 (192.0.2.12 -> 198.51.100.12)", "run slipway replace cp-2")
	s.Do(sim.Replace("cp-2"))
	delete(s.members, "cp-2")
	s.assertMoved()
}

func TestAWorkerThatJoinedByItselfFollowsTheControlPlane(t *testing.T) {
	s := newSite(t, sim.Small(sim.Hosts, sim.Plain))
	s.BootWorker("extra", "192.0.2.99", userDataFor(s.World, "work"))
	s.Wait(2 * time.Minute)
	s.Apply()
	s.move(s.toNewNetwork("cp-1"))
	s.Apply()
	s.assertMoved()

	// It cannot move itself, and does not keep the others from moving.
	s.Machine("extra").MoveTo("203.0.113.99")
	s.move(map[string]string{"cp-1": "203.0.113.11"})
	assertRefused(t, s.World, sim.Apply(), "--skip-unreachable")
	s.Do(sim.Apply().Skipping())
	assert.Assert(t, s.Machine("cp-1").Healthy("kube-apiserver"))
}

func TestARecoveredStateStillKnowsTheOldAddresses(t *testing.T) {
	s := newSite(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	s.move(s.toNewNetwork())
	assert.Assert(t, s.Try(sim.Apply().WithOutage().KilledIn("cluster/etcd/peers", 6)).Killed)
	s.LoseState()
	s.Do(sim.Recover())
	s.Do(sim.Apply().WithOutage())
	s.assertMoved()
}
