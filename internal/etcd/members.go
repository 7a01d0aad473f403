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

// Member is one entry of etcd's member list.
type Member struct {
	ID ID
	// Name is empty until the member has started.
	Name     string
	PeerURLs []string
	Learner  bool
}

// MemberList is all of etcd's members, learners included.
type MemberList []Member

// Find returns the member with that ID. If the ID is 0, it returns the one with that peer URL.
func (l MemberList) Find(id ID, peerURL string) (Member, bool) {
	for _, member := range l {
		if member.ID == id || id == 0 && slices.Contains(member.PeerURLs, peerURL) {
			return member, true
		}
	}
	return Member{}, false
}

// Members returns the members that a quorum agrees on. A learner does not answer this.
func (c Client) Members(ctx context.Context) (MemberList, error) {
	reply, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.MemberListResponse, error) {
		return client.MemberList(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("listing etcd's members: %w", err)
	}
	var list MemberList
	for _, member := range reply.Members {
		list = append(list, Member{ID(member.ID), member.Name, member.PeerURLs, member.IsLearner})
	}
	return list, nil
}

// AddLearner adds a member without a vote, so that a member which never starts costs nothing.
func (c Client) AddLearner(ctx context.Context, peerURL string) error {
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.MemberAddResponse, error) {
		return client.MemberAddAsLearner(ctx, []string{peerURL})
	})
	return err
}

// Promote gives a learner its vote. etcd refuses until it has caught up.
func (c Client) Promote(ctx context.Context, id ID) error {
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.MemberPromoteResponse, error) {
		return client.MemberPromote(ctx, uint64(id))
	})
	return err
}

// Remove removes a member. One that is already gone is no error.
func (c Client) Remove(ctx context.Context, id ID) error {
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.MemberRemoveResponse, error) {
		return client.MemberRemove(ctx, uint64(id))
	})
	if errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil
	}
	return err
}

// SetPeerURL changes where the other members dial one.
func (c Client) SetPeerURL(ctx context.Context, id ID, peerURL string) error {
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.MemberUpdateResponse, error) {
		return client.MemberUpdate(ctx, uint64(id), []string{peerURL})
	})
	return err
}

// MoveLeader makes another member the leader, which spares the cluster an election. Only the leader can.
func (c Client) MoveLeader(ctx context.Context, to ID) error {
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.MoveLeaderResponse, error) {
		return client.MoveLeader(ctx, uint64(to))
	})
	return err
}

// Majority is how many of that many voting members make a quorum.
func Majority(voters int) int { return voters/2 + 1 }
