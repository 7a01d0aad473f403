package cluster

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/backup"
	"slipway/internal/backup/backuptest"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// backUpIn writes a backup of the cluster in dir, as if its record had that change.
func backUpIn(t assert.TestingT, dir, file string, change func(*record)) string {
	c := open(t, dir, file)
	defer c.Close()
	r := c.ledger.read().clone()
	change(r)
	encoded, err := json.Marshal(r)
	assert.NilError(t, err)
	path := filepath.Join(dir, "test.backup")
	header := backup.Header{Manifest: backup.Manifest{Cluster: c.Name(), UID: r.UID}, Record: encoded}
	assert.NilError(t, backup.Write(path, true, c.ledger.store, header, bytes.NewReader(backuptest.Snapshot(t, "a1")), nil))
	return path
}

// stoppedProvider has machines that exist, so that there is something to stop on them.
type stoppedProvider struct{ fakeProvider }

func (p stoppedProvider) Observe(_ context.Context, query infra.Query) (infra.Observation, error) {
	layout := p.Sketch(query.Record)
	for name, machine := range layout.Machines {
		machine.Status = infra.Stopped
		layout.Machines[name] = machine
	}
	return fakeObservation{layout: layout}, nil
}

func TestRestoreTriesThenStopsThenStarts(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), "snapshots: {every: 1h, keep: 2}\n"+drawFile(r)
		create(r, dir, file)
		path := backUpIn(r, dir, file, func(*record) {})
		c := open(r, dir, file)
		defer c.Close()
		c.provider = stoppedProvider{c.provider.(fakeProvider)}
		p, err := c.PlanRestore(t.Context(), path, nil)
		assert.NilError(r, err)
		o := orderOf(p)
		for _, n := range c.config.Nodes() {
			at := func(part string) string { return nodeStep(n.Name, part) }
			assert.Equal(r, o[at("restore/trial")] != nil && o[at("restore/data")] != nil, n.Has(config.Etcd))
			assert.Equal(r, o[at("restore/stop")] != nil, n.Has(config.ControlPlane))
			o.demand(r, at("restore/stop"), recordStep, earlyCopyStep)
			o.demand(r, at("register"), staleNodesStep, restoredStep)
			o.demand(r, restoredStep, at(distro.Etcd), at(distro.APIServer))
			for _, peer := range c.config.Nodes() {
				o.demand(r, at("restore/stop"), nodeStep(peer.Name, "restore/trial"))
				o.demand(r, at("restore/data"), nodeStep(peer.Name, "restore/stop"), nodeStep(peer.Name, "restore/trial"))
				for _, service := range []string{distro.Etcd, distro.APIServer, distro.Kubelet} {
					o.demand(r, at(service), nodeStep(peer.Name, "restore/data"))
				}
				assert.Assert(r, !o[at(distro.Etcd)][nodeStep(peer.Name, distro.Etcd)], "the members need each other for quorum")
			}
		}
		assert.Assert(r, o[readyStep][freshPodsStep] && o[finalCopyStep][restoredStep])
		assert.Assert(r, o["addon/coredns"][restoredStep], "no write that a webhook may block keeps the restore unfinished")
	})
}

func TestRestoreMarksTheStateAndKeepsItsCAs(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	path := backUpIn(t, dir, "", func(r *record) {
		older := *r.Secrets
		older.Cluster, older.EncryptionKey = pki.Pair{}, "older"
		r.Secrets = &older
	})
	c := open(t, dir, "")
	defer c.Close()
	before := c.ledger.read()
	p, err := c.PlanRestore(t.Context(), path, nil)
	assert.NilError(t, err)
	assert.NilError(t, p.Steps[slices.IndexFunc(p.Steps, func(s plan.Step) bool { return s.ID == recordStep })].Run(t.Context()))
	after := c.ledger.read()
	assert.Equal(t, after.Secrets.Cluster, before.Secrets.Cluster)
	assert.DeepEqual(t, after.Secrets.EncryptionKeys(), []string{before.Secrets.EncryptionKey, "older"})
	assert.Assert(t, after.RestoredRevision > 0)

	_, err = c.Plan(t.Context())
	assert.ErrorContains(t, err, "run slipway restore again")
	_, err = c.Replace("node-1").PlanRemoval(t.Context())
	assert.ErrorContains(t, err, "run slipway restore again")
	_, err = c.PlanBackup(t.Context(), filepath.Join(dir, "new"), false)
	assert.ErrorContains(t, err, "run slipway restore again")
	_, err = c.PlanRestore(t.Context(), path, nil)
	assert.NilError(t, err)
}

func TestRestoreRefusesWhatDoesNotFit(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	try := func(file, path string) error {
		c := open(t, dir, file)
		defer c.Close()
		_, err := c.PlanRestore(t.Context(), path, nil)
		assert.Assert(t, err == nil || fail.KindOf(err) == fail.Refused, "%v", err)
		return err
	}
	for _, test := range []struct {
		file, want string
		change     func(*record)
	}{
		{"", "backup of another cluster", func(r *record) { r.UID = "other" }},
		{"", "is damaged", func(r *record) { r.Secrets = nil }},
		{"kubernetes: {version: 1.34.3}", "kubernetes.version is 1.34.3, but the data is from 1.33.4", func(r *record) { r.Versions.Kubernetes = "1.33.4" }},
		{"kubernetes: {components: {etcd: 3.5.21}}", "etcd is 3.5.21, but the data is from 3.6.5", func(r *record) { r.Versions.Etcd = "3.6.5" }},
		{"network: {services: 10.97.0.0/16}", "network.services is 10.97.0.0/16", func(*record) {}},
	} {
		assert.ErrorContains(t, try(test.file, backUpIn(t, dir, "", test.change)), test.want)
	}
}

func TestRestoreOntoAnotherProviderLeavesAStateThatOpens(t *testing.T) {
	isolate(t)
	dir, elsewhere := t.TempDir(), t.TempDir()
	create(t, dir, "")
	c := open(t, elsewhere, "")
	file, err := backup.Open(backUpIn(t, dir, "", func(r *record) { r.Provider = "ssh" }), c.ledger.store)
	assert.NilError(t, err)
	saved, err := c.vouchFor(file)
	assert.NilError(t, err)
	assert.NilError(t, c.inherit(saved))
	assert.NilError(t, c.ledger.write(t.Context(), func(*record) {}))
	c.Close()

	c = open(t, elsewhere, "")
	defer c.Close()
	assert.Equal(t, c.ledger.read().UID, saved.UID)
}

// lostProvider has machines that cannot be used.
type lostProvider struct{ fakeProvider }

func (p lostProvider) Observe(_ context.Context, query infra.Query) (infra.Observation, error) {
	layout := p.Sketch(query.Record)
	for name, machine := range layout.Machines {
		machine.Status, machine.Trouble = infra.Unusable, errNoMachine
		layout.Machines[name] = machine
	}
	return fakeObservation{layout: layout}, nil
}

func TestRestoreNamesTheWayPastALostMachine(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	path := backUpIn(t, dir, "", func(*record) {})
	c := open(t, dir, "")
	defer c.Close()
	c.provider = lostProvider{c.provider.(fakeProvider)}
	_, err := c.PlanRestore(t.Context(), path, nil)
	assert.ErrorContains(t, err, "--allow-remove node-1")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
}

// holdingCopy is a node that has a copy from the record's last run, with that serial number.
func holdingCopy(t *testing.T, r *record, serial uint64) *node.Observed {
	file := base64.StdEncoding.EncodeToString(fmt.Appendln(nil, serial, r.revision().ID))
	text := fmt.Sprintf("wrote etcd /x\ncontent =%s /var/lib/slipway/state/revision\n", file)
	seen, err := node.Observe(t.Context(), report{text: text}, nil)
	assert.NilError(t, err)
	return seen
}

func TestRestoreSparesNewerKeysOnTheControlPlanes(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "")
	defer c.Close()
	p, _, err := planRunning(t, c, func(*member, node.Service) condition { return intact })
	assert.NilError(t, err)
	re := &restoration{planner: p, inPlace: true, file: &backup.File{}}
	p.members[0].seen = holdingCopy(t, p.before, p.before.Serial)
	assert.NilError(t, re.weighCopies())
	newer := p.before.Serial + 7
	p.members[0].seen = holdingCopy(t, p.before, newer)
	assert.ErrorContains(t, re.weighCopies(), "is out of date")

	// Without a state the backup wins, but only once etcd has accepted it.
	re.inPlace, c.ledger.record.Supersedes = false, true
	assert.NilError(t, re.weighCopies())
	assert.Assert(t, strings.Contains(strings.Join(re.warnings, "\n"), "run slipway recover first"))
	early, late, err := re.trialSteps(t.Context())
	assert.Assert(t, err == nil && len(early) == 1 && len(late) == 0)
}

func TestBackupNeverReplacesTheState(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "")
	defer c.Close()
	_, err := c.PlanBackup(t.Context(), c.StateLocation(), true)
	assert.ErrorContains(t, err, "is the cluster's state")
}

func TestStaleNodes(t *testing.T) {
	isolate(t)
	c := open(t, t.TempDir(), "")
	defer c.Close()
	layout := c.sketch()
	re := &restoration{inPlace: true, planner: &planner{before: c.ledger.read(), survey: c.survey(t.Context(), layout, c.newDraft(layout, c.wantedVersions()), 0)}}
	stale := func(name, pods string, annotations map[string]string) bool {
		n := &kube.Node{}
		n.Name, n.Spec.PodCIDR, n.Annotations = name, pods, annotations
		return re.stale(n)
	}
	assert.Assert(t, !stale("node-1", "10.244.0.0/24", nil))
	assert.Assert(t, stale("node-1", "10.244.7.0/24", nil))
	assert.Assert(t, stale("removed", "", map[string]string{"slipway/labels": ""}))
	assert.Assert(t, !stale("self-joined", "", nil))
	re.stage.newMachines = true
	assert.Assert(t, stale("self-joined", "", nil))
}

func TestRecoverTakesTheNewestCopyThatTheNodesBearOut(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "")
	defer c.Close()
	r := c.ledger.read()
	holder := func(name string, role config.Role, serial uint64, change func(*record)) *witness {
		held := r.clone()
		held.Bundle, held.Revisions = name, nil
		change(held)
		content, err := c.copyOf(held)
		assert.NilError(t, err)
		return &witness{
			Node:    config.Node{Name: name, Pool: &config.Pool{Roles: []config.Role{role}}},
			Remains: &node.Remains{Copy: content, Revision: node.Revision{Serial: serial}, CAs: []string{r.Secrets.Cluster.Cert}},
		}
	}
	same := func(*record) {}
	unseated := holder("node-1", config.ControlPlane, 9, func(r *record) { r.edit("node-1", func(n *nodeRecord) { n.HoldsData = false }) })
	unseated.Stamped = true
	damaged := holder("torn", config.ControlPlane, 99, same)
	damaged.Copy = damaged.Copy[:len(damaged.Copy)/2]
	found, source, warnings, err := recoverRecord("demo", []*witness{
		holder("old", config.ControlPlane, 8, same), unseated, holder("worker", config.Worker, 99, same), damaged,
		{Node: config.Node{Name: "down"}, trouble: errNoMachine},
	})
	assert.NilError(t, err)
	// The serial number goes beyond that of the damaged copy, so that an apply can replace it.
	assert.Equal(t, fmt.Sprintf("%s %s %d %t", source, found.Bundle, found.Serial, found.Nodes["node-1"].HoldsData), "node-1 node-1 100 true")
	assert.DeepEqual(t, warnings, []string{"torn was left out: its copy of the state is damaged", "down was left out: there is no such machine"})

	rotated := holder("worker", config.Worker, 0, same)
	rotated.CAs = []string{r.Secrets.FrontProxy.Cert}
	later := holder("later", config.ControlPlane, 1, same)
	later.Copy = []byte(`{"format":2,"record":[]}`)
	for want, witnesses := range map[string][]*witness{
		"has format version 2":        {unseated, later},
		"no control plane has a copy": {damaged},
		"does not go with the CA":     {unseated, rotated},
		"different clusters":          {unseated, holder("twin", config.ControlPlane, 1, func(r *record) { r.UID = "other" })},
	} {
		_, _, _, err := recoverRecord("demo", witnesses)
		assert.ErrorContains(t, err, want)
	}
	_, _, _, err = recoverRecord("demo-staging", []*witness{unseated})
	assert.ErrorContains(t, err, `belongs to cluster "demo"`)
}

func TestStateOlderThanACopyIsRefused(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "")
	defer c.Close()
	p, _, err := planRunning(t, c, func(*member, node.Service) condition { return intact })
	assert.NilError(t, err)
	observe := func(serial uint64) ([]plan.Change, error) {
		p.members[0].seen = holdingCopy(t, p.before, serial)
		return p.copyDrift()
	}
	drift, err := observe(p.before.Serial)
	assert.NilError(t, err)
	assert.Equal(t, len(drift), 1)
	_, err = observe(p.before.Serial + 1)
	assert.ErrorContains(t, err, "is out of date")
}

func TestOnlyTheNewestAutomaticBackupsStay(t *testing.T) {
	dir := t.TempDir()
	// The clock has been put back, so the newest has the lowest name.
	const ours = "automatic-0-uid.backup automatic-3-uid.backup automatic-4-uid.backup automatic-5-uid.backup automatic-6-uid.backup "
	const others = "automatic-1-earlier.backup before-restore-1.backup mine "
	for _, name := range strings.Fields(ours + others + "automatic-1-uid.backup automatic-2-uid.backup .automatic-7.slipway-tmp-1") {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	assert.NilError(t, pruneBackups(dir, "uid", "automatic-0-uid.backup"))
	left, err := fs.Glob(os.DirFS(dir), "*")
	assert.NilError(t, err)
	assert.DeepEqual(t, left, slices.Sorted(strings.FieldsSeq(ours+others)))
}

func TestApplyFinishesTheCleanupOfARestore(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	path := backUpIn(t, dir, "", func(*record) {})
	c := open(t, dir, "")
	defer c.Close()
	c.provider = stoppedProvider{c.provider.(fakeProvider)}
	restore, err := c.PlanRestore(t.Context(), path, nil)
	assert.NilError(t, err)
	assert.Assert(t, orderOf(restore)[staleNodesStep][restoredStep], "a policy on Nodes must not keep the restore unfinished")
	assert.Assert(t, !needsNewestFile(restore), "a backup's own file is an old one")
	assert.NilError(t, restore.Steps[slices.Index(plan.IDs(restore.Steps), restoredStep)].Run(t.Context()))

	p, err := c.Plan(t.Context())
	assert.NilError(t, err)
	o := orderOf(p)
	assert.Assert(t, o[registerStep("node-1")][staleNodesStep] && o[readyStep][freshPodsStep])
}

func TestRestoreAsksTheEtcdOfANodeThatTheFileDrops(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "pools: [{name: other, roles: [control-plane, etcd, worker]}]")
	defer c.Close()
	layout := c.sketch()
	re := &restoration{planner: &planner{before: c.ledger.read(), survey: c.survey(t.Context(), layout, c.newDraft(layout, c.wantedVersions()), 0)}}
	layout.Machines["node-1"] = infra.Machine{Status: infra.Running}
	assert.DeepEqual(t, re.liveEtcd(layout), []string{"node-1"})
}
