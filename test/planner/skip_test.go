package planner

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/pki"
	"slipway/internal/report"
	"slipway/test/sim"
)

// comeBack starts the machine, and demands that one apply leaves nothing to do.
func comeBack(t *testing.T, w *sim.World, name string) *sim.Plan {
	t.Helper()
	w.Machine(name).Start()
	w.Wait(time.Minute)
	p := w.Apply()
	w.AssertSettled()
	w.Wait(time.Minute)
	status := w.Status()
	assert.Check(t, status.Healthy, status.Problems)
	assert.Check(t, !w.SavedState().Nodes[name].IsBehind())
	return p
}

// owedTo returns what status says that the node is owed.
func owedTo(w *sim.World, name string) string {
	nodes := w.Status().Nodes
	i := slices.IndexFunc(nodes, func(n report.NodeStatus) bool { return n.Name == name })
	return strings.Join(nodes[i].Owed, "; ")
}

func TestEachRefusalOverADeadWorkerNamesTheFlag(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	stop(w, "work-2")
	for _, command := range []sim.Command{sim.Apply(), sim.Renew(), sim.Rotate(pki.CAs), sim.Reboot("work-1"), sim.Replace("cp-3")} {
		assertRefused(t, w, command, "--skip-unreachable to go on without work-2")
		w.Do(command.Skipping())
	}
	comeBack(t, w, "work-2")
}

func TestASkippedWorkerChangesNothingOnTheOthers(t *testing.T) {
	for _, provider := range []sim.Provider{sim.Hosts, sim.Cloud, sim.Local} {
		for _, distribution := range distributions {
			w := created(t, sim.HighlyAvailable(provider, distribution))
			stop(w, "work-2")
			p := preview(t, w, sim.Apply().Skipping())
			assert.Check(t, p.Empty(), "%s, %s: %s", provider, distribution, p.Outline())
			assert.Check(t, cmp.Contains(warningsOf(p), "work-2 is left out"))
		}
	}
}

func TestAWorkerCatchesUpOnAllThatItMissed(t *testing.T) {
	for _, distribution := range ownKeys {
		t.Run(distribution, func(t *testing.T) {
			f := sim.HighlyAvailable(sim.Hosts, distribution)
			w := created(t, f)
			stop(w, "work-2")
			f.SetFlag("kubelet", "log-level", "2")
			f.Version = "1.36"
			w.SetFile(f.String())
			w.Do(sim.Apply().Skipping())
			assert.Check(t, preview(t, w, sim.Apply().Skipping()).Empty())
			w.Do(sim.Rotate(pki.CAs).Skipping())
			for _, owed := range []string{"cluster file", "upgrade from Kubernetes 1.35", "new CAs"} {
				assert.Check(t, cmp.Contains(owedTo(w, "work-2"), owed))
			}

			comeBack(t, w, "work-2")
			assert.Equal(t, w.Machine("work-2").Version("kubelet"), w.Machine("work-1").Version("kubelet"))
			assert.Equal(t, owedTo(w, "work-2"), "")
		})
	}
}

// Neither leaves a trace in the node's files.
func TestAWorkerCatchesUpOnARenewalAndOnTokens(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	old := w.SavedState().Certificates["work-2/kubelet"]
	stop(w, "work-2")
	w.Do(sim.Renew().Skipping())
	comeBack(t, w, "work-2")
	renewed := w.SavedState().Certificates["work-2/kubelet"]
	assert.Check(t, old.Cert != "" && renewed.Cert != old.Cert)

	w.Machine("work-2").BreakSSH()
	p := w.Do(sim.Rotate(pki.ServiceAccount).Skipping())[0]
	assert.Check(t, cmp.Contains(warningsOf(p), "the Node of work-2 is still Ready"))
	w.Machine("work-2").Stop()
	assert.Check(t, comeBack(t, w, "work-2").Has("node/work-2/kubelet"))
}

func TestAMachineThatMissesLoginKeysGetsTheNewestBeforeAnyOtherKey(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Cloud, sim.Plain))
	stop(w, "work-2")
	assertRefused(t, w, sim.RotateLoginKey(), "--skip-unreachable")
	w.Do(sim.RotateLoginKey().Skipping())
	w.Do(sim.RotateLoginKey().Skipping())
	w.Do(sim.Renew().Skipping())
	assert.Check(t, cmp.Contains(owedTo(w, "work-2"), "login key"))

	comeBack(t, w, "work-2").AssertOrder("node/work-2/login", "node/work-2/kubelet")
	present, err := pki.SSHPublicKey(w.SavedState().LoginKey)
	assert.NilError(t, err)
	assert.DeepEqual(t, w.Machine("work-2").LoginKeys(), []string{present})
}

func TestASkippedWorkerTakesNoPodsOfADrain(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	stop(w, "work-2")
	p := w.Do(sim.Reboot("work-1").Skipping())[0]
	assert.Check(t, p.Has("node/work-1/reboot") && !p.Has("node/work-1/drain"))
	assert.Check(t, !w.Node("work-1").Spec.Unschedulable)
}

func TestASkippedKubeletStaysWithinTheSkew(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Plain)
	f.Version = "1.33"
	w := created(t, f)
	stop(w, "work-2")
	for _, f.Version = range []string{"1.34", "1.35", "1.36"} {
		w.SetFile(f.String())
		w.Do(sim.Apply().Skipping())
	}
	w.Edit("1.36", "1.37")
	assertRefused(t, w, sim.Apply().Skipping(), "work-2 last ran 1.33", "put this upgrade off, bring work-2 back")
	w.Machine("work-2").Start()
	assertRefused(t, w, sim.Apply(), "work-2 last ran 1.33", "put this upgrade off, and run slipway apply")
	w.Machine("work-2").Stop()
	w.Edit("1.37", "1.36")
	comeBack(t, w, "work-2")
}

func TestOneOfThreeControlPlanesIsSkippedUnlessEtcdOrTheKeysNeedIt(t *testing.T) {
	for _, distribution := range ownKeys {
		t.Run(distribution, func(t *testing.T) {
			f := sim.HighlyAvailable(sim.Hosts, distribution)
			w := created(t, f)
			stop(w, "cp-1")
			f.SetFlag("apiServer", "log-level", "2")
			w.SetFile(f.String())
			w.Do(sim.Apply().Skipping())
			w.Do(sim.Reboot("work-1").Skipping())

			const costsQuorum = "etcd would lose its quorum"
			assertRefused(t, w, sim.Renew().Skipping(), costsQuorum)
			assertRefused(t, w, sim.Rotate(pki.CAs).Skipping(), costsQuorum)
			assertRefused(t, w, sim.Reboot().Skipping(), costsQuorum)
			assertRefused(t, w, sim.Rotate(pki.Encryption).Skipping(), "cannot be rotated without cp-1")
			assertRefused(t, w, sim.Rotate(pki.ServiceAccount).Skipping(), "cannot be rotated without cp-1")
			w.Edit("1.35", "1.36")
			assertRefused(t, w, sim.Apply().Skipping(), "cannot be upgraded without cp-1")
			f.Pool("cp").Count = 4
			w.SetFile(f.String())
			assertRefused(t, w, sim.Apply().Skipping(), "members cannot change without cp-1")

			f.Pool("cp").Count = 3
			w.SetFile(f.String())
			comeBack(t, w, "cp-1")
		})
	}
}

func TestOneOfFiveControlPlanesCanMissARotationOfTheCAs(t *testing.T) {
	for _, distribution := range ownKeys {
		f := sim.HighlyAvailable(sim.Hosts, distribution)
		f.Pool("cp").Count = 5
		w := created(t, f)
		stop(w, "cp-2")
		w.Do(sim.Rotate(pki.CAs).Skipping())
		comeBack(t, w, "cp-2")
		assert.Check(t, slices.Contains(w.EtcdVoters(), "cp-2"))
	}
}

func TestNoQuorumIsNotSkipped(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	stop(w, "cp-1", "cp-2")
	_, err := w.TryPlan()
	assert.Check(t, err != nil && !strings.Contains(err.Error(), "--skip-unreachable"), err)
	assertRefused(t, w, sim.Apply().Skipping(), "etcd has no quorum without cp-1, cp-2")
}

// Its removal needs the API, and the API needs new certificates.
func TestADeadControlPlaneDoesNotHoldUpRenewalAfterExpiry(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	stop(w, "cp-3")
	w.Wait(400 * day)
	assertRefused(t, w, sim.Renew(), "--skip-unreachable to go on without cp-3")
	assert.Check(t, preview(t, w, sim.Renew().Skipping()).Has("node/cp-1/etcd"))
}

func TestARestoreGivesANodeTheKeysThatItMissed(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Cloud, sim.Plain))
	backup := w.Backup()
	old := w.SavedState().Certificates["work-2/kubelet"]
	stop(w, "work-2")
	w.Do(sim.RotateLoginKey().Skipping())
	w.Do(sim.Renew().Skipping())
	w.Machine("work-2").Start()

	w.Do(sim.Restore(backup))
	w.AssertSettled()
	present, err := pki.SSHPublicKey(w.SavedState().LoginKey)
	assert.NilError(t, err)
	assert.DeepEqual(t, w.Machine("work-2").LoginKeys(), []string{present})
	assert.Check(t, w.SavedState().Certificates["work-2/kubelet"].Cert != old.Cert)
	assert.Check(t, !w.SavedState().Nodes["work-2"].IsBehind())
}
