package observe

import (
	"context"

	"slipway/internal/artifact"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/quorum"
)

// EtcdSpace asks the etcd members on the machines that run about their databases.
func (o *Observer) EtcdSpace(ctx context.Context, inv *model.Inventory) model.EtcdMembers {
	runs := func(name string) bool {
		return inv.Provided.Machines[name].Status == infra.Running && !inv.IsSkipped(name)
	}
	return quorum.Space(ctx, o.Remote, inv.State, runs)
}

// etcdSpaceIn is EtcdSpace for the members on the machines that a snapshot has read.
func (o *Observer) etcdSpaceIn(ctx context.Context, s *model.Snapshot, stage model.Stage) model.EtcdMembers {
	if stage.Restore != nil || s.CertsExpired() {
		return nil
	}
	return quorum.Space(ctx, o.Remote, s.Before, func(name string) bool {
		n := s.Node(name)
		return n != nil && n.Seen != nil
	})
}

// etcdNeedsRoomFirst reports whether a security upgrade is due that must wait, since its drains need writes which etcd refuses.
func (o *Observer) etcdNeedsRoomFirst(ctx context.Context, inv *model.Inventory, versions artifact.Versions) bool {
	return !inv.State.Upgrading() && o.Supply.HasSecurityUpgrades(versions) && o.EtcdSpace(ctx, inv).Full()
}
