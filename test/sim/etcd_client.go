package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"slipway/internal/etcd"
)

// etcdClient implements remote.Etcd.
type etcdClient struct{ host sshHost }

// ask sends a request to the machine's member, which may have no quorum.
func (c etcdClient) ask(ctx context.Context, op operation, request func(*etcdMember) error) error {
	return c.host.over(ctx, op, func(m *Machine) error {
		if !m.listens(etcdServer) || m.daemons[etcdServer].member == nil {
			return errors.New("etcd does not answer: connection refused")
		}
		if m.world.now.Before(m.daemons[etcdServer].member.busyUntil) {
			return errors.New("etcd does not answer: context deadline exceeded")
		}
		return request(m.daemons[etcdServer].member)
	})
}

// askQuorum sends a request that only a voter with a leader can serve.
func (c etcdClient) askQuorum(ctx context.Context, op operation, request func(*etcdCluster) error) error {
	return c.ask(ctx, op, func(e *etcdMember) error {
		switch {
		case e.Learner:
			return rpctypes.ErrGRPCNotSupportedForLearner
		case !e.hasLeader():
			return rpctypes.ErrNoLeader
		}
		return request(e.cluster)
	})
}

func (c etcdClient) Status(ctx context.Context) (status *etcd.Status, _ error) {
	err := c.ask(ctx, read(c.host.name, "etcd status"), func(e *etcdMember) error {
		version := e.machine.daemons[etcdServer].version
		status = &etcd.Status{ID: e.ID, Version: version, Leader: e.cluster.leader == e, Learner: e.Learner}
		e.describeSpace(status)
		if !e.hasLeader() {
			return fmt.Errorf("etcd reports: %w", rpctypes.ErrNoLeader)
		}
		if e.cluster.raised(etcd.Corrupt) {
			return etcd.ErrCorrupt
		}
		return nil
	})
	return status, err
}

func (c etcdClient) Revision(ctx context.Context) (revision int64, _ error) {
	err := c.ask(ctx, read(c.host.name, "etcd revision"), func(e *etcdMember) error {
		revision = e.cluster.Data.Revision
		return nil
	})
	return revision, err
}

func (c etcdClient) Members(ctx context.Context) (list etcd.MemberList, _ error) {
	err := c.askQuorum(ctx, read(c.host.name, "etcd members"), func(cluster *etcdCluster) error {
		for _, e := range cluster.Members {
			list = append(list, etcd.Member{ID: e.ID, Name: e.Name, PeerURLs: []string{e.PeerURL}, Learner: e.Learner})
		}
		return nil
	})
	return list, err
}

func (c etcdClient) AddLearner(ctx context.Context, peerURL string) error {
	return c.askQuorum(ctx, write("etcd", "add the learner "+peerURL), func(cluster *etcdCluster) error {
		return cluster.changeMembers(peerURL, func() error {
			_, err := cluster.addLearner(peerURL)
			return err
		})
	})
}

func (c etcdClient) Promote(ctx context.Context, id etcd.ID) error {
	return c.askQuorum(ctx, write("etcd", "promote "+id.String()), func(cluster *etcdCluster) error {
		e := cluster.memberWithID(id)
		if e == nil {
			return rpctypes.ErrMemberNotFound
		}
		return cluster.changeMembers(e.PeerURL, func() error { return cluster.promote(id) })
	})
}

func (c etcdClient) Remove(ctx context.Context, id etcd.ID) error {
	return c.askQuorum(ctx, write("etcd", "remove "+id.String()), func(cluster *etcdCluster) error {
		e := cluster.memberWithID(id)
		if e == nil {
			return nil
		}
		return cluster.changeMembers(e.PeerURL, func() error { return cluster.remove(e) })
	})
}

func (c etcdClient) MoveLeader(ctx context.Context, to etcd.ID) error {
	return c.ask(ctx, write("etcd", "move the leader to "+to.String()), func(e *etcdMember) error {
		next := e.cluster.memberWithID(to)
		switch {
		case e.cluster.leader != e:
			return rpctypes.ErrNotLeader
		case next == nil || next.Learner:
			return rpctypes.ErrBadLeaderTransferee
		case !next.runsFor(0):
			return rpctypes.ErrTimeout
		}
		e.cluster.leader = next
		return nil
	})
}

func (c etcdClient) KeysWithout(ctx context.Context, folder, prefix string) (keys []string, _ error) {
	err := c.askQuorum(ctx, read(c.host.name, "etcd keys"), func(cluster *etcdCluster) error {
		for _, name := range slices.Sorted(maps.Keys(cluster.Data.Secrets)) {
			key := secretsFolder + name
			if strings.HasPrefix(key, folder) && !strings.HasPrefix(cluster.Data.Secrets[name], prefix) {
				keys = append(keys, key)
			}
		}
		return nil
	})
	return keys, err
}

func (c etcdClient) Snapshot(ctx context.Context, use func(io.Reader) error) error {
	get := read(c.host.name, "etcd key")
	if err := c.askQuorum(ctx, get, func(cluster *etcdCluster) error { return cluster.refusal(get) }); err != nil {
		return fmt.Errorf("etcd does not answer with a quorum: %w", err)
	}
	return c.LocalSnapshot(ctx, use)
}

func (c etcdClient) LocalSnapshot(ctx context.Context, use func(io.Reader) error) error {
	var content []byte
	err := c.ask(ctx, read(c.host.name, "etcd snapshot"), func(e *etcdMember) error {
		content = c.host.world.snapshot(e)
		return nil
	})
	if err != nil {
		return err
	}
	return use(bytes.NewReader(content))
}
