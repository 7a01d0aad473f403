// Package restore plans slipway restore, which brings the file's cluster up on a backup's data.
// A run that follows a killed one starts again from the snapshot, so all that it needs to know is in the backup and on the machines.
package restore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/record"
)

// restore is one restore.
type restore struct {
	env  *ops.Env
	file *backupfile.File
	// saved is the backup's state, and nil for a bare snapshot.
	saved *record.State
	// inPlace is set if the cluster had a state.
	inPlace bool
	// apiOnly is set for a twin whose workloads must not start.
	apiOnly bool
}

// Plan returns the steps of a restore, which make machines where there are none.
// givenUp names recorded nodes whose machines the user no longer counts on.
func Plan(ctx context.Context, env *ops.Env, from backupstore.Source, givenUp []string) (*plan.Plan, error) {
	if err := env.RequireValid(); err != nil {
		return nil, err
	}
	const ifSameName = "to put the backup in this cluster's place, run slipway destroy first, since restore makes the machines itself"
	file, saved, err := open(ctx, env, from, ifSameName)
	if err != nil {
		return nil, err
	}
	r := &restore{env: env, file: file, saved: saved, inPlace: env.Store.Exists()}
	if !r.inPlace {
		if err := inherit(env, saved); err != nil {
			return nil, err
		}
	}
	p, err := r.plan(ctx, givenUp)
	if err == nil && backupstore.IsChosen(from, file) {
		p.Warnings = append(p.Warnings, "the newest backup of the cluster in "+from.Location+" is "+file.Path+", so that is restored")
	}
	return p, err
}

func (r *restore) plan(ctx context.Context, givenUp []string) (*plan.Plan, error) {
	env, run := r.env, r.env.NewRunner()
	versions, err := restoredVersions(ctx, env, r.saved)
	if err != nil {
		return nil, err
	}
	look, dropped, err := observeWithout(ctx, env, givenUp)
	if err != nil {
		return nil, err
	}
	layout := look.Layout(env.Spec)
	if err := checkFit(env.Spec, look.Inventory, layout, r.inPlace); err != nil {
		return nil, err
	}
	var newestCopy *record.State
	if !r.inPlace {
		newestCopy = keepNewerKeys(ctx, env, layout)
		look.State = env.Store.Read()
	}
	machines, err := look.Provider.Plan(ctx, infra.Inputs{})
	if err != nil {
		return nil, err
	}

	// What the stage restarts, and the revision that it starts from, depend on what the nodes run.
	snapshot, err := env.Observer().Snapshot(ctx, look.Inventory, r.stage(layout, versions, 0))
	if err != nil {
		return nil, err
	}
	member, latest := newestEtcd(ctx, env, snapshot, layout)
	stage := r.stage(layout, versions, nextRevision(env.Now(), snapshot.Before, latest))
	stage.Restarts = restarts(snapshot)
	stage.Restore.NewestMember = member
	stage.Restore.Replaced = cmp.Or(newestCopy, look.State)
	stage.Restore.Abandoned = abandoned(ctx, env, snapshot, layout)

	comparison, err := reconcile.Compare(snapshot, stage)
	if err != nil {
		return nil, offerToGiveUp(err, snapshot)
	}
	if err := env.Supply.Check(ctx, comparison.Artifacts()); err != nil {
		return nil, err
	}
	p, err := env.Steps(comparison, run, reconcile.Inputs{Machines: machines})
	if err != nil {
		return nil, err
	}
	removed := model.Removals{Nodes: stage.Restore.Abandoned}
	p.Warnings = slices.Concat(p.Warnings, sourceWarnings(r.file), r.newerCopyWarnings(snapshot), uncleanedWarnings(removed, dropped))
	p.Removes = slices.Compact(slices.Sorted(slices.Values(append(removed.Names(), dropped...))))
	return p, nil
}

// stage starts etcd anew, from that revision.
func (r *restore) stage(layout *infra.Layout, versions artifact.Versions, revision int64) model.Stage {
	source := "a snapshot"
	if r.saved != nil {
		source = "the backup of " + r.file.Header.Manifest.Taken.Format(time.RFC3339)
	}
	return model.Stage{
		Layout: layout, Versions: versions,
		Patch: record.Patch{
			Edit: func(st *record.State) { r.begin(st, layout, revision) },
			Changes: []plan.Change{{
				Action: plan.Update, Subject: "cluster " + r.env.Config.Name, Detail: "marked as being restored from " + source,
			}},
		},
		Restore: &model.Restore{
			Snapshot:     distro.Snapshot{SHA256: r.file.SHA256, Size: r.file.Size, Revision: revision},
			ReadSnapshot: r.file.WithSnapshot, InPlace: r.inPlace, APIOnly: r.apiOnly,
		},
	}
}

// begin marks the state as being restored, and drops all that went with the old data.
// What a skipped node is owed goes with its machine, so that stays.
func (r *restore) begin(st *record.State, layout *infra.Layout, revision int64) {
	st.Restoring = true
	st.Upgrade = record.Upgrade{}
	st.RestoredRevision = max(st.RestoredRevision, revision)
	st.Secrets = restoredSecrets(st, r.saved)
	for name, n := range st.Nodes {
		st.Nodes[name] = record.Node{Roles: n.Roles, PodRange: n.PodRange, Joined: n.Joined, Missed: n.Missed, OldLogin: n.OldLogin}
		_, hasMachine := st.Infra.Machines[name]
		if !hasMachine && !n.IsSelfJoined() && !layout.Has(name) {
			st.Forget(name)
		}
	}
}

// restarts names etcd, and all that keeps a cache of it or writes to the API.
func restarts(s *model.Snapshot) map[string]string {
	reasons := map[string]string{distro.Etcd: model.RestoredData, distro.APIServer: model.RestoredData}
	for _, n := range s.Nodes {
		for _, service := range n.Services {
			if slices.Contains(service.After, distro.APIServer) || slices.Contains(service.Needs, distro.APIServer) {
				reasons[service.Name] = model.RestoredData
			}
		}
	}
	return reasons
}
