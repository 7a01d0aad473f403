package sim

import (
	"cmp"
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"slipway/internal/etcd"
)

// These are the requests with which slipway moves a node to another address.

func (c etcdClient) SetPeerURL(ctx context.Context, id etcd.ID, peerURL string) error {
	return c.askQuorum(ctx, write("etcd", fmt.Sprintf("list %s at %s", id, peerURL)), func(cluster *etcdCluster) error {
		switch e, holder := cluster.memberWithID(id), cluster.memberAt(peerURL); {
		case e == nil:
			return rpctypes.ErrMemberNotFound
		case holder != nil && holder != e:
			return rpctypes.ErrPeerURLExist
		default:
			return cluster.changeMembers(e.PeerURL, func() error {
				e.PeerURL = peerURL
				return nil
			})
		}
	})
}

// HostDaemons finds none, since DaemonSets' pods are not simulated.
func (c apiClient) HostDaemons(ctx context.Context, node string) ([]string, error) {
	return nil, c.read(ctx, "pods on "+node, func(request) error { return nil })
}

func (c apiClient) DeletePods(ctx context.Context, node string, _ []string) error {
	return c.write(ctx, "delete pods on "+node, func(request) error { return nil })
}

// APIServerAddresses returns what each API server that runs advertises.
func (c apiClient) APIServerAddresses(ctx context.Context) (addresses []string, _ error) {
	err := c.read(ctx, "endpoints", func(r request) error {
		for _, m := range r.world.machines {
			if m.healthy(apiServer) {
				d := m.daemons[apiServer]
				addresses = append(addresses, cmp.Or(d.flag("advertise-address"), textAfter(d.settings, "advertiseAddress: ")))
			}
		}
		return nil
	})
	return addresses, err
}
