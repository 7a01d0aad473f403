package model

import (
	"fmt"
	"slices"
	"strconv"

	"slipway/internal/config"
)

const (
	// QuotaFlag is etcd's flag for the size at which a member's database is full.
	QuotaFlag    = "quota-backend-bytes"
	defaultQuota = 2 << 30
	// NoQuota stands for the quota of a member that has none.
	NoQuota = 1<<63 - 1
)

// These are percentages of the quota.
const (
	// nearQuotaFrom is the size from which status warns.
	nearQuotaFrom = 80
	// worthFreeing is the least free space for which a member is defragmented before it is full.
	worthFreeing = 10
	// roomBelow is the size under which the alarm is cleared. Any nearer to the quota, it would be back in moments.
	roomBelow = 95
)

// EtcdQuota returns the quota that the file gives each member.
func EtcdQuota(cfg *config.Cluster) int64 {
	// A value that is no number keeps etcd from starting, and is rolled back.
	quota, _ := strconv.ParseInt(cfg.Kubernetes.ExtraArgs.Etcd[QuotaFlag], 0, 64)
	switch {
	case quota < 0:
		return NoQuota
	case quota == 0:
		return defaultQuota
	}
	return quota
}

// EtcdMember is what a voting member says of its database. If it does not answer, only Node is set.
type EtcdMember struct {
	Node    string
	Answers bool
	Leader  bool
	// Size includes Free, and the history. Quota is the one that the member runs with.
	Size, Free, Quota int64
	// Full is set while etcd refuses writes, for this member or another. Compacted is set if it then has no history to drop.
	Full, Compacted bool
}

func (m EtcdMember) percentOfQuota(bytes int64) float64 {
	return 100 * float64(bytes) / float64(m.Quota)
}

// NearsQuota reports whether the database is nearing its quota.
func (m EtcdMember) NearsQuota() bool { return m.Answers && m.percentOfQuota(m.Size) >= nearQuotaFrom }

// Fragmented reports whether the database nears its quota, and defragmenting would make a difference.
func (m EtcdMember) Fragmented() bool {
	return m.NearsQuota() && m.percentOfQuota(m.Free) >= worthFreeing
}

// HasRoom reports whether the member can take writes for a while.
func (m EtcdMember) HasRoom() bool { return m.Answers && m.percentOfQuota(m.Size) < roomBelow }

// TooLargeFor reports whether that quota is smaller than the member's, and would leave its database no room as it is.
func (m EtcdMember) TooLargeFor(quota int64) bool {
	return quota < m.Quota && !m.Under(quota).HasRoom()
}

// CannotShrink reports whether a full member has nothing left to give back. A database always has a few free pages.
func (m EtcdMember) CannotShrink() bool { return m.Compacted && m.percentOfQuota(m.Free) < 1 }

// FilledByObjects reports whether the member keeps etcd full, and no compaction or defragmentation can change that.
func (m EtcdMember) FilledByObjects() bool { return m.CannotShrink() && !m.HasRoom() }

// Under returns the member as it would be with that quota.
func (m EtcdMember) Under(quota int64) EtcdMember {
	m.Quota = quota
	return m
}

// Defragmented returns the member as it would be without its free space.
func (m EtcdMember) Defragmented() EtcdMember {
	m.Size -= m.Free
	m.Free = 0
	return m
}

// Usage describes how much of its quota the member takes.
func (m EtcdMember) Usage() string {
	return fmt.Sprintf("%s of its quota of %s", Mebibytes(m.Size), Mebibytes(m.Quota))
}

// Mebibytes writes a size as etcd's are shown.
func Mebibytes(bytes int64) string {
	size := float64(bytes) / (1 << 20)
	if size < 10 {
		return fmt.Sprintf("%.1f MiB", size)
	}
	return fmt.Sprintf("%.0f MiB", size)
}

// RaiseQuota is the advice that gives the member more room.
func (m EtcdMember) RaiseQuota() string {
	return fmt.Sprintf(`set %s to "%d" under kubernetes.extraArgs.etcd`, QuotaFlag, 2*max(m.Size, m.Quota))
}

// MakeRoom is the advice for a full member whose database holds only live objects.
// A full etcd lets the API server delete an object, but not mark one as terminating.
func (m EtcdMember) MakeRoom() string {
	return m.RaiseQuota() + ", or delete objects with kubectl (a namespace, a pod or an object with finalizers cannot go until writes are back)"
}

// EtcdMembers are etcd's voting members, as far as they were asked.
type EtcdMembers []EtcdMember

// Full reports whether etcd refuses writes.
func (all EtcdMembers) Full() bool {
	return slices.ContainsFunc(all, func(m EtcdMember) bool { return m.Full })
}

// Without leaves out the members on those nodes.
func (all EtcdMembers) Without(nodes []string) EtcdMembers {
	return slices.DeleteFunc(slices.Clone(all), func(m EtcdMember) bool { return slices.Contains(nodes, m.Node) })
}

// Below reports whether any member runs with a smaller quota than that.
func (all EtcdMembers) Below(quota int64) bool {
	return slices.ContainsFunc(all, func(m EtcdMember) bool { return m.Answers && m.Quota < quota })
}

// ToDefragment returns the members that need it under their own quota or the file's, with the leader last.
// All hold the same data, so one that does not answer goes with the others.
func (all EtcdMembers) ToDefragment(fileQuota int64) EtcdMembers {
	needsIt := func(m EtcdMember) bool {
		needsRoom := all.Full() && !m.CannotShrink() || m.TooLargeFor(fileQuota)
		return needsRoom || m.Fragmented() || m.Under(fileQuota).Fragmented()
	}
	if !slices.ContainsFunc(all, needsIt) {
		return nil
	}
	var followers, leader EtcdMembers
	for _, m := range all {
		switch {
		case m.Answers && !needsIt(m):
		case m.Leader:
			leader = append(leader, m)
		default:
			followers = append(followers, m)
		}
	}
	return append(followers, leader...)
}
