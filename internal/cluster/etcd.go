package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/remote"
)

func (c *Cluster) etcdStatus(ctx context.Context, machine string) (*etcd.Status, error) {
	member, err := c.access.Etcd(machine)
	if err != nil {
		return nil, err
	}
	return member.Status(ctx)
}

// with lists the recorded nodes that have the role.
func (r *record) with(role config.Role) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Nodes)), func(name string) bool { return !slices.Contains(r.Nodes[name].Roles, role) })
}

func (r *record) seatOf(name string, roster etcd.MemberList) (etcd.Member, bool) {
	return roster.Find(r.Nodes[name].EtcdID, distro.EtcdPeerURL(r.Infra.Machines[name].PrivateAddress))
}

// council is etcd's members, as they were a moment ago.
type council struct {
	roster etcd.MemberList
	// healthy holds the voters that answered well, and ailing says what is wrong with each other one.
	healthy map[etcd.ID]voter
	ailing  []error
}

type voter struct {
	remote.Etcd
	leader bool
}

// convene asks every recorded member but one about itself, and one of them about all.
func (c *Cluster) convene(ctx context.Context, except ...string) (*council, error) {
	r := c.ledger.read()
	names := slices.DeleteFunc(r.with(config.Etcd), func(name string) bool { return slices.Contains(except, name) })
	members, statuses, problems := make([]remote.Etcd, len(names)), make([]*etcd.Status, len(names)), make([]error, len(names))
	_ = eachAt(names, func(i int, name string) error {
		// One that is still to be made or has not started would only cost time.
		if n := r.Nodes[name]; n.Founding.Joins && !n.HoldsData && n.EtcdID == 0 {
			problems[i] = errors.New("it has not joined")
		} else if members[i], problems[i] = c.access.Etcd(name); problems[i] == nil {
			statuses[i], problems[i] = members[i].Status(ctx)
		}
		return nil
	})
	council := &council{healthy: map[etcd.ID]voter{}}
	for i, status := range statuses {
		if problems[i] == nil && !status.Learner {
			council.healthy[status.ID] = voter{members[i], status.Leader}
		}
	}
	if len(council.healthy) == 0 {
		return nil, errors.Join(append([]error{errors.New("etcd has no quorum")}, problems...)...)
	}
	var err error
	if council.roster, err = council.any().Members(ctx); err != nil {
		return nil, err
	}
	council.noteAiling(r, names, problems, except)
	return council, nil
}

func (c *council) noteAiling(r *record, names []string, problems []error, except []string) {
	for _, seat := range c.roster {
		holds := func(name string) bool {
			own, seated := r.seatOf(name, c.roster)
			return seated && own.ID == seat.ID
		}
		if _, well := c.healthy[seat.ID]; well || seat.Learner || slices.ContainsFunc(except, holds) {
			continue
		}
		if i := slices.IndexFunc(names, holds); i >= 0 && problems[i] != nil {
			c.ailing = append(c.ailing, fmt.Errorf("%s: %w", names[i], problems[i]))
		} else {
			c.ailing = append(c.ailing, fmt.Errorf("etcd member %s (%s) is not one of this cluster's nodes; remove it with etcdctl", seat.ID, seat.Name))
		}
	}
}

// any returns a healthy voter, the leader if it can.
func (c *council) any() (member remote.Etcd) {
	for _, v := range c.healthy {
		if member = v.Etcd; v.leader {
			break
		}
	}
	return member
}

// spares reports whether the healthy voters are a majority without the seat. A sound voter is spared only if all the others are well.
func (c *council) spares(leaving etcd.Member, sound bool) bool {
	voters := 0
	for _, seat := range c.roster {
		if !seat.Learner && seat.ID != leaving.ID {
			voters++
		}
	}
	return len(c.healthy) > voters/2 && (!sound || leaving.Learner || len(c.ailing) == 0)
}
