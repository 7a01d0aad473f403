package reconcile

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// etcd's database keeps the size that it once reached. Its upkeep gives the free space back, and clears the alarm of a full one.
// All other steps wait for that, since they may write to the API or restart a member.

const alarmStep = "cluster/etcd/alarm"

// UpkeepRunner keeps etcd within its quota.
type UpkeepRunner interface {
	// Defragment compacts and defragments the node's member, once all members are healthy.
	Defragment(ctx context.Context, node string) error
	// ClearAlarm lets a full etcd take writes again. It fails if a member has no room for them.
	ClearAlarm(ctx context.Context) error
}

// checkEtcdSpace refuses a stage that would end with etcd full.
func checkEtcdSpace(t *model.Transition) error {
	if skipped := t.Inventory.SkippedWith(config.Etcd); t.Etcd.Full() && len(skipped) > 0 {
		return fail.Refused.Errorf("etcd is full, and is defragmented only while all its members are healthy").
			Then("bring %s back, or run slipway replace %[1]s", strings.Join(skipped, " "))
	}
	quota := model.EtcdQuota(t.Spec.Config)
	members := t.Etcd.Without(t.Stage.RemoveDead.Names())
	for _, m := range members {
		afterwards := m.Defragmented().Under(quota)
		switch {
		case quota < m.Quota && !afterwards.HasRoom():
			return fail.Refused.Errorf("with the file's %s, etcd on %s would take %s", model.QuotaFlag, m.Node, afterwards.Usage()).
				Then("%s, then run the command again", afterwards.RaiseQuota())
		case m.TooLargeFor(quota) && leavesMemberDown(t, members):
			const text = "etcd on %s must be defragmented to fit the file's %s, and that is done only while all members are healthy"
			return fail.Refused.Errorf(text, m.Node, model.QuotaFlag).
				Then("put this edit off until slipway status shows every member healthy")
		case m.Under(quota).FilledByObjects():
			return fail.Refused.Errorf("etcd is full and refuses writes: on %s, live objects take %s", m.Node, m.Usage()).
				Then("%s; then run the command again", m.MakeRoom())
		}
	}
	return nil
}

// withUpkeep returns the stage's steps with etcd's upkeep, if that is due. The steps that the upkeep itself needs come before it.
func (b *builder) withUpkeep(steps []plan.Step) []plan.Step {
	members := b.Etcd.Without(b.Stage.RemoveDead.Names())
	due := members.ToDefragment(model.EtcdQuota(b.Spec.Config))
	if !members.Full() && (len(due) == 0 || leavesMemberDown(b.Transition, members)) {
		return steps
	}
	allHealthy := slices.Concat(b.etcdRepairsID(), deadLeaveID(b.Stage.RemoveDead))
	defragment := plan.After(allHealthy, defragmentSteps(b.run, due, len(members))...)
	upkeep := defragment
	if members.Full() {
		needs := slices.Concat(allHealthy, plan.IDs(defragment), b.largerQuotaID(members))
		upkeep = slices.Concat(defragment, plan.After(needs, clearAlarmStep(b.run)))
	}
	// Even a restart for a larger quota, which the alarm's step needs, waits until the members are defragmented.
	steps = putFirst(defragment, slices.Concat(steps, upkeep))
	return putFirst(upkeep, steps)
}

// RemovalStepsOnFullEtcd is RemovalSteps while etcd refuses the writes that a drain needs.
// Dead members leave etcd first, so that all the others are healthy for the upkeep.
func RemovalStepsOnFullEtcd(
	run interface {
		DrainRunner
		UpkeepRunner
	}, removals model.Removals, controlPlanes []string, all model.EtcdMembers,
) []plan.Step {
	dead := removals.Where(func(r *model.Removal) bool { return !r.Works })
	var leave, rest []plan.Step
	for _, step := range RemovalSteps(run, removals, controlPlanes) {
		if slices.Contains(deadLeaveID(dead), step.ID) {
			leave = append(leave, step)
		} else {
			rest = append(rest, step)
		}
	}
	members := all.Without(dead.Names())
	defragment := defragmentSteps(run, members.ToDefragment(model.NoQuota), len(members))
	return slices.Concat(leave, defragment, []plan.Step{clearAlarmStep(run)}, rest)
}

// putFirst makes all the steps wait for those in first, apart from the ones that these need.
func putFirst(first, steps []plan.Step) []plan.Step {
	if len(first) == 0 {
		return steps
	}
	needed := plan.Ancestors(steps, plan.IDs(first)...)
	last := first[len(first)-1].ID
	var before, after []plan.Step
	for _, step := range steps {
		if needed[step.ID] {
			before = append(before, step)
		} else {
			after = append(after, step)
		}
	}
	return append(before, plan.After([]string{last}, after...)...)
}

// leavesMemberDown reports whether a member does not answer, and the stage has no step that might change that.
func leavesMemberDown(t *model.Transition, members model.EtcdMembers) bool {
	return slices.ContainsFunc(members, func(m model.EtcdMember) bool {
		w := t.WorkOn(m.Node)
		return !m.Answers && (w == nil || !w.Changes(distro.Etcd) || w.InUse(distro.Etcd))
	})
}

// largerQuotaID names the restarts that give the members a larger quota.
// It names none if they follow drains, which cannot begin until etcd takes writes.
func (b *builder) largerQuotaID(members model.EtcdMembers) []string {
	if !members.Below(model.EtcdQuota(b.Spec.Config)) {
		return nil
	}
	var ids []string
	for _, w := range b.Work {
		if w.InUse(distro.Etcd) && w.NeedsDrain(distro.Etcd) {
			return nil
		}
		if w.InUse(distro.Etcd) {
			ids = append(ids, serviceID(w, distro.Etcd)...)
		}
	}
	return ids
}

// defragmentSteps compact and defragment the members that are due, one at a time. voters is how many members etcd has.
func defragmentSteps(run UpkeepRunner, due model.EtcdMembers, voters int) []plan.Step {
	disruption := "this etcd member pauses for some seconds a gigabyte; the others keep quorum"
	if voters < 3 {
		disruption = "etcd, and so the API, pauses for some seconds a gigabyte"
	}
	var steps []plan.Step
	for _, m := range due {
		detail := plan.Unknown
		if m.Answers {
			detail = "it takes " + m.Usage() + ", with " + model.Mebibytes(m.Free) + " free"
		}
		steps = append(steps, plan.Step{
			ID: NodeStep(m.Node, distro.Etcd+"/defragment"), Node: m.Node, Summary: "compact and defragment etcd",
			Changes:    []plan.Change{{Action: plan.Update, Subject: "etcd's database", Detail: detail}},
			Disruption: disruption,
			Effect:     plan.Effect{Verb: "Defragments", Object: "etcd"},
			Next:       seeStatus,
			Run:        func(ctx context.Context) error { return run.Defragment(ctx, m.Node) },
		})
	}
	return plan.Sequence(steps...)
}

func clearAlarmStep(run UpkeepRunner) plan.Step {
	return plan.Step{
		ID: alarmStep, Summary: "let etcd take writes again",
		Changes: []plan.Change{{Action: plan.Update, Subject: "etcd's alarm NOSPACE", Detail: "cleared once every member has room"}},
		Next:    seeStatus,
		Run:     run.ClearAlarm,
	}
}
