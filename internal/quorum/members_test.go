package quorum

import (
	"errors"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/etcd"
	"slipway/internal/infra"
	"slipway/internal/record"
)

func TestAMemberIsFoundByItsWholeAddressOrItsID(t *testing.T) {
	h := &Health{state: &record.State{
		Nodes: map[string]record.Node{"unstarted": {}, "known": {EtcdID: 3}, "gone": {EtcdID: 9}},
		Infra: infra.Record{Machines: map[string]infra.Identity{
			"unstarted": {PrivateAddress: "10.0.0.2"},
			"gone":      {PrivateAddress: "10.0.0.21"},
		}},
	}}
	for i, address := range []string{"10.0.0.21", "10.0.0.2", "10.0.0.22"} {
		h.Members = append(h.Members, etcd.Member{ID: etcd.ID(i + 1), PeerURLs: []string{"https://" + address + ":2380"}})
	}
	for name, want := range map[string]etcd.ID{"unstarted": 2, "known": 3, "gone": 0} {
		member, listed := h.MemberOf(name)
		assert.Equal(t, member.ID, want, name)
		assert.Equal(t, listed, want != 0, name)
	}
}

func TestAMemberIsRemovedOnlyWithQuorumToSpare(t *testing.T) {
	for _, test := range []struct {
		voters, healthyOthers int
		works, want           bool
	}{
		{3, 2, true, true},
		{3, 1, true, false},
		{3, 1, false, false},
		{5, 3, true, false},
		{5, 3, false, true},
		{2, 1, true, true},
	} {
		h := &Health{healthy: map[etcd.ID]answer{}}
		for id := etcd.ID(1); int(id) <= test.voters; id++ {
			h.Members = append(h.Members, etcd.Member{ID: id})
			if int(id) <= test.healthyOthers {
				h.healthy[id] = answer{}
			} else if int(id) < test.voters {
				h.Unhealthy = append(h.Unhealthy, errors.New("down"))
			}
		}
		assert.Equal(t, h.CanRemove(h.Members[test.voters-1], test.works), test.want, "%+v", test)
	}
}
