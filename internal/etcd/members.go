package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ID identifies a member for as long as it is one. As text it is hexadecimal, as in etcd's own output.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 16) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = ID(n)
	return err
}

// Seat is one entry of the cluster's list of members.
type Seat struct {
	ID ID
	// Name is empty until the member has started.
	Name     string
	PeerURLs []string
	Learner  bool
}

// Roster is that list.
type Roster []Seat

// Find matches the ID, or without one the whole peer URL.
func (r Roster) Find(id ID, peerURL string) (Seat, bool) {
	for _, seat := range r {
		if seat.ID == id || id == 0 && slices.Contains(seat.PeerURLs, peerURL) {
			return seat, true
		}
	}
	return Seat{}, false
}

// Roster returns the members that a quorum agrees on. A learner does not answer this.
func (m Member) Roster(ctx context.Context) (Roster, error) {
	reply, err := ask(ctx, m, func(ctx context.Context, c *clientv3.Client) (*clientv3.MemberListResponse, error) {
		return c.MemberList(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("listing etcd's members: %w", err)
	}
	var roster Roster
	for _, member := range reply.Members {
		roster = append(roster, Seat{ID(member.ID), member.Name, member.PeerURLs, member.IsLearner})
	}
	return roster, nil
}

// AddLearner makes a seat without a vote, so that a member which never starts costs nothing.
func (m Member) AddLearner(ctx context.Context, peerURL string) error {
	_, err := ask(ctx, m, func(ctx context.Context, c *clientv3.Client) (*clientv3.MemberAddResponse, error) {
		return c.MemberAddAsLearner(ctx, []string{peerURL})
	})
	return err
}

// Promote gives a learner its vote. etcd refuses until it has caught up.
func (m Member) Promote(ctx context.Context, id ID) error {
	_, err := ask(ctx, m, func(ctx context.Context, c *clientv3.Client) (*clientv3.MemberPromoteResponse, error) {
		return c.MemberPromote(ctx, uint64(id))
	})
	return err
}

// Remove takes a seat away. One that is already gone is no error.
func (m Member) Remove(ctx context.Context, id ID) error {
	_, err := ask(ctx, m, func(ctx context.Context, c *clientv3.Client) (*clientv3.MemberRemoveResponse, error) {
		return c.MemberRemove(ctx, uint64(id))
	})
	if errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil
	}
	return err
}

// HandOver makes another member the leader, which spares the cluster an election. Only the leader can.
func (m Member) HandOver(ctx context.Context, to ID) error {
	_, err := ask(ctx, m, func(ctx context.Context, c *clientv3.Client) (*clientv3.MoveLeaderResponse, error) {
		return c.MoveLeader(ctx, uint64(to))
	})
	return err
}
