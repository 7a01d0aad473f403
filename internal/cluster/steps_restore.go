package cluster

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

const restoredStep = "cluster/restore/finish"

// weave puts the restore's own steps into an ordinary plan, which then brings the cluster up on the new data.
func (re *restoration) weave(ctx context.Context, result *plan.Plan) error {
	early, late, err := re.trialSteps(ctx)
	if err != nil {
		return err
	}
	// A backup is encrypted as the state is, so without a state it must wait for the first save.
	if backups := re.backupSteps(cmp.Or(re.replaced, re.ledger.read())); re.inPlace {
		early = append(early, after(plan.IDs(early), backups)...)
	} else {
		late = append(late, backups...)
	}
	outage := &plan.Plan{}
	for _, phase := range [][]plan.Step{late, re.abandonSteps(ctx, result), re.stopSteps(), re.placeSteps()} {
		outage.AddStage("", phase...)
	}
	// Nothing stops while a program that the cluster will need is still to arrive.
	outage.Steps = after([]string{recordStep, earlyCopyStep, artifactsStep}, outage.Steps)

	var preparation, restart, last []plan.Step
	for _, step := range result.Steps {
		switch {
		case step.ID == readyStep || step.ID == finalCopyStep:
			last = append(last, step)
		case precedesOutage(step):
			preparation = append(preparation, step)
		default:
			restart = append(restart, step)
		}
	}
	preparation = after(plan.IDs(early), preparation)
	stopping := after(plan.IDs(preparation), outage.Steps[len(late):])
	restart = after(plan.IDs(outage.Steps), restart)

	done := re.doneStep()
	untilAPI, rest := splitAt(restart, done)
	unfinished := slices.Concat(early, preparation, outage.Steps[:len(late)], stopping, untilAPI, []plan.Step{done})
	for i := range unfinished {
		step := &unfinished[i]
		step.Next = cmp.Or(strings.ReplaceAll(step.Next, "apply again", "restore again"), "fix the cause, then restore again")
	}
	finishing := after([]string{restoredStep}, slices.Concat(rest, last))
	for i := range finishing {
		step := &finishing[i]
		step.Next = "the data is restored; " + cmp.Or(step.Next, "see slipway status")
	}
	result.Steps = slices.Concat(unfinished, finishing)
	return nil
}

// after returns copies of the steps that also wait for those with the IDs.
func after(ids []string, steps []plan.Step) []plan.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].After = slices.Concat(steps[i].After, ids)
	}
	return steps
}

// splitAt returns the steps that the given one waits for, and the others.
func splitAt(steps []plan.Step, at plan.Step) (earlier, others []plan.Step) {
	awaited := ancestors(steps, at.After)
	for _, step := range steps {
		if awaited[step.ID] {
			earlier = append(earlier, step)
		} else {
			others = append(others, step)
		}
	}
	return earlier, others
}

// doneStep ends the restore once the data is in and the API answers. Whatever fails after it, apply can finish.
func (re *restoration) doneStep() plan.Step {
	step := plan.Step{
		ID: restoredStep, Summary: "mark the restore as done",
		Changes: []plan.Change{{Action: plan.Update, Subject: "cluster " + re.Name(), Detail: "open to apply again"}},
		Run: func(ctx context.Context) error {
			return re.ledger.write(ctx, func(r *record) {
				r.Restoring, r.Applied = false, re.config.Text
				// The next apply cleans up and waits for the cluster to be ready, if this run does not get that far.
				r.CleanupDue, r.Growing = true, true
			})
		},
	}
	for _, m := range re.members {
		step.After = append(step.After, m.step(distro.Etcd), m.step(distro.APIServer))
	}
	return step
}

// precedesOutage reports whether an ordinary step makes machines, keys or transfers, and so needs no cluster.
func precedesOutage(step plan.Step) bool {
	return prepares(step) || slices.Contains([]string{recordStep, certificatesStep, artifactsStep, earlyCopyStep}, step.ID) ||
		strings.HasPrefix(step.ID, infra.MachineStep("")) || strings.HasPrefix(step.ID, "infra/")
}

func (re *restoration) snapshot() distro.Snapshot {
	return distro.Snapshot{SHA256: re.file.SHA256, Size: re.file.Size, Revision: re.revision}
}

func (re *restoration) procedureStep(m *member, id string, procedure *distro.Procedure) plan.Step {
	return plan.Step{
		ID: nodeStep(m.Name, id), Node: m.Name, Summary: procedure.Summary, Changes: []plan.Change{procedure.Change}, Disruption: procedure.Disruption,
		Run: func(ctx context.Context) error { return re.runProcedure(ctx, m, procedure) },
	}
}

func (re *restoration) runProcedure(ctx context.Context, m *member, procedure *distro.Procedure) error {
	installer := re.installer(m.Name)
	if procedure.Stop != "" {
		if err := installer.Stop(ctx, m.service(procedure.Stop)); err != nil {
			return err
		}
	}
	// The programs do not stay, so their digests are not recorded.
	if installer.Fetch = re.source.Fetch; re.compresses(m) {
		installer.Pack = re.packer.Pack
	}
	if err := installer.StageTools(ctx, procedure.Tools); err != nil {
		return err
	}
	if procedure.Receive != nil {
		err := re.file.WithSnapshot(func(snapshot io.Reader) error { return installer.Conn.Run(ctx, procedure.Receive.Reading(snapshot)) })
		if err != nil {
			return err
		}
	}
	for _, cmd := range procedure.Commands {
		if err := installer.Conn.Run(ctx, cmd); err != nil {
			return err
		}
	}
	return nil
}

// trialSteps restore the snapshot on every member. Those that are nodes already go before any other step,
// so that a snapshot which etcd rejects leaves even the state and its copies as they were.
func (re *restoration) trialSteps(ctx context.Context) (early, late []plan.Step, _ error) {
	for _, m := range re.members {
		procedure := re.distro.Restore().Prepare(&re.draft.Cluster, m.Node, re.snapshot())
		if procedure == nil {
			continue
		}
		step := re.procedureStep(m, "restore/trial", procedure)
		step.Next = "this run has stopped nothing; check the machine's free disk space, or use another backup"
		for _, tool := range procedure.Tools {
			if err := re.source.Check(ctx, tool.Ref); err != nil {
				return nil, nil, fail.Refused.Errorf("%w", err)
			}
		}
		if m.seen != nil && !m.seen.Blank() {
			early = append(early, step)
			continue
		}
		step.After = []string{infra.MachineStep(m.Name), nodeStep(m.Name, "inspect"), nodeStep(m.Name, "claim"), nodeStep(m.Name, "packages")}
		late = append(late, step)
	}
	return early, late, nil
}

// abandonSteps take away the recorded nodes that the file lacks, which would otherwise go on serving the old data.
func (re *restoration) abandonSteps(ctx context.Context, result *plan.Plan) []plan.Step {
	var steps []plan.Step
	for _, name := range slices.Sorted(maps.Keys(re.before.Nodes)) {
		if re.member(name) != nil || re.before.Nodes[name].Joined != (joinedRecord{}) {
			continue
		}
		chain := &plan.Plan{}
		if layout := re.stage.layout; layout.UserOwned && layout.Machines[name].Status == infra.Running && re.awaitLogin(ctx, name, statusPatience) == nil {
			chain.Add(re.uninstallStep(name))
		} else if layout.UserOwned {
			result.Warnings = append(result.Warnings, name+" cannot be cleaned, so it keeps its keys and the old data; make sure that it stays off")
		}
		chain.AddStage("", re.observedMachine(name).Removal...)
		chain.AddStage("", plan.Step{
			ID: nodeStep(name, "forget"), Node: name, Summary: "delete the node's record",
			Changes: []plan.Change{{Action: plan.Delete, Subject: "node " + name}},
			Run:     func(ctx context.Context) error { return re.ledger.write(ctx, func(r *record) { r.forget(name) }) },
		})
		steps, result.Removes = append(steps, chain.Steps...), append(result.Removes, name)
	}
	return steps
}

// stopSteps stop the controllers too, which would act on the restored data from their old caches.
func (re *restoration) stopSteps() []plan.Step {
	var steps []plan.Step
	for _, m := range re.members {
		if !m.Has(config.ControlPlane) || m.status == infra.Absent {
			continue
		}
		step := plan.Step{
			ID: nodeStep(m.Name, "restore/stop"), Node: m.Name, Summary: "stop the control plane",
			Disruption: "the API is away until the restore ends; pods keep running",
		}
		services := m.servicesWhere(func(s *node.Service) bool {
			return s.Unit+s.Pod != "" && (s.Is(distro.APIServer) || slices.Contains(s.After, distro.APIServer))
		})
		for _, s := range services {
			step.Changes = append(step.Changes, plan.Change{Action: plan.Restart, Subject: s.Name})
		}
		step.Run = func(ctx context.Context) error {
			return each(services, func(s *node.Service) error { return re.installer(m.Name).Stop(ctx, s) })
		}
		steps = append(steps, step)
	}
	return steps
}

func (re *restoration) placeSteps() []plan.Step {
	var steps []plan.Step
	for _, m := range re.members {
		procedure := re.distro.Restore().ReplaceData(&re.draft.Cluster, m.Node, re.snapshot())
		if procedure == nil {
			continue
		}
		step := re.procedureStep(m, "restore/data", procedure)
		if step.Disruption == "" && (re.inPlace || m.seen != nil && m.seen.HoldsData(m.service(distro.Etcd))) {
			step.Disruption = distro.DataLoss
		}
		steps = append(steps, step)
	}
	return steps
}
