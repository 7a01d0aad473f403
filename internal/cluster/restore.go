package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/artifact"
	"slipway/internal/backup"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// restoration is one restore. A run that follows a killed one starts again from the snapshot,
// so all that it needs to know is in the backup and on the machines.
type restoration struct {
	*planner
	file *backup.File
	// saved is the backup's record, and nil for a bare snapshot.
	saved *record
	// replaced is the control planes' copy of the state, in a restore that has no state of its own. It goes with the live data.
	replaced *record
	// inPlace is set if there was a state.
	inPlace  bool
	revision int64
	// newestMember is the node whose etcd has the latest data, or "" if none answers.
	newestMember string
}

// refuseMidRestore stops every change but the restore itself, since etcd's members may hold different data or none.
func (c *Cluster) refuseMidRestore() error {
	if !c.ledger.read().Restoring {
		return nil
	}
	return fail.Refused.Errorf("a restore of %s has begun and not finished", c.Name()).Then("run slipway restore again, with the same file or another")
}

// PlanRestore returns the steps that bring the file's cluster up on a backup's data, making machines where there are none.
// givenUp names recorded nodes whose machines the user no longer counts on.
func (c *Cluster) PlanRestore(ctx context.Context, path string, givenUp []string) (*plan.Plan, error) {
	if err := Validate(c.config, c.options.Now()); err != nil {
		return nil, err
	}
	file, err := backup.Open(path, c.ledger.store)
	if err != nil {
		return nil, err
	}
	re := &restoration{file: file, inPlace: c.exists}
	if re.saved, err = c.vouchFor(file); err != nil {
		return nil, err
	}
	if !re.inPlace {
		if err := c.inherit(re.saved); err != nil {
			return nil, err
		}
	}
	return re.plan(ctx, c, givenUp)
}

func (re *restoration) plan(ctx context.Context, c *Cluster, givenUp []string) (*plan.Plan, error) {
	versions, err := c.restoredVersions(ctx, re.saved)
	if err != nil {
		return nil, err
	}
	layout, dropped, err := c.observeWithout(ctx, givenUp)
	if err != nil {
		return nil, err
	}
	if err := c.refuseMisfit(layout, re.inPlace); err != nil {
		return nil, err
	}
	if !re.inPlace {
		re.replaced = c.keepNewerKeys(ctx, layout)
	}
	machines, err := c.planMachines(ctx)
	if err != nil {
		return nil, err
	}
	if err := re.look(ctx, c, layout, versions); err != nil {
		return nil, err
	}
	result, err := re.compose(ctx, machines)
	if err != nil {
		return nil, err
	}
	if err := re.weave(ctx, result); err != nil {
		return nil, err
	}
	for _, name := range dropped {
		result.Warnings = append(result.Warnings, "the machine that was "+name+" is not cleaned; if it still exists, make sure that it stays off")
	}
	c.bill(result)
	result.Removes = slices.Compact(slices.Sorted(slices.Values(append(result.Removes, dropped...))))
	return result, result.Seal()
}

// inherit makes the backup's identity and keys this cluster's, without its machines. The restore's first step saves that.
func (c *Cluster) inherit(saved *record) (err error) {
	r := saved.clone()
	r.Provider, r.Infra, r.Restoring = c.config.Provider.Name(), infra.Record{}, true
	r.Supersedes = true
	for name, n := range r.Nodes {
		if n.Joined != (joinedRecord{}) {
			r.forget(name)
		}
	}
	if c.login, err = ssh.ParsePrivateKey([]byte(r.LoginKey)); err != nil {
		return fmt.Errorf("reading the login key in the backup: %w", err)
	}
	c.ledger.record, c.exists = *r, true
	if err := c.chooseSource(); err != nil {
		return err
	}
	c.ledger.record.Bundle = c.options.Bundle
	c.Refresh()
	return nil
}

// keepNewerKeys adds the encryption keys of the control planes' copies of the state to an inherited one, for reading only.
// The restore replaces those copies, and the data that it sets aside could not be read without their keys.
// It returns the newest of the copies, or nil.
func (c *Cluster) keepNewerKeys(ctx context.Context, layout *infra.Layout) *record {
	var copies []namedCopy
	for _, n := range layout.Nodes {
		if !n.Has(config.ControlPlane) || layout.Machines[n.Name].Status != infra.Running {
			continue
		}
		// Preflight reports a machine that cannot be read.
		w := &witness{Node: n}
		w.Remains, w.trouble = node.ReadRemains(ctx, c.conn(n.Name).Run, distro.Etcd)
		if held, _ := w.copy(); held != nil && held.Record.whole() && held.Record.UID == c.ledger.record.UID {
			c.ledger.record.Secrets = restoredSecrets(c.ledger.read(), &held.Record)
			copies = append(copies, namedCopy{n.Name, held})
		}
	}
	if len(copies) == 0 {
		return nil
	}
	_, newest := newestCopy(copies)
	return &newest.Record
}

// observeWithout leaves out the adopted workers that are given up, and takes such a host that cannot be used for a new one.
func (c *Cluster) observeWithout(ctx context.Context, givenUp []string) (_ *infra.Layout, dropped []string, _ error) {
	layout, err := c.observeProvided(ctx)
	if err != nil {
		return nil, nil, err
	}
	r := c.ledger.read().clone()
	for _, n := range layout.Nodes {
		if _, pinned := r.Infra.Machines[n.Name]; pinned && slices.Contains(givenUp, n.Name) && layout.Machines[n.Name].Status == infra.Unusable {
			delete(r.Infra.Machines, n.Name)
			dropped = append(dropped, n.Name)
		}
	}
	if len(dropped) > 0 {
		c.ledger.record = *r
		c.Refresh()
		if layout, err = c.observeProvided(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range givenUp {
		if _, adopted := c.adopted[name]; adopted {
			delete(c.adopted, name)
			c.routeAccess(nil)
			dropped = append(dropped, name)
		}
	}
	return c.withAdopted(layout), dropped, nil
}

// look plans from the record as the restore leaves it: etcd is founded anew, and nothing is serving that could be rolled.
func (re *restoration) look(ctx context.Context, c *Cluster, layout *infra.Layout, versions artifact.Versions) (err error) {
	source := "a snapshot"
	if re.saved != nil {
		source = "the backup of " + re.file.Header.Manifest.Taken.Format(time.RFC3339)
	}
	p := &planner{before: c.ledger.read(), stage: stage{
		layout: layout, versions: versions, restores: true, newMachines: !re.inPlace,
		edit:  func(r *record) { re.edit(r, layout) },
		edits: []plan.Change{{Action: plan.Update, Subject: "cluster " + c.Name(), Detail: "marked as being restored from " + source}},
	}}
	p.before = p.target()
	p.survey = c.survey(ctx, layout, c.draftOf(p.before, layout, versions, nil), runningLoginLimit)
	re.planner, p.stage.restarts = p, restartsAfterRestore(p.members)
	if p.warnings, err = p.preflight(ctx); err != nil {
		return re.offerToGiveUp(err)
	}
	if err := p.refuseFullPodNetwork(ctx); err != nil {
		return err
	}
	if err := re.weighCopies(); err != nil {
		return err
	}
	if err := p.compareAll(ctx); err != nil {
		return err
	}
	for _, m := range p.members {
		clear(m.serving)
	}
	var latest int64
	re.newestMember, latest = re.newestEtcd(ctx, layout)
	re.revision = re.nextRevision(latest)
	return nil
}

// offerToGiveUp adds the way past recorded machines that cannot be used, whose own advice is to bring them back.
func (re *restoration) offerToGiveUp(err error) error {
	var lost []string
	for _, m := range re.members {
		_, pinned := re.before.Infra.Machines[m.Name]
		if _, adopted := re.adopted[m.Name]; m.trouble != nil && (pinned || adopted) {
			lost = append(lost, m.Name)
		}
	}
	refusal, ok := errors.AsType[*fail.Error](err)
	if !ok || len(lost) == 0 {
		return err
	}
	return refusal.Then("%s; if a node's machine is gone for good, give the node a new one or take it out of the file, and pass --allow-remove %s",
		refusal.Next, strings.Join(lost, ","))
}

// weighCopies keeps an old state from overwriting newer keys. Without a state, going back to the backup's is what was asked for.
func (re *restoration) weighCopies() error {
	for _, m := range re.keepers() {
		if m.seen == nil {
			continue
		}
		if err := re.compareRevision(m.Name, m.seen.CopyRevision()); err != nil {
			return err
		}
		if !re.inPlace && !re.ledger.read().descendsFrom(m.seen.CopyRevision()) {
			re.warnings = append(re.warnings, m.Name+" holds a newer state than the backup, whose CAs and signing key will replace it; to keep the present ones, run slipway recover first")
			break
		}
	}
	return nil
}

func (re *restoration) edit(r *record, layout *infra.Layout) {
	r.Restoring, r.Upgrade, r.RestoredRevision = true, upgradeRecord{}, max(r.RestoredRevision, re.revision)
	r.Secrets = restoredSecrets(r, re.saved)
	for name, n := range r.Nodes {
		n.HoldsData, n.Founding, n.EtcdID, n.Leaving, n.Rebooting = false, distro.InitialCluster{}, 0, false, ""
		r.Nodes[name] = n
		if _, pinned := r.Infra.Machines[name]; !pinned && n.Joined == (joinedRecord{}) && !layout.Has(name) {
			r.forget(name)
		}
	}
}

// restartsAfterRestore names etcd, and all that keeps a cache of it or writes to the API.
func restartsAfterRestore(members []*member) map[string]string {
	restarts := cleanupRestarts(map[string]string{distro.Etcd: forRestoredData, distro.APIServer: forRestoredData})
	for _, m := range members {
		for _, s := range m.services {
			if slices.Contains(s.After, distro.APIServer) || slices.Contains(s.Needs, distro.APIServer) {
				restarts[s.Name] = forRestoredData
			}
		}
	}
	return restarts
}

// liveEtcd lists the nodes on which etcd may be running. That covers those that the file has dropped, whose data the restore erases.
func (re *restoration) liveEtcd(layout *infra.Layout) []string {
	var names []string
	for _, m := range re.members {
		if s := m.service(distro.Etcd); s != nil && m.seen != nil && m.seen.Running(s) {
			names = append(names, m.Name)
		}
	}
	for _, name := range re.before.with(config.Etcd) {
		if re.member(name) == nil && layout.Machines[name].Status == infra.Running {
			names = append(names, name)
		}
	}
	return names
}

// newestEtcd returns the node whose etcd has the latest revision, and that revision. Both are zero if none answers.
func (re *restoration) newestEtcd(ctx context.Context, layout *infra.Layout) (name string, latest int64) {
	names := re.liveEtcd(layout)
	revisions := make([]int64, len(names))
	_ = eachAt(names, func(i int, name string) error {
		member, err := re.access.Etcd(name)
		if err == nil {
			revisions[i], err = member.Revision(ctx)
		}
		return err
	})
	for i, revision := range revisions {
		if revision > latest {
			name, latest = names[i], revision
		}
	}
	return name, latest
}

// nextRevision is beyond any that a client can have seen, or it would go on trusting its cache. Where no member
// is left to ask, the clock serves: it outruns a cluster that writes less than 10,000 times a second.
func (re *restoration) nextRevision(latest int64) int64 {
	const margin = 1_000_000_000
	return max(re.options.Now().UnixMilli()*10, max(latest, re.before.RestoredRevision)+margin)
}
