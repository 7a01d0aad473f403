package sim

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// These are cases that seeded scenarios found, and that few seeds reach.

func TestACloudClusterShrinksToOneControlPlane(t *testing.T) {
	t.Parallel()
	w := New(t, HighlyAvailable(Cloud, Plain).String())
	create(w)
	w.Edit("count: 3", "count: 1")
	w.Apply().AssertOrder("shrink:node/work-1/kube-proxy", "shrink:node/work-1/api-balancer")
	w.AssertSettled()
	assert.DeepEqual(t, w.Machines(), []string{"cp-1", "work-1", "work-2"})
}

func TestTheRuntimeRestartsWhileASelfJoiningWorkerIsMissing(t *testing.T) {
	t.Parallel()
	w := New(t, with(Small(Cloud, Kubeadm), withSelfJoiningWorkers).String())
	create(w)
	w.Machine("work-1").Delete()
	w.Machine("cp-1").AppendToFile("/etc/containerd/config.toml", "# edited\n")
	w.Machine("cp-1").AppendToFile(manifestOf(apiServer), "# edited\n")
	w.Wait(time.Minute)
	w.Apply().AssertOrder("node/cp-1/containerd", "node/work-1/invite", "machine/work-1")
	w.AssertSettled()
}

func TestRKE2GainsAControlPlaneWhileItsSeparateEtcdRestarts(t *testing.T) {
	t.Parallel()
	w := New(t, SeparateEtcd(Cloud, RKE2).String())
	create(w)
	w.Edit("count: 2", "count: 3")
	w.Apply().AssertOrder("node/etcd-1/rke2-server", "node/cp-3/rke2-server")
	w.AssertSettled()
}

func TestKubeadmIsUpgradedWithTwoEtcdMembers(t *testing.T) {
	t.Parallel()
	f := Small(Local, Kubeadm)
	f.Pool("cp").Count = 2
	w := New(t, f.String())
	create(w)
	w.Edit(`"1.35"`, `"1.36"`)
	w.Apply()
	assert.Equal(t, artifact.Minor(w.Machine("cp-2").Version(kubelet)), "1.36")
}

func TestACordonIsLiftedThoughTheAPIWasDownForThePlan(t *testing.T) {
	t.Parallel()
	w := New(t, Small(Local, RKE2).String())
	create(w)
	w.Edit(`"1.35"`, `"1.36"`)
	assert.Assert(t, w.Try(Apply().KilledIn("node/cp-1/uncordon", 0)).Killed)
	assert.Assert(t, kubeobj.Cordoned(w.Node("cp-1")))
	w.Machine("cp-1").Stop()
	w.Apply()
	assert.Assert(t, !kubeobj.Cordoned(w.Node("cp-1")))
}

func TestTwoControlPlanesChangeTheirType(t *testing.T) {
	t.Parallel()
	w := New(t, SeparateEtcd(Cloud, Plain).String())
	create(w)
	w.Edit("type: cx23", "type: cx33")
	w.Apply()
	w.AssertSettled()
	assert.Equal(t, w.Machine("cp-2").hardware.Type, "cx33")
}

func TestALaterReplacementMayChangeAnEarlierOnesMachine(t *testing.T) {
	t.Parallel()
	for _, distribution := range []string{Plain, RKE2} {
		t.Run("that was dead, under "+distribution, func(t *testing.T) {
			w := New(t, HighlyAvailable(Cloud, distribution).String())
			create(w)
			w.Machine("cp-1").Stop()
			w.Wait(time.Minute)
			w.Edit("type: cx23", "type: cx33")
			w.Apply()
			w.AssertSettled()
		})
	}
	t.Run("that joins through another member", func(t *testing.T) {
		file := SeparateEtcd(Cloud, RKE2)
		w := New(t, file.String())
		create(w)
		file.Pool("etcd").Type = "cx33"
		w.SetFile(file.String())
		w.Apply()
		w.AssertSettled()
	})
}

func TestKubeadmWritesItsRecordsAfterEtcdHasRestarted(t *testing.T) {
	t.Parallel()
	file := Small(Hosts, Kubeadm)
	w := New(t, file.String())
	create(w)
	file.Flags = map[string]map[string]string{"etcd": {"log-level": "warn"}}
	w.SetFile(file.String())
	w.Plan().AssertOrder("node/cp-1/etcd", "node/cp-1/kubeadm-config")
}

// withOneOfEach has one control plane, one etcd member and one worker.
func withOneOfEach(f *File) {
	f.Pool("cp").Count = 1
	f.Pool("etcd").Count = 1
}

func TestTheOnlyRKE2ControlPlaneIsReplacedBesideItsSeparateEtcd(t *testing.T) {
	t.Parallel()
	w := New(t, with(SeparateEtcd(Cloud, RKE2), withOneOfEach).String())
	create(w)
	w.Machine("cp-1").Stop()
	assert.Assert(t, w.Try(Replace("cp-1").KilledIn("cluster/state", 0)).Killed)
	assert.Assert(t, !w.Status().Healthy)
	w.Do(Replace("cp-1"))
	w.AssertSettled()
}

func TestAMachineIsReplacedAtAnotherAddress(t *testing.T) {
	t.Parallel()
	t.Run("deleted", func(t *testing.T) { replaceAfterMovingWorkers(t, Cloud, (*Machine).Delete) })
	t.Run("running", func(t *testing.T) { replaceAfterMovingWorkers(t, Local, func(*Machine) {}) })
}

// replaceAfterMovingWorkers frees a lower address than that of the machine which is then replaced.
func replaceAfterMovingWorkers(t *testing.T, provider Provider, fault func(*Machine)) {
	f := Small(provider, Plain)
	w := New(t, f.String())
	create(w)
	f.Pools = append(f.Pools, Pool{Name: "next", Roles: f.Pool("work").Roles, Count: 1})
	f.Pool("work").Count = 0
	w.SetFile(f.String())
	w.Apply()
	fault(w.Machine("next-1"))
	w.Do(Replace("next-1"))
	w.AssertSettled()
}

// With two members, the one that leaves must start at boot until etcd has let it go. If it boots just after that, it joins again.
func TestAnRKE2ServerRebootsAnywhereInLeavingEtcd(t *testing.T) {
	t.Parallel()
	for _, members := range []int{2, 3} {
		remains := true
		for writes := 0; remains; writes++ {
			remains = false
			t.Run(fmt.Sprintf("%d members, after %d writes", members, writes), func(t *testing.T) {
				remains = rebootWhileLeaving(t, members, writes)
				assert.Assert(t, remains || writes > 0, "the run was not killed")
			})
		}
	}
}

// killWhileLeaving makes an RKE2 cluster, and kills the removal of its last etcd member after that many writes.
func killWhileLeaving(t *testing.T, members, writes int) (_ *World, leaving string) {
	f := Small(Local, RKE2)
	f.Pool("cp").Count = members
	w := New(t, f.String())
	create(w)
	f.Pool("cp").Count--
	w.SetFile(f.String())
	leaving = fmt.Sprint("cp-", members)
	w.Try(Apply().KilledIn("shrink:node/"+leaving+"/etcd/leave", writes))
	return w, leaving
}

// rebootWhileLeaving reboots the leaving machine after that kill. It reports false if the machine was gone by then.
func rebootWhileLeaving(t *testing.T, members, writes int) bool {
	w, leaving := killWhileLeaving(t, members, writes)
	if !slices.Contains(w.Machines(), leaving) {
		return false
	}

	w.Machine(leaving).Stop()
	w.Machine(leaving).Start()
	w.Wait(5 * time.Minute)
	assert.Assert(t, w.Machine("cp-1").Healthy(apiServer))

	w.Apply()
	w.AssertSettled()
	assert.Equal(t, len(w.EtcdVoters()), members-1)
	return true
}

func TestAnUndoneEditIsAppliedAfterAKillBeforeTheFirstSave(t *testing.T) {
	t.Parallel()
	for writes := range 8 {
		t.Run(fmt.Sprint("after ", writes, " writes"), func(t *testing.T) {
			f := Small(Local, Plain)
			first := f.String()
			w := New(t, first)
			create(w)
			f.Pool("work").Count++
			w.SetFile(f.String())
			w.Apply()
			w.SetFile(first)
			assert.Assert(t, w.Try(Apply().KilledAfter(writes)).Killed)
			w.Apply()
			w.AssertSettled()
		})
	}
}

func TestReplacingBothOfTwoEtcdMembersGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"node/cp-2/etcd/leave", "node/cp-2/forget", "cluster/state", "node/cp-2/etcd"} {
		for writes := range 3 {
			t.Run(fmt.Sprint(step, " after ", writes, " writes"), func(t *testing.T) {
				f := Small(Local, Plain)
				f.Pool("cp").Count = 2
				w := New(t, f.String())
				create(w)
				assert.Assert(t, w.Try(Replace("cp-2", "cp-1").KilledIn(step, writes)).Killed)
				old := w.Machine("cp-1").ID()
				w.Do(Replace("cp-2", "cp-1"))
				w.AssertSettled()
				assert.Assert(t, w.Machine("cp-1").ID() != old)
			})
		}
	}
}

func TestAnRKE2ServerRejoinsEtcdJustBeforeItIsStopped(t *testing.T) {
	t.Parallel()
	w, leaving := killWhileLeaving(t, 2, 4)
	assert.DeepEqual(t, w.EtcdVoters(), []string{"cp-1"})

	// The server comes up after slipway has listed the members: as it saves the state before stopping that server.
	m := w.Machine(leaving)
	rejoin := func() {
		m.stop(etcdServer)
		assert.Check(t, m.startUnit(rke2ServerUnit))
		m.daemons[rke2Supervisor].listensAt = w.now
		m.superviseRKE2()
		assert.Check(t, len(w.latestEtcd().Members) == 2, "it has not joined again")
		// This change of members is not the run's.
		w.run.disruption.changing = ""
	}
	command := Apply()
	command.tamper = func(p *plan.Plan) {
		step := &p.Steps[slices.Index(plan.IDs(p.Steps), "node/cp-2/etcd/leave")]
		leave := step.Run
		step.Run = func(ctx context.Context) error {
			go onNextSave(w, rejoin)
			return leave(ctx)
		}
	}
	w.Do(command)
	assert.Equal(t, len(w.latestEtcd().Members), 1)
	w.AssertSettled()
}

// onNextSave calls event, with the world locked, within a millisecond of the run's next save of the state.
func onNextSave(w *World, event func()) {
	var before []byte
	w.run.peek(func() { before = w.State() })
	for saved := false; !saved; time.Sleep(time.Millisecond) {
		w.run.peek(func() {
			saved = !bytes.Equal(w.State(), before)
			if saved {
				event()
			}
		})
	}
}

// An RKE2 server without etcd does not start while the member that it joins through is gone.
func TestADeadEtcdNodeIsReplacedAfterTheControlPlanesHaveRebooted(t *testing.T) {
	t.Parallel()
	for _, provider := range []Provider{Local, Cloud, Hosts} {
		t.Run(fmt.Sprint(provider), func(t *testing.T) {
			w := New(t, SeparateEtcd(provider, RKE2).String())
			create(w)
			if provider == Hosts {
				w.Machine("etcd-1").Reinstall()
			} else {
				w.Machine("etcd-1").Delete()
			}
			for _, name := range []string{"cp-1", "cp-2"} {
				w.Machine(name).Stop()
				w.Machine(name).Start()
			}
			assert.Assert(t, !w.Machine("cp-1").Healthy(apiServer))
			w.Do(Replace("etcd-1"))
			w.AssertSettled()
		})
	}
}

// A kubelet stops etcd seconds after its manifest has gone, which may be during the next run.
func TestStatusIsNotBlamedForAKilledRestore(t *testing.T) {
	t.Parallel()
	for writes := range 4 {
		t.Run(fmt.Sprint("after ", writes, " writes"), func(t *testing.T) {
			w := New(t, HighlyAvailable(Local, Kubeadm).String())
			create(w)
			assert.Assert(t, w.Try(Restore(w.Backup()).KilledIn("node/cp-3/restore/data", writes)).Killed)
			w.Status()
		})
	}
}
