package planner

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/pki"
	"slipway/test/sim"
)

const (
	// quota is etcd's default.
	quota      = 2 << 30
	clearAlarm = "cluster/etcd/alarm"
)

func defragment(node string) string { return "node/" + node + "/etcd/defragment" }

func setQuota(w *sim.World, f *sim.File, bytes int64) {
	f.SetFlag("etcd", "quota-backend-bytes", strconv.FormatInt(bytes, 10))
	w.SetFile(f.String())
}

// fill takes etcd to its quota, with that many bytes of objects and the rest as history.
func fill(t *testing.T, w *sim.World, objects int64) {
	t.Helper()
	w.WriteToEtcd(objects, quota-objects)
	w.Wait(time.Minute)
	assert.Assert(t, !w.Status().Healthy)
}

func etcdWarnings(w *sim.World) string {
	isOther := func(warning string) bool { return !strings.Contains(warning, "etcd takes") }
	return strings.Join(slices.DeleteFunc(w.Status().Warnings, isOther), "\n")
}

func TestStatusOfAFullEtcd(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Plain)
	f.Extra = "snapshots: {every: 10s}\n"
	w := created(t, f)
	fill(t, w, quota/2)
	w.Wait(time.Minute)
	status := w.Status()
	assert.Assert(t, cmp.Len(status.Causes, 1))
	assert.Check(t, cmp.Equal(status.Causes[0].Node, "cp-1"))
	assert.Check(t, cmp.Equal(status.Causes[0].Next, "run `slipway apply`, which compacts and defragments etcd"))
	assert.Check(t, cmp.Contains(strings.Join(status.Warnings, "\n"), "cp-2: scheduled snapshots have stopped: the newest is 2m"))
}

func TestCorruptEtcdIsRestored(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	backup := w.Backup()
	w.Machine("cp-2").CorruptEtcd()
	causes := w.Status().Causes
	assert.Assert(t, cmp.Len(causes, 1))
	assert.Check(t, cmp.Equal(causes[0].Node, "cp-2"))
	assert.Check(t, cmp.Contains(causes[0].Next, "slipway restore"))
	assertRefused(t, w, sim.Replace("cp-2"), "members' data differ", "slipway restore")
	assert.ErrorContains(t, w.Try(sim.Backup(backup+".later")).Err, "a backup might hold the damage")
	w.Do(sim.Restore(backup))
	w.AssertSettled()
}

func TestUpkeepIsRefusedWithoutAMember(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	fill(t, w, quota/2)
	stop(w, "cp-2")
	assertRefused(t, w, sim.Apply().Skipping(), "only while all its members are healthy", "bring cp-2 back")
}

func TestFullEtcdIsDefragmentedLeaderLast(t *testing.T) {
	for _, distribution := range distributions {
		t.Run(distribution, func(t *testing.T) {
			f := sim.HighlyAvailable(sim.Hosts, distribution)
			w := created(t, f)
			fill(t, w, quota)
			w.DeleteFromEtcd(quota / 2)
			leader := w.EtcdLeader()
			followers := slices.DeleteFunc(f.Pool("cp").Nodes(), func(name string) bool { return name == leader })
			// A new worker needs writes, and so does the check of a changed scheduler.
			f.Pool("work").Count++
			f.SetFlag("scheduler", "v", "2")
			w.SetFile(f.String())
			w.Apply().AssertOrder(defragment(followers[0]), defragment(followers[1]), defragment(leader), clearAlarm, "cluster/state")
			w.AssertSettled()
		})
	}
}

func TestLargerQuotaBringsWritesBack(t *testing.T) {
	for _, distribution := range distributions {
		for name, shape := range map[string]func(sim.Provider, string) *sim.File{
			"one": sim.Small, "three": sim.HighlyAvailable, "separate": sim.SeparateEtcd,
		} {
			t.Run(distribution+"/"+name, func(t *testing.T) {
				f := shape(sim.Hosts, distribution)
				w := created(t, f)
				fill(t, w, quota)
				setQuota(w, f, 2*quota)
				f.Pool("work").Count++
				w.SetFile(f.String())
				w.Apply().AssertOrder(clearAlarm, "cluster/ready")
				w.AssertSettled()
			})
		}
	}
}

func TestEtcdFilledByObjectsSaysSo(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	fill(t, w, quota/100*99)
	const advice = `set quota-backend-bytes to "4294967296" under kubernetes.extraArgs.etcd, or delete objects with kubectl`
	err := w.Try(sim.Apply()).Err
	assert.ErrorContains(t, err, "etcd is still full")
	assert.ErrorContains(t, err, advice)

	// Nothing is tried a second time.
	assertRefused(t, w, sim.Apply(), "live objects take 2028 MiB of its quota of 2048 MiB", advice)
	assert.Check(t, cmp.Contains(w.Status().Causes[0].Next, advice))

	w.DeleteFromEtcd(quota / 10)
	w.Apply()
	w.AssertSettled()
}

func TestCrowdedEtcdIsDefragmentedOnlyIfThatHelps(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	w.WriteToEtcd(quota/100*79, 0)
	w.DeleteFromEtcd(quota / 2)
	w.CompactEtcd()
	assert.Assert(t, w.Plan().Empty(), "it is not near its quota")
	assert.Check(t, cmp.Equal(etcdWarnings(w), ""))

	w.WriteToEtcd(quota/100*56, 0)
	assert.Assert(t, w.Plan().Empty(), "it has no free space")
	assert.Check(t, cmp.Contains(etcdWarnings(w), "cp-3: etcd takes 1741 MiB of its quota of 2048 MiB; set quota-backend-bytes"))

	w.DeleteFromEtcd(quota / 4)
	w.CompactEtcd()
	assert.Check(t, cmp.Contains(etcdWarnings(w), "run `slipway apply`, which gives back the 512 MiB that are free"))
	p := w.Apply()
	assert.Check(t, cmp.Equal(etcdWarnings(w), ""))
	assert.Assert(t, p.Has(defragment("cp-1")) && p.Has(defragment("cp-2")) && p.Has(defragment("cp-3")) && !p.Has(clearAlarm))
	w.AssertSettled()
}

func TestQuotaBelowTheDataIsRefused(t *testing.T) {
	f := sim.Small(sim.Hosts, sim.Plain)
	w := created(t, f)
	w.WriteToEtcd(quota/4, quota/4)
	w.CompactEtcd()
	setQuota(w, f, quota/4)
	assertRefused(t, w, sim.Apply(), "would take 512 MiB of its quota of 512 MiB", `"1073741824"`)

	setQuota(w, f, quota/2)
	w.Apply().AssertOrder(defragment("cp-1"), "node/cp-1/etcd")
	w.AssertSettled()
}

func TestALowerQuotaNeverFillsEtcd(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Plain)
	f.Pool("cp").Count = 5
	w := created(t, f)
	// The file is larger than the new quota, by less than is otherwise worth freeing.
	const lower = quota / 2
	w.WriteToEtcd(lower/100*93, lower/100*9)
	w.CompactEtcd()
	setQuota(w, f, lower)

	stop(w, "cp-2")
	assertRefused(t, w, sim.Apply().Skipping(), "must be defragmented to fit", "put this edit off")
	comeBack(t, w, "cp-2").AssertOrder(defragment("cp-1"), "node/cp-1/etcd")
}

func TestAMemberIsNotDefragmentedOntoAFullDisk(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Plain)
	w := created(t, f)
	w.WriteToEtcd(quota/2, quota/100*35)
	w.CompactEtcd()
	w.Machine("cp-2").FillDisk()
	w.Apply()
	p := w.Plan()
	assert.Check(t, p.Has(defragment("cp-2")) && !p.Has(defragment("cp-1")) && !p.Has(defragment("cp-3")), p.Outline())

	w.WriteToEtcd(0, quota/2)
	assert.ErrorContains(t, w.Try(sim.Apply()).Err, "defragmenting etcd needs 1088 MiB, and the disk at / has 0.0 MiB free")
}

func TestUpkeepWaitsForAMemberThatIsDown(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Cloud, sim.Plain))
	fill(t, w, quota/2)
	stop(w, "cp-2")
	w.Apply().AssertOrder("node/cp-2/etcd", defragment("cp-2"), clearAlarm)
	w.AssertSettled()
}

func TestEtcdThatWasDownTurnsOutFull(t *testing.T) {
	w := created(t, sim.Small(sim.Cloud, sim.Plain))
	fill(t, w, quota/2)
	stop(w, "cp-1")
	assert.ErrorContains(t, w.Try(sim.Apply()).Err, "run slipway apply, which makes room")
	w.Apply()
	w.AssertSettled()
}

func TestEtcdThatFillsDuringARunIsNotCalledReady(t *testing.T) {
	f := sim.Small(sim.Hosts, sim.Plain)
	w := created(t, f)
	f.SetFlag("scheduler", "v", "2")
	w.SetFile(f.String())
	filling := w.During(sim.Apply(), "cluster/ready", func() { w.WriteToEtcd(0, quota) })
	assert.ErrorContains(t, w.Try(filling).Err, "etcd is full and refuses writes")
}

func TestFullEtcdUnderAStoppedRKE2Server(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.RKE2))
	fill(t, w, quota/2)
	w.Machine("cp-1").StopUnit("rke2-server.service")
	w.Apply().AssertOrder("node/cp-1/rke2-server", defragment("cp-1"), clearAlarm)
	w.AssertSettled()
}

func TestUpkeepSurvivesKills(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Hosts, sim.Plain))
	fill(t, w, quota/2)
	first := w.Plan().Steps[0].ID
	assert.Assert(t, strings.HasSuffix(first, "/defragment"), first)
	assert.Assert(t, w.Try(sim.Apply().KilledIn(first, 1)).Killed)
	killIn(t, w, sim.Apply(), clearAlarm)
	assert.Assert(t, !w.Apply().Has(first))
	w.AssertSettled()
}

func TestOtherCommandsOnAFullEtcd(t *testing.T) {
	for name, c := range map[string]struct {
		before  func(*sim.World, *sim.File)
		objects int64
		command sim.Command
	}{
		"rotate":                  {func(*sim.World, *sim.File) {}, quota / 2, sim.Rotate(pki.Encryption)},
		"replace a live member":   {func(*sim.World, *sim.File) {}, quota / 2, sim.Replace("cp-2")},
		"replace a dead member":   {func(w *sim.World, _ *sim.File) { w.Machine("cp-2").LoseEtcdData() }, quota / 2, sim.Replace("cp-2")},
		"remove a member":         {func(w *sim.World, f *sim.File) { f.Pool("cp").Count--; w.SetFile(f.String()) }, quota / 2, sim.Apply()},
		"replace and raise quota": {loseMemberAndRaiseQuota, quota, sim.Replace("cp-2")},
	} {
		t.Run(name, func(t *testing.T) {
			f := sim.HighlyAvailable(sim.Cloud, sim.Plain)
			w := created(t, f)
			fill(t, w, c.objects)
			c.before(w, f)
			w.Do(c.command)
			w.AssertSettled()
		})
	}
}

func loseMemberAndRaiseQuota(w *sim.World, f *sim.File) {
	w.Machine("cp-2").Delete()
	setQuota(w, f, 2*quota)
}

func TestRebootIsRefusedOnAFullEtcd(t *testing.T) {
	w := created(t, sim.Small(sim.Hosts, sim.Plain))
	fill(t, w, quota/2)
	_, err := w.Preview(sim.Reboot())
	assert.Check(t, cmp.ErrorContains(err, "etcd is full"))
	w.Apply()
	w.Do(sim.Reboot())
}
