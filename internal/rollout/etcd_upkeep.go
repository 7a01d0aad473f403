package rollout

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/quorum"
	"slipway/internal/wait"
)

const (
	// defragmentLimit allows for a database of 8 GiB on a slow disk.
	defragmentLimit = 15 * time.Minute
	// logFileSize is what etcd sets aside for each file of its write-ahead log. It exits if it cannot.
	logFileSize = 64 << 20
)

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
	if fits, err := r.checkRoomForCopy(ctx, name); !fits {
		return err
	}
	r.MoveEtcdLeader(ctx, name)
	if err := member.Defragment(limited); err != nil {
		return fail.Failed.Errorf("defragmenting: %w", err).
			Then("check that etcd's disk on %s has room for a second copy of the database, then run the command again", name)
	}
	_, err = r.awaitEtcd(ctx)
	return err
}

// checkRoomForCopy reports whether the member's disk can take the copy of its live data that defragmenting writes.
// A copy that filled the disk would stop the member, and whatever else writes there.
// Too little room is an error only if etcd needs the space to take writes, so that the rest of a plan can go on otherwise.
func (r *Runner) checkRoomForCopy(ctx context.Context, name string) (fits bool, _ error) {
	members, err := r.awaitEtcd(ctx)
	if err != nil {
		return false, err
	}
	disks, err := node.ReadDisks(ctx, r.Remote.Host(name), path.Dir(r.Spec.Distro.Restore().DataFile()))
	if err != nil {
		return false, err
	}
	space := members.Space()
	i := slices.IndexFunc(space, func(m model.EtcdMember) bool { return m.Node == name })
	if i < 0 || len(disks) == 0 {
		return true, nil
	}
	m, disk := space[i], disks[0]
	needed := m.Defragmented().Size + logFileSize
	if disk.Free >= needed {
		return true, nil
	}
	const text = "defragmenting etcd needs %s, and the disk at %s has %s free"
	lack := fmt.Sprintf(text, model.Mebibytes(needed), disk.MountPoint, model.Mebibytes(disk.Free))
	if m.Full || m.TooLargeFor(model.EtcdQuota(r.Spec.Config)) {
		return false, fail.Failed.Errorf("%s", lack).Then("make room there on %s, or grow the disk; then run the command again", name)
	}
	r.Log.Warn(name + ": " + lack + ", so it is left out; make room there, and apply again")
	return false, nil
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
