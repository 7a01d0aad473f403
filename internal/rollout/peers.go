package rollout

import (
	"context"
	"fmt"

	"slipway/internal/distro"
	"slipway/internal/health"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// awaitPeers holds back the restart of an etcd member or API server that is in use until all the others are healthy.
func (s *Stage) awaitPeers(ctx context.Context, w *model.Work, service *node.Service) error {
	if w.NeedsDrain(service.Name) && !w.IsWorkerOnly() {
		if s.nodes[w.Name].suspension.Load() != nil {
			// The step that stopped its static pods has waited. With two etcd members, the other has had no quorum since.
			return nil
		}
		// The node's static pods stop with it.
		return s.AwaitOtherControlPlanes(ctx, w)
	}
	needsPeers := service.Is(distro.Etcd) || service.Is(distro.APIServer)
	if !needsPeers || !w.InUse(service.Name) {
		return nil
	}
	return s.eachPeer(w, func(peer *model.Work) error {
		theirs := peer.Service(service.Name)
		if theirs == nil {
			return nil
		}
		if service.Is(distro.Etcd) && !theirs.Is(distro.Etcd) {
			// A control plane without etcd may have a service of the same name, which starts only after this one.
			return nil
		}
		return s.installer(peer.Name).AwaitHealth(ctx, theirs)
	})
}

// AwaitOtherControlPlanes waits for etcd and the API servers on all the other nodes.
func (s *Stage) AwaitOtherControlPlanes(ctx context.Context, w *model.Work) error {
	return s.eachPeer(w, func(peer *model.Work) error {
		return health.ControlPlane(peer.Node, func(theirs *node.Service) error { return s.installer(peer.Name).AwaitHealth(ctx, theirs) })
	})
}

func (s *Stage) eachPeer(w *model.Work, await func(*model.Work) error) error {
	return wait.All(s.t.Work, func(peer *model.Work) error {
		if peer == w {
			return nil
		}
		if err := await(peer); err != nil {
			return fmt.Errorf("not restarting while %s is unhealthy: %w", peer.Name, err)
		}
		return nil
	})
}
