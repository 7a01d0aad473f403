package reconcile

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// A restore is an ordinary stage that brings the cluster up, with these steps added: the snapshot is tried on each member,
// the control planes stop, the data is replaced, and once the API answers the restore is marked as done.

// restoreOpeningSteps try the snapshot on the members that are nodes already, before any other step.
// So a snapshot that etcd rejects leaves even the state and its copies as they were.
func (b *builder) restoreOpeningSteps() []plan.Step {
	restore := b.Stage.Restore
	if restore == nil {
		return nil
	}
	var trials []plan.Step
	for _, w := range b.Work {
		if isNodeAlready(w) {
			trials = append(trials, b.trialSteps(w)...)
		}
	}
	if !restore.InPlace {
		return trials
	}
	return plan.Groups(trials, b.replacedBackupSteps())
}

func isNodeAlready(w *model.Work) bool { return w.Seen != nil && !w.Seen.Blank() }

// outageSteps try the snapshot on new machines, and then take the cluster down and replace its data.
func (b *builder) outageSteps() []plan.Step {
	restore := b.Stage.Restore
	if restore == nil {
		return nil
	}
	var beforeOutage []plan.Step
	for _, w := range b.Work {
		if !isNodeAlready(w) {
			beforeOutage = append(beforeOutage, plan.After(b.preparedID(w), b.trialSteps(w)...)...)
		}
	}
	if !restore.InPlace {
		// A backup is encrypted as the state is, so without a state it must wait for the first save.
		beforeOutage = append(beforeOutage, b.replacedBackupSteps()...)
	}
	beforeOutage = plan.After(slices.Concat([]string{CopyStep}, b.artifactsID), beforeOutage...)
	outage := plan.Groups(b.abandonSteps(), b.stopSteps(), b.replaceDataSteps())
	return append(beforeOutage, plan.InPhase(plan.Stopping, outage...)...)
}

// restoreTools lists the programs that a restore's procedures need.
func restoreTools(t *model.Transition) []artifact.Ref {
	if t.Stage.Restore == nil {
		return nil
	}
	var refs []artifact.Ref
	for _, n := range t.Nodes {
		procedure := t.Spec.Distro.Restore().Prepare(&t.Draft.Cluster, n.Node, t.Stage.Restore.Snapshot)
		for _, tool := range cmp.Or(procedure, &distro.Procedure{}).Tools {
			refs = append(refs, tool.Ref)
		}
	}
	return refs
}

// procedureSteps returns the step that runs a restore procedure on the node, or nothing if the node has no such procedure.
func (b *builder) procedureSteps(w *model.Work, part string, describe model.Procedure) []plan.Step {
	planned := describe(&b.Draft.Cluster, w.Node.Node, b.Stage.Restore.Snapshot)
	if planned == nil {
		return nil
	}
	return []plan.Step{{
		ID: NodeStep(w.Name, part), Node: w.Name, Summary: planned.Summary,
		Changes: []plan.Change{planned.Change}, Disruption: planned.Disruption,
		Run: func(ctx context.Context) error { return b.run.RunProcedure(ctx, w, describe) },
	}}
}

func (b *builder) trialSteps(w *model.Work) []plan.Step {
	steps := b.procedureSteps(w, "restore/trial", b.Spec.Distro.Restore().Prepare)
	for i := range steps {
		steps[i].Phase = plan.Preparing
		steps[i].Next = "this run has stopped nothing; check the machine's free disk space, or use another backup"
	}
	return steps
}

func (b *builder) replacedBackupSteps() []plan.Step {
	if b.Stage.Restore.NewestMember == "" {
		return nil
	}
	step := Backup(b.backupsFolder(), b.run.BackUpReplaced)
	step.Summary = "back up the data that the restore replaces"
	step.Next = again("this run has stopped nothing; make room " + b.backupsFolder())
	return []plan.Step{step}
}

// abandonSteps take away the recorded nodes that the file lacks.
func (b *builder) abandonSteps() []plan.Step {
	var steps []plan.Step
	for _, r := range b.Stage.Restore.Abandoned {
		forget := plan.Step{
			ID: NodeStep(r.Name, "forget"), Node: r.Name, Summary: "delete the node's record", Effect: removesNode,
			Changes: []plan.Change{{Action: plan.Delete, Subject: "node " + r.Name}},
			Run:     func(ctx context.Context) error { return b.run.Forget(ctx, nil, r) },
		}
		steps = append(steps, plan.Groups(machineRemovalSteps(b.run, r), []plan.Step{forget})...)
	}
	return steps
}

// stopSteps stop the controllers too, which would act on the restored data from their old caches.
func (b *builder) stopSteps() []plan.Step {
	var steps []plan.Step
	for _, w := range b.Work {
		if !w.Has(config.ControlPlane) || w.Status == infra.Absent {
			continue
		}
		services := w.ServicesWhere(func(s *node.Service) bool {
			runs := s.Unit != "" || s.Pod != ""
			return runs && (s.Is(distro.APIServer) || slices.Contains(s.After, distro.APIServer))
		})
		step := plan.Step{
			ID: NodeStep(w.Name, "restore/stop"), Node: w.Name, Summary: "stop the control plane",
			Disruption: "the API is away until the restore ends; pods keep running",
			Run:        func(ctx context.Context) error { return b.run.StopServices(ctx, w, services) },
		}
		for _, s := range services {
			step.Changes = append(step.Changes, plan.Change{Action: plan.Restart, Subject: s.Name})
		}
		steps = append(steps, step)
	}
	return steps
}

func (b *builder) replaceDataSteps() []plan.Step {
	var steps []plan.Step
	for _, w := range b.Work {
		holdsData := w.Has(config.Etcd) && w.Seen != nil && w.Seen.HoldsData(w.Service(distro.Etcd))
		for _, step := range b.procedureSteps(w, "restore/data", b.Spec.Distro.Restore().ReplaceData) {
			if b.Stage.Restore.InPlace || holdsData {
				step.Disruption = cmp.Or(step.Disruption, distro.DataLoss)
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// restoredSteps end the restore once the data is in and the API answers. Whatever fails after that, apply can finish.
func (b *builder) restoredSteps() []plan.Step {
	if b.Stage.Restore == nil {
		return nil
	}
	step := plan.Step{
		ID: restoredStep, Summary: "mark the restore as done",
		Changes: []plan.Change{{Action: plan.Update, Subject: "cluster " + b.Spec.Config.Name, Detail: "open to apply again"}},
		Run: func(ctx context.Context) error {
			return b.run.UpdateState(ctx, func(st *record.State) {
				st.Restoring = false
				st.Applied = b.Spec.Config.Text
				// The next apply cleans up and waits for the cluster to be ready, if this run does not get that far.
				st.CleanupDue = true
				st.Growing = true
			})
		},
	}
	for _, w := range b.Work {
		step.After = slices.Concat(step.After, serviceID(w, distro.Etcd), serviceID(w, distro.APIServer))
	}
	return []plan.Step{step}
}
