package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/pki"
)

// event is something that happens to a working cluster, together with the commands that answer it.
type event struct {
	name     string
	possible func(*scenario) bool
	happen   func(*scenario)
}

var allEvents = []event{
	{"a setting changes", always, (*scenario).changeSetting},
	{"a setting breaks a service", always, (*scenario).breakService},
	{"a node drifts", always, (*scenario).drift},
	{"machines stop", makesMachines, (*scenario).stopMachines},
	{"a worker's machine is deleted", makesWorkers, (*scenario).deleteWorker},
	{"the workers are scaled", always, (*scenario).scaleWorkers},
	{"the control planes or etcd are scaled", always, (*scenario).scaleServers},
	{"two pools are scaled at once", always, (*scenario).scaleBoth},
	{"the workers move to a new pool", hasOnlyFirstWorkers, (*scenario).moveWorkers},
	{"a broken node is removed", canShrink, (*scenario).removeBrokenNode},
	{"Kubernetes is upgraded", always, (*scenario).upgrade},
	{"Kubernetes is upgraded as a broken worker is removed", hasSpareWorker, (*scenario).upgradeWithoutWorker},
	{"etcd is upgraded", hasOldEtcd, (*scenario).upgradeEtcd},
	{"etcd fills", always, (*scenario).fillEtcd},
	{"a pool's type changes", onCloud, (*scenario).changeType},
	{"a sound node is replaced", canReplace, (*scenario).replaceSoundNode},
	{"a dead node is replaced", canReplaceDead, (*scenario).replaceDeadNode},
	{"the only control plane is out for its replacement", hasLoneControlPlane, (*scenario).replaceLoneControlPlane},
	{"every control plane is stopped and outdated", hasSeparateEtcdOnCloud, (*scenario).outdateStoppedControlPlanes},
	{"nodes are rebooted", always, (*scenario).reboot},
	{"certificates are renewed", always, func(s *scenario) { s.finish(Renew()) }},
	{"work goes on while a node is off", canShrink, (*scenario).workWithoutNode},
	{"keys are rotated", always, (*scenario).rotate},
	{"a backup is restored in place", always, (*scenario).restoreInPlace},
	{"a backup is restored on new machines", always, (*scenario).restoreAnew},
}

func always(*scenario) bool           { return true }
func onCloud(s *scenario) bool        { return s.wanted.Provider == Cloud }
func makesMachines(s *scenario) bool  { return s.wanted.Provider != Hosts }
func makesWorkers(s *scenario) bool   { return makesMachines(s) && s.wanted.Pool("work").Count > 0 }
func hasSpareWorker(s *scenario) bool { return s.wanted.Pool("work").Count > 1 }
func hasOldEtcd(s *scenario) bool     { return strings.HasPrefix(s.wanted.Etcd, "3.5") }
func canShrink(s *scenario) bool      { return len(s.shrinkablePools()) > 0 }
func canReplace(s *scenario) bool     { return len(s.replaceableNodes(false)) > 0 }
func canReplaceDead(s *scenario) bool { return len(s.replaceableNodes(true)) > 0 }

func hasSeparateEtcdOnCloud(s *scenario) bool { return s.wanted.Pool("etcd") != nil && onCloud(s) }

func hasLoneControlPlane(s *scenario) bool {
	return s.wanted.Pool("etcd") != nil && s.wanted.Pool("cp").Count == 1
}

func hasOnlyFirstWorkers(s *scenario) bool {
	return s.wanted.Pool("work").Count > 0 && s.wanted.Pool("next") == nil
}

// noPodRange is in slipway's refusals of more nodes than there is room for.
const noPodRange = "network.pods"

func (s *scenario) anyMachine() *Machine { return s.Machine(pick(s, s.wanted.allNodes()...)) }

func (s *scenario) anyComponent() string {
	return pick(s, "etcd", "apiServer", "controllerManager", "scheduler", "kubelet", "kubeProxy")
}

func (s *scenario) changeSetting() {
	s.applyEdit(func(f *File) {
		for range pick(s, 1, 1, 3) {
			f.SetFlag(s.anyComponent(), "log-level", strconv.Itoa(s.random.Int()))
		}
	})
}

// breakService expects the apply to fail, and the next one to succeed once the edit is undone.
func (s *scenario) breakService() {
	component := pick(s, "etcd", "apiServer", "controllerManager", "scheduler", "kubelet")
	s.wanted.SetFlag(component, BadFlag, "true")
	s.SetFile(s.wanted.String())
	if result := s.Try(Apply()); result.Err == nil {
		s.fatalf("slipway apply has accepted a flag that ends %s", component)
	}
	delete(s.wanted.Flags, component)
	s.Wait(30 * time.Second)
	s.apply()
}

func (s *scenario) drift() {
	m := s.anyMachine()
	unit := pick(s, slices.Sorted(maps.Keys(m.units))...)
	if s.oneIn(2) {
		m.StopUnit(unit)
	} else {
		m.AppendToFile(unitDir+unit, "# edited\n")
	}
	s.waitForNotice()
	s.apply()
}

// waitForNotice waits a moment, or for so long that Kubernetes has noticed a fault.
func (s *scenario) waitForNotice() { s.Wait(pick(s, 5*time.Second, 2*time.Minute)) }

func (s *scenario) stopMachines() {
	for range pick(s, 1, 1, 2, 5) {
		s.anyMachine().Stop()
	}
	s.waitForNotice()
	s.requireStatus()
	s.apply()
}

func (s *scenario) deleteWorker() {
	s.Machine(pick(s, s.wanted.Pool("work").Nodes()...)).Delete()
	s.waitForNotice()
	s.apply()
}

// resize gives the pool another of the counts.
func (s *scenario) resize(pool *Pool, counts ...int) {
	pool.Count = pick(s, slices.DeleteFunc(counts, func(count int) bool { return count == pool.Count })...)
}

func (s *scenario) resizeServers(f *File) { s.resize(pick(s, f.Pool("cp"), f.etcdPool()), 1, 2, 3) }

func (s *scenario) scaleWorkers() {
	s.applyEdit(func(f *File) { s.resize(f.Pool("work"), 1, 2, 3, 4) }, noPodRange)
}

func (s *scenario) scaleServers() { s.applyEdit(s.resizeServers, noPodRange) }

func (s *scenario) scaleBoth() {
	s.applyEdit(func(f *File) {
		s.resize(f.Pool("work"), 1, 2, 3)
		s.resizeServers(f)
	}, noPodRange)
}

// moveWorkers needs pod ranges for the old nodes and the new ones at once.
func (s *scenario) moveWorkers() {
	s.applyEdit(func(f *File) {
		next := *f.Pool("work")
		next.Name = "next"
		f.Pool("work").Count = 0
		f.Pools = append(f.Pools, next)
	}, noPodRange)
}

// shrinkablePools can lose a dead node, and keep etcd's quorum and every role.
func (s *scenario) shrinkablePools() []string {
	var names []string
	for _, pool := range s.wanted.Pools {
		if pool.Count > 2 || pool.Count > 1 && !slices.Contains(pool.Roles, config.Etcd) {
			names = append(names, pool.Name)
		}
	}
	return names
}

// breakLastNode makes the pool's last node dead or hard to reach.
func (s *scenario) breakLastNode(pool string) {
	nodes := s.wanted.Pool(pool).Nodes()
	m := s.Machine(nodes[len(nodes)-1])
	faults := []func(){m.Stop, m.Stop, m.BreakSSH, func() { m.SlowSSH(8 * time.Second) }}
	if makesMachines(s) {
		faults = append(faults, m.Delete)
	}
	pick(s, faults...)()
	s.waitForNotice()
}

func (s *scenario) removeBrokenNode() {
	pool := pick(s, s.shrinkablePools()...)
	s.breakLastNode(pool)
	nodes := s.wanted.Pool(pool).Nodes()
	s.wanted.Pool(pool).Count--
	s.SetFile(s.wanted.String())
	if _, err := s.TryPlan(); err != nil && strings.Contains(err.Error(), "would join etcd again") {
		s.Machine(nodes[len(nodes)-1]).Stop()
	}
	s.apply()
}

func nextMinor(f *File) { f.Version = artifact.MinorsAfter(f.Version, "1.99")[0] }

// etcdTooOld is kubeadm's refusal of Kubernetes 1.36 on etcd 3.5.
const etcdTooOld = "cannot start etcd"

func (s *scenario) upgrade() { s.applyEdit(nextMinor, etcdTooOld) }

func (s *scenario) upgradeWithoutWorker() {
	s.breakLastNode("work")
	s.wanted.Pool("work").Count--
	s.upgrade()
}

func (s *scenario) upgradeEtcd() {
	s.applyEdit(func(f *File) {
		f.Etcd = "3.6.18"
		if s.oneIn(3) {
			nextMinor(f)
		}
	})
}

// fillEtcd takes etcd to its quota. Where half of that is history, any other change must make room for itself.
func (s *scenario) fillEtcd() {
	c := s.latestEtcd()
	quota := c.leader.quota()
	room := quota - c.objects - c.history
	if s.oneIn(3) {
		s.WriteToEtcd(room, 0)
		s.waitForNotice()
		s.applyEdit(func(f *File) { f.SetFlag("etcd", "quota-backend-bytes", strconv.FormatInt(2*quota, 10)) })
	} else {
		s.WriteToEtcd(0, room)
		s.waitForNotice()
		s.requireStatus()
		changes := []func(){s.apply, s.changeSetting, s.scaleBoth, s.upgrade, func() { s.finish(Renew()) }}
		if canReplace(s) {
			changes = append(changes, s.replaceSoundNode)
		}
		if canReplaceDead(s) {
			changes = append(changes, s.replaceDeadNode)
		}
		if canShrink(s) {
			changes = append(changes, s.removeBrokenNode)
		}
		pick(s, changes...)()
	}
	// A later event may put the quota back.
	s.DeleteFromEtcd(s.latestEtcd().objects)
	s.CompactEtcd()
	s.apply()
}

func (s *scenario) changeType() {
	pool := pick(s, s.wanted.Pools...)
	if s.oneIn(3) {
		// Without etcd, all of a pool may be down.
		stopped := pool.Nodes()
		if slices.Contains(pool.Roles, config.Etcd) {
			stopped = stopped[:(pool.Count-1)/2]
		}
		for _, name := range stopped {
			s.Machine(name).Stop()
		}
		s.waitForNotice()
	}
	edit := func(f *File) { f.Pool(pool.Name).Type = fmt.Sprint("cx", s.random.Int32()) }
	s.applyEdit(edit, "it is the only", "no control plane is in service")
}

// replaceableNodes are those that the cluster can do without. It can do without its only control plane if that is dead.
func (s *scenario) replaceableNodes(dead bool) []string {
	var names []string
	for _, pool := range s.wanted.Pools {
		needed := 1
		switch {
		case slices.Contains(pool.Roles, config.Etcd) && dead:
			needed = 3
		case slices.Contains(pool.Roles, config.Etcd), slices.Contains(pool.Roles, config.ControlPlane) && !dead:
			needed = 2
		}
		if pool.Count >= needed {
			names = append(names, pool.Nodes()...)
		}
	}
	return names
}

func (s *scenario) replaceSoundNode() {
	candidates := s.replaceableNodes(false)
	names := []string{pick(s, candidates...)}
	if s.oneIn(5) {
		names = append(names, pick(s, candidates...))
	}
	s.finish(Replace(names...))
}

func (s *scenario) replaceDeadNode() {
	name := pick(s, s.replaceableNodes(true)...)
	s.loseMachine(name)
	s.finishReplacing(name)
}

// replaceLoneControlPlane is killed between the removal and the return, while the state has no control plane.
func (s *scenario) replaceLoneControlPlane() {
	s.loseMachine("cp-1")
	if result := s.Try(Replace("cp-1").KilledIn("cluster/state", 0)); !result.Killed {
		s.fatalf("slipway replace ended before its return: %v", result.Err)
	}
	s.requireStatus()
	s.finishReplacing("cp-1")
}

// outdateStoppedControlPlanes expects a refusal, since slipway would have to delete them all before it could make one.
func (s *scenario) outdateStoppedControlPlanes() {
	pool := s.wanted.Pool("cp")
	for _, name := range pool.Nodes() {
		s.Machine(name).Stop()
	}
	s.waitForNotice()
	present := pool.Type
	pool.Type = "cx0"
	s.SetFile(s.wanted.String())
	if _, err := s.TryPlan(); fail.KindOf(err) != fail.Refused {
		s.fatalf("slipway plan does not refuse to replace every control plane at once: %v", err)
	}
	pool.Type = present
	s.apply()
}

func (s *scenario) loseMachine(name string) {
	m := s.Machine(name)
	if makesMachines(s) {
		pick(s, m.Stop, m.Delete)()
	} else {
		m.Reinstall()
	}
	s.waitForNotice()
}

func (s *scenario) finishReplacing(name string) {
	result := s.runToEnd(Replace(name))
	// A run that is killed as it unlocks has finished. To repeat it asks for another replacement, which the only control plane cannot have.
	isNew := s.machineNamed(name).healthy(apiServer)
	if result.Err != nil && isNew && strings.Contains(result.Err.Error(), "add or repair another control plane first") {
		result.Err = nil
	}
	s.requireSuccess(Replace(name), result)
}

func (s *scenario) reboot() {
	if s.oneIn(2) {
		s.finish(Reboot())
	} else {
		s.finish(Reboot(s.anyMachine().name()))
	}
}

func (s *scenario) rotate() {
	rotations := []Command{Rotate(pki.Encryption), RotateLoginKey()}
	if s.wanted.Distribution != RKE2 {
		rotations = append(rotations, Rotate(pki.CAs), Rotate(pki.ServiceAccount))
	}
	s.finish(pick(s, rotations...))
}

func (s *scenario) restoreInPlace() {
	backup := s.Backup()
	if s.oneIn(2) {
		members := s.wanted.etcdPool().Nodes()
		for _, name := range members[:len(members)/2+1] {
			s.Machine(name).LoseEtcdData()
		}
		if _, err := s.TryPlan(); fail.KindOf(err) != fail.Refused {
			s.fatalf("slipway plan does not refuse members that have lost their data: %v", err)
		}
	}
	s.finish(Restore(backup))
}

func (s *scenario) restoreAnew() {
	backup := s.Backup()
	s.destroy()
	s.finish(Restore(backup))
}
