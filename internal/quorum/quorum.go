// Package quorum finds out which etcd members are healthy, and whether etcd can do without one.
package quorum

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// Health is etcd's members, as they were a moment ago.
type Health struct {
	Members etcd.MemberList
	// Unhealthy says what is wrong with each voting member that was asked and is not healthy.
	Unhealthy []error

	// healthy holds the voting members that answered well.
	healthy map[etcd.ID]answer
	state   *record.State
}

// answer is what one member said of itself.
type answer struct {
	client remote.Etcd
	status *etcd.Status
}

// Check asks each recorded member about itself, but for the excepted ones, and then one healthy member for the list of all.
func Check(ctx context.Context, access remote.Access, st *record.State, except ...string) (*Health, error) {
	names := slices.DeleteFunc(st.With(config.Etcd), func(name string) bool { return slices.Contains(except, name) })
	answers, failures := wait.Map(names, func(name string) (answer, error) { return ask(ctx, access, name, st.Nodes[name]) })

	h := &Health{healthy: map[etcd.ID]answer{}, state: st}
	problems := map[string]error{}
	for i, a := range answers {
		problems[names[i]] = failures[i]
		if failures[i] == nil && !a.status.Learner {
			h.healthy[a.status.ID] = a
		}
	}
	if errors.Is(errors.Join(failures...), etcd.ErrCorrupt) {
		return nil, etcd.ErrCorrupt
	}
	if len(h.healthy) == 0 {
		return nil, errors.Join(append([]error{errors.New("etcd has no quorum")}, failures...)...)
	}
	var err error
	h.Members, err = h.Client().Members(ctx)
	if err != nil {
		return nil, err
	}
	h.Unhealthy = h.unhealthy(problems, except)
	return h, nil
}

func ask(ctx context.Context, access remote.Access, name string, recorded record.Node) (answer, error) {
	if recorded.InitialCluster.Joins && !recorded.HoldsData && recorded.EtcdID == 0 {
		// Its machine may not exist yet, and asking would only cost time.
		return answer{}, errors.New("it has not joined")
	}
	client, err := access.Etcd(name)
	if err != nil {
		return answer{}, err
	}
	status, err := client.Status(ctx)
	return answer{client, status}, err
}

// unhealthy describes each voting member that is neither healthy nor excepted. problems holds the nodes' own failures, by name.
func (h *Health) unhealthy(problems map[string]error, except []string) (unhealthy []error) {
	for _, member := range h.Members {
		_, healthy := h.healthy[member.ID]
		name := h.nodeOf(member)
		switch {
		case healthy || member.Learner || slices.Contains(except, name):
		case problems[name] != nil:
			unhealthy = append(unhealthy, fail.About(name, problems[name]))
		default:
			const stranger = "etcd member %s (%s) is not one of this cluster's nodes; remove it with etcdctl"
			unhealthy = append(unhealthy, fmt.Errorf(stranger, member.ID, member.Name))
		}
	}
	return unhealthy
}

// nodeOf returns the name of the member's node, or "" if it is none of the cluster's.
func (h *Health) nodeOf(member etcd.Member) string {
	for _, name := range h.state.With(config.Etcd) {
		if own, listed := h.MemberOf(name); listed && own.ID == member.ID {
			return name
		}
	}
	return ""
}

// MemberOf finds a node's member by its recorded ID, or without one by its address.
func (h *Health) MemberOf(name string) (_ etcd.Member, listed bool) {
	return h.Members.Find(h.state.Nodes[name].EtcdID, h.peerURL(name))
}

// RejoinedMemberOf finds a member at the node's address that no node has recorded.
// A server that joins by itself gets such a member if it starts after its own was removed.
func (h *Health) RejoinedMemberOf(name string) (_ etcd.Member, listed bool) {
	member, listed := h.Members.Find(0, h.peerURL(name))
	if !listed || h.nodeOf(member) != "" {
		return etcd.Member{}, false
	}
	return member, true
}

func (h *Health) peerURL(name string) string {
	return distro.EtcdPeerURL(h.state.Infra.Machines[name].PrivateAddress)
}

// Client returns that of a healthy voting member, the leader if it can.
func (h *Health) Client() remote.Etcd {
	for _, a := range h.healthy {
		if a.status.Leader {
			return a.client
		}
	}
	return h.healthy[h.lowestID()].client
}

func (h *Health) lowestID() etcd.ID { return slices.Min(slices.Collect(maps.Keys(h.healthy))) }

// CanRemove reports whether the healthy members are a majority without this one.
// A voting member that works is removed only while all the others are healthy.
func (h *Health) CanRemove(leaving etcd.Member, works bool) bool {
	voters := 0
	for _, member := range h.Members {
		if !member.Learner && member.ID != leaving.ID {
			voters++
		}
	}
	if len(h.healthy) < etcd.Majority(voters) {
		return false
	}
	return !works || leaving.Learner || len(h.Unhealthy) == 0
}

// MoveLeaderFrom has the machine's member, if it leads, hand over to a healthy one. Check must have excepted that machine.
func (h *Health) MoveLeaderFrom(ctx context.Context, access remote.Access, machine string) error {
	client, err := access.Etcd(machine)
	if err != nil {
		return err
	}
	// A member that does not answer is not the leader for long.
	if status, _ := client.Status(ctx); status == nil || !status.Leader {
		return nil
	}
	return client.MoveLeader(ctx, h.lowestID())
}
