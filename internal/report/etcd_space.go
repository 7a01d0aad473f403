package report

import (
	"cmp"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/quorum"
)

// noteEtcdSpace makes one problem of each of etcd's alarms, and warns of a member that is nearing its quota.
func (s *Status) noteEtcdSpace(cfg *config.Cluster, d *diagnosis) {
	var members model.EtcdMembers
	for _, r := range d.members {
		members = append(members, quorum.SpaceOf(r.Name, r.Etcd))
	}
	if d.corrupt {
		// The alarm may name a sound member that differs from a damaged leader, so replacing that one is no safe way out.
		s.note(raisedBy(etcd.Corrupt, d.members), fail.Unhealthy.Errorf("%w", etcd.ErrCorrupt).
			Then("run `slipway restore FILE` with the newest backup, or with a scheduled snapshot as docs/runbooks/etcd.md says"))
	}
	if members.Full() {
		s.note(raisedBy(etcd.NoSpace, d.members), explainFull(members, model.EtcdQuota(cfg)))
		return
	}
	for _, m := range members {
		if m.NearsQuota() {
			s.warn(fmt.Sprintf("%s: etcd takes %s; %s", m.Node, m.Usage(), adviseNearQuota(m, model.EtcdQuota(cfg))))
		}
	}
}

// raisedBy names the first member that has raised the alarm, or else etcd as a whole.
func raisedBy(alarm string, members []*nodeReport) string {
	for _, r := range members {
		if slices.Contains(r.Etcd.Alarms, alarm) {
			return r.Name
		}
	}
	return "etcd"
}

func explainFull(members model.EtcdMembers, fileQuota int64) error {
	for _, m := range members {
		if m.Under(fileQuota).FilledByObjects() {
			return fail.Unhealthy.Errorf("etcd is full and refuses writes: on %s, live objects take %s", m.Node, m.Usage()).
				Then("%s; then %s", m.MakeRoom(), runApply)
		}
	}
	largest := slices.MaxFunc(members, func(a, b model.EtcdMember) int { return cmp.Compare(a.Size, b.Size) })
	next := runApply + ", which compacts and defragments etcd"
	if members.Below(fileQuota) {
		next += ", and gives it the file's larger quota"
	}
	return fail.Unhealthy.Errorf("etcd is full and refuses writes: on %s it takes %s", largest.Node, largest.Usage()).Then("%s", next)
}

func adviseNearQuota(m model.EtcdMember, fileQuota int64) string {
	switch {
	case m.Fragmented():
		return runApply + ", which gives back the " + model.Mebibytes(m.Free) + " that are free"
	case m.Quota < fileQuota:
		return runApply + ", which gives it the file's larger quota"
	}
	return m.RaiseQuota() + ", or delete objects and wait ten minutes for their history to go; then " + runApply
}
