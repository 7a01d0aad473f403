package quorum

import (
	"cmp"
	"context"

	"slipway/internal/etcd"
	"slipway/internal/model"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// Space asks each voting member about its database. It dials only the nodes for which runs is true.
func Space(ctx context.Context, access remote.Access, st *record.State, runs func(node string) bool) model.EtcdMembers {
	members, _ := wait.Map(st.EtcdVoters(), func(name string) (model.EtcdMember, error) {
		if !runs(name) {
			return model.EtcdMember{Node: name}, nil
		}
		a, err := ask(ctx, access, name, st.Nodes[name])
		if err != nil {
			return model.EtcdMember{Node: name}, err
		}
		return SpaceOf(name, a.status), nil
	})
	return members
}

// SpaceOf describes the database of a member that has answered.
func SpaceOf(node string, status *etcd.Status) model.EtcdMember {
	return model.EtcdMember{
		Node: node, Answers: true, Leader: status.Leader,
		Size: status.Bytes, Free: status.FreeBytes, Quota: cmp.Or(status.QuotaBytes, model.NoQuota),
		Full: status.Full, Compacted: status.Compacted,
	}
}

// Space describes the databases of the healthy members.
func (h *Health) Space() model.EtcdMembers {
	var members model.EtcdMembers
	for _, member := range h.Members {
		if a, healthy := h.healthy[member.ID]; healthy {
			members = append(members, SpaceOf(h.nodeOf(member), a.status))
		}
	}
	return members
}
