package rollout

import (
	"context"
	"errors"
	"time"

	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/quorum"
	"slipway/internal/wait"
)

// defragmentLimit allows for a database of 8 GiB on a slow disk.
const defragmentLimit = 15 * time.Minute

// Defragment implements reconcile.Runner. It ends once the member is healthy again.
func (r *Runner) Defragment(ctx context.Context, name string) error {
	if _, err := r.awaitEtcd(ctx); err != nil {
		return err
	}
	member, err := r.Remote.Etcd(name)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, defragmentLimit))
	defer cancel()
	if err := member.Compact(limited); err != nil {
		return fail.About("compacting", err)
	}
	r.MoveEtcdLeader(ctx, name)
	if err := member.Defragment(limited); err != nil {
		return fail.Failed.Errorf("defragmenting: %w", err).
			Then("check that etcd's disk on %s has room for a second copy of the database, then run the command again", name)
	}
	_, err = r.awaitEtcd(ctx)
	return err
}

// ClearAlarm implements reconcile.Runner.
func (r *Runner) ClearAlarm(ctx context.Context) error {
	members, err := r.awaitEtcd(ctx)
	if err != nil {
		return err
	}
	for _, m := range members.Space() {
		if !m.HasRoom() {
			return r.stillFull(m)
		}
	}
	if err := members.Client().ClearAlarms(ctx, etcd.NoSpace); err != nil {
		return err
	}
	r.alarmCleared.Store(true)
	return nil
}

// stillFull is the failure for a member that has no room even without its history and its free space.
func (r *Runner) stillFull(m model.EtcdMember) error {
	failure := fail.Failed.Errorf("etcd is still full: on %s, live objects take %s", m.Node, m.Usage())
	if m.Quota < model.EtcdQuota(r.Spec.Config) {
		return failure.Then("the file's larger quota must come first: run slipway apply with no other change in the file")
	}
	return failure.Then("%s; then run the command again", m.MakeRoom())
}

// awaitEtcd waits until every member is healthy.
func (r *Runner) awaitEtcd(ctx context.Context) (members *quorum.Health, _ error) {
	err := wait.Until(ctx, "every etcd member to be healthy", wait.Stretched(ctx, quorumLimit), func(ctx context.Context) (err error) {
		members, err = r.checkEtcd(ctx)
		if err != nil {
			return err
		}
		return errors.Join(members.Unhealthy...)
	})
	return members, err
}

// checkEtcdNotFull fails if etcd has filled during the run, or was down when the plan was made and is full.
// Its Nodes go on saying Ready, since nothing can change them.
func (s *Stage) checkEtcdNotFull(ctx context.Context) error {
	inStage := func(name string) bool { return s.t.Node(name) != nil }
	if !s.t.Before.HoldsData() || !quorum.Space(ctx, s.Remote, s.Store.Read(), inStage).Full() {
		return nil
	}
	return fail.Failed.Errorf("etcd is full and refuses writes, which the plan could not see").Then("run slipway apply, which makes room")
}

// etcdRefusesWrites reports whether the plan found etcd full, and its alarm is still to be cleared.
// Until then no kubelet can report, and no leader can be elected.
func (s *Stage) etcdRefusesWrites() bool { return s.t.Etcd.Full() && !s.alarmCleared.Load() }

// clearUnseenAlarm clears NOSPACE after a member has started, in case etcd was down when the plan was made.
// The member's quota may have grown, or its data may come from a backup of a full etcd.
// A failure is only logged, since status reports an alarm that stays.
func (s *Stage) clearUnseenAlarm(ctx context.Context, machine string) {
	if s.t.Etcd.Full() {
		return
	}
	member, err := s.Remote.Etcd(machine)
	if err == nil {
		err = member.ClearAlarms(ctx, etcd.NoSpace)
	}
	if err != nil {
		s.Log.Debug("etcd's alarms were not cleared", "node", machine, "error", err)
	}
}
