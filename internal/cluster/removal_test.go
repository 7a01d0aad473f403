package cluster

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/infratest"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// recordedOn applies the world's file, and returns what opens it as a cluster that has been created. No machine answers.
func recordedOn(w *cloudtest.World) func() *Cluster {
	w.Apply()
	cfg := w.Config()
	secrets, err := pki.NewSecrets(cfg.PKI, time.Now())
	assert.NilError(w.T, err)
	return func() *Cluster {
		c := openShutOut(w)
		w.T.Cleanup(c.Close)
		r := &c.ledger.record
		c.exists, r.UID, r.Secrets, r.Infra, r.Nodes = true, w.UID, secrets, w.Store.Read(), map[string]nodeRecord{}
		r.Versions = artifact.Defaults(c.wantedVersions())
		for i, n := range cfg.Nodes() {
			podRange := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, byte(i), 0}), 24)
			r.Nodes[n.Name] = nodeRecord{Roles: sortedRoles(n), HoldsData: n.Has(config.Etcd), PodRange: podRange}
		}
		return c
	}
}

func TestAServerWhoseSSHIsSlowIsDrainedOnceNewWorkersAreUp(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		w.Pools = w.Pools[:2]
		reopen := recordedOn(w)
		w.Fake.StopServer("prod-cp-1")
		w.Pools[1].Name = "other"
		p, err := reopen().Plan(w.T.Context())
		assert.NilError(w.T, err)
		before := ancestors(p.Steps, []string{"machine/work-1/remove"})
		assert.Check(w.T, before["node/work-1/drain"] && before["node/work-1/workloads"] && before["node/work-1/volumes"], before)
		assert.Check(w.T, ancestors(p.Steps, []string{"node/work-1/drain"})["node/other-1/kubelet"])
		warnings := strings.Join(p.Warnings, "\n")
		assert.Check(w.T, cmp.Contains(warnings, "cannot log in to work-1"))
		assert.Check(w.T, cmp.Contains(warnings, "cannot name the claims whose volumes are on work-1"))

		w.Fake.StopServer("prod-work-1")
		p, err = reopen().Plan(w.T.Context())
		assert.NilError(w.T, err)
		before = ancestors(p.Steps, []string{"machine/work-1/remove"})
		assert.Check(w.T, !before["node/work-1/drain"] && before["node/work-1/volumes"], before)
	})
}

func TestReplacingEveryStoppedControlPlaneIsRefused(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		w.Pools = []infratest.Pool{{Name: "etcd", Roles: "etcd", Count: 1}, {Name: "cp", Roles: "control-plane", Count: 2}, infratest.Workers(1)}
		reopen := recordedOn(w)
		for _, server := range w.Names("server") {
			w.Fake.StopServer(server)
		}
		w.Pools[1].Keys = "type: cpx22"
		_, err := reopen().Plan(w.T.Context())
		assert.ErrorContains(w.T, err, "no control plane is in service, and each would have to be replaced: cp-1 (type from")
		assert.Equal(w.T, fail.KindOf(err), fail.Refused)

		w.Pools[1].Keys = ""
		p, err := reopen().Plan(w.T.Context())
		assert.NilError(w.T, err, "the advice does not work")
		assert.Check(w.T, cmp.Len(p.Removes, 0))
	})
}

func TestRenewalAndRotationShowWhatTheirServersCost(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		w.Pools = w.Pools[:2]
		reopen := recordedOn(w)
		w.Fake.StopServer("prod-cp-1")
		w.Fake.DeleteServer("prod-work-1")
		rotate := func(ctx context.Context) (*plan.Plan, error) { return reopen().PlanRotation(ctx, pki.ServiceAccount) }
		for _, compose := range []func(context.Context) (*plan.Plan, error){reopen().PlanRenewal, rotate} {
			p, err := compose(w.T.Context())
			assert.NilError(w.T, err)
			assert.Check(w.T, cmp.Contains(strings.Join(p.Warnings, "\n"), "the server of work-1"))
			assert.Assert(w.T, p.Price != nil)
			assert.Check(w.T, *p.Price.After > *p.Price.Now)
		}
	})
}

// amd64Only is a bundle for one architecture.
type amd64Only struct{ fakeSource }

func (amd64Only) Check(_ context.Context, ref artifact.Ref) error {
	if ref.Arch == "arm64" {
		return fail.Refused.Errorf("the bundle lacks %s", ref)
	}
	return nil
}

func TestAMachineIsNotReplacedByOneThatCannotGetItsPrograms(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		w.Pools = w.Pools[:2]
		reopen := recordedOn(w)
		w.Fake.StopServer("prod-cp-1")
		w.Fake.StopServer("prod-work-1")
		w.Pools[1].Keys = "type: cax11"
		c := reopen()
		c.source = amd64Only{}
		_, err := c.Plan(w.T.Context())
		assert.ErrorContains(w.T, err, "the bundle lacks")
	})
}

func TestReplaceNamesEveryNodeThatMustGoWithIt(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeAndTwo)
	c := open(t, dir, strings.Replace(threeAndTwo, "[worker]", "[worker, control-plane]", 1))
	defer c.Close()
	_, err := c.Replace("work-1").PlanRemoval(t.Context())
	assert.ErrorContains(t, err, "the file also changes the roles of work-2")
	assert.Check(t, cmp.Regexp(`slipway replace work-1 .*work-2$`, err.Error()))
	assert.Equal(t, fail.KindOf(err), fail.Refused)
}

func TestANodeForWhichNoPodRangeIsFreeIsRefused(t *testing.T) {
	const pools = "pools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker], count: 1}]\n"
	for cni, refused := range map[string]bool{"builtin": true, "none": true, "calico": false} {
		t.Run(cni, func(t *testing.T) {
			isolate(t)
			dir, file := t.TempDir(), pools+"network: {pods: 10.244.0.0/23}\n"
			create(t, dir, file)
			c := open(t, dir, strings.Replace(file, "name: work", "name: other", 1))
			defer c.Close()
			c.config.Network.CNI = cni
			layout := c.sketch()
			old := config.Node{Name: "work-1", Pool: &config.Pool{Name: leavingPool, Roles: []config.Role{config.Worker}}}
			layout.Nodes = append(layout.Nodes, old)
			// These machines do not exist, so none may be expected to hold data.
			c.ledger.record.edit("cp-1", func(n *nodeRecord) { n.HoldsData = false })
			_, err := c.first(t.Context(), stage{layout: layout, versions: c.wantedVersions()})
			if !refused {
				assert.NilError(t, err)
				return
			}
			assert.ErrorContains(t, err, "network.pods (10.244.0.0/23) has no free range for other-1")
			assert.Equal(t, fail.KindOf(err), fail.Refused)
		})
	}
}

func TestARangeOutsideThePodNetworkIsReportedAndReplaced(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	file := "pools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker]}]\nnetwork: {pods: 10.244.0.0/23}\n"
	create(t, dir, file)
	c := open(t, dir, file)
	defer c.Close()
	c.ledger.record.edit("cp-1", func(n *nodeRecord) { n.HoldsData = false })
	c.ledger.record.edit("work-1", func(n *nodeRecord) { n.PodRange = netip.MustParsePrefix("10.244.2.0/24") })
	p, err := c.Plan(t.Context())
	assert.NilError(t, err)
	assert.Check(t, slices.ContainsFunc(p.Warnings, func(warning string) bool {
		return strings.HasPrefix(warning, "work-1 has the pod range 10.244.2.0/24, outside") && strings.Contains(warning, "slipway replace work-1")
	}), p.Warnings)

	c.ledger.record.forget("work-1")
	assert.Equal(t, c.newDraft(c.sketch(), c.wantedVersions()).Nodes[1].PodRange.String(), "10.244.1.0/24")
}

func TestTheReturnIsPlannedWhileTheOldServerIsThere(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		w.Pools = w.Pools[:2]
		reopen := recordedOn(w)
		w.Fake.StopServer("prod-cp-1")
		w.Pools[1].Keys = "type: cax11"
		previewWith := func(source artifact.Source) (preview, error) {
			c := reopen()
			c.source = source
			listed, err := c.observeProvided(w.T.Context())
			assert.NilError(w.T, err)
			r := c.Replace("work-1")
			r.successors = c.successors(r.names)
			defer func() { assert.Check(w.T, cmp.Contains(c.ledger.read().Nodes, "work-1"), "the record was changed") }()
			return r.previewReturn(w.T.Context(), listed, r.names, nil)
		}
		found, err := previewWith(fakeSource{})
		assert.NilError(w.T, err)
		assert.Check(w.T, cmp.Len(found.removes, 0))
		assert.Check(w.T, slices.ContainsFunc(found.artifacts, func(ref artifact.Ref) bool { return ref.Arch == "arm64" }))
		_, err = previewWith(amd64Only{})
		assert.ErrorContains(w.T, err, "the bundle lacks")
	})
}

func TestARestoreThatNeedsMorePodRangesThanAreFreeIsRefused(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	file := "pools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker]}]\nnetwork: {pods: 10.244.0.0/23}\n"
	create(t, dir, file)
	path := backUpIn(t, dir, file, func(*record) {})
	c := open(t, dir, strings.Replace(file, "name: work", "name: other", 1))
	defer c.Close()
	_, err := c.PlanRestore(t.Context(), path, []string{"work-1"})
	assert.ErrorContains(t, err, "has no free range for other-1")
	assert.ErrorContains(t, err, "leave other-1 out of the file and restore")
}

func TestEveryControlPlaneCanBeNamedAtOnce(t *testing.T) {
	onHetzner(t, func(w *cloudtest.World) {
		w.Pools = []infratest.Pool{infratest.ControlPlanes(3), infratest.Workers(1)}
		reopen := recordedOn(w)
		for _, server := range w.Names("server") {
			w.Fake.StopServer(server)
		}
		w.Pools[1].Count = 0
		c := reopen()
		listed, err := c.observeProvided(w.T.Context())
		assert.NilError(w.T, err)
		r := c.Replace("cp-1", "cp-2", "cp-3")
		r.waiting = r.names[1:]
		found, err := r.previewReturns(w.T.Context(), listed, []*leaver{{Node: listed.Nodes[0], sound: true}})
		assert.NilError(w.T, err)
		assert.DeepEqual(w.T, slices.Compact(found.removes), []string{"work-1"})
	})
}

func TestTheLastWorkerGoesOnlyIfTheFileHasNoOther(t *testing.T) {
	isolate(t)
	dir, file := t.TempDir(), "pools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker], count: 1}]"
	create(t, dir, file)
	check := func(file string, now ...string) ([]string, error) {
		c := open(t, dir, file)
		defer c.Close()
		r := c.Replace("work-1")
		var leavers []*leaver
		for _, name := range now {
			leavers = append(leavers, &leaver{Node: config.Node{Name: name}, sound: true})
		}
		if now == nil {
			r.waiting = r.names
		}
		return r.checkRoles(t.Context(), c.sketch(), leavers)
	}
	warnings, err := check(file, "work-1")
	assert.NilError(t, err)
	assert.DeepEqual(t, warnings, []string{"work-1 is the only worker, so its pods have nowhere to run while it is out"})

	two := strings.Replace(file, "count: 1", "count: 2", 1)
	_, err = check(two, "work-1")
	assert.ErrorContains(t, err, "work-1 is the last worker in service")
	assert.ErrorContains(t, err, "slipway replace work-2 work-1")
	warnings, err = check(two)
	assert.NilError(t, err, "work-2 is made before work-1's round")
	assert.Check(t, cmp.Len(warnings, 0))
}
