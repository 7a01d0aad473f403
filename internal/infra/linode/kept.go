package linode

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"slipway/internal/infra/cloud"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"
)

// kept describes what outlives the cluster and is billed.
func (d *driver) kept(ctx context.Context) (kept []string, _ error) {
	var servers []int
	for _, instance := range d.seen.instances {
		if d.owns(instance.Tags) {
			servers = append(servers, instance.ID)
		}
	}
	volumes, err := list(ctx, d, (*linodego.Client).ListVolumes, filter{})
	if err != nil {
		return nil, err
	}
	for _, volume := range volumes {
		if d.owns(volume.Tags) || slices.Contains(servers, ptr.Deref(volume.LinodeID, 0)) {
			kept = append(kept, fmt.Sprintf("volume %s (%d GB, ID %d)", volume.Label, volume.Size, volume.ID))
		}
	}
	others := slices.DeleteFunc(slices.Clone(d.seen.balancers), d.isBalancer)
	if len(others) == 0 {
		return kept, nil
	}
	related, err := d.relatedBalancers(ctx, servers)
	for _, balancer := range others {
		if d.owns(balancer.Tags) || slices.Contains(related, balancer.ID) {
			kept = append(kept, fmt.Sprintf("load balancer %s (NodeBalancer %d)", ptr.Deref(balancer.Label, ""), balancer.ID))
		}
	}
	return kept, err
}

// relatedBalancers returns those that are on the cluster's subnet or send traffic to its servers.
func (d *driver) relatedBalancers(ctx context.Context, servers []int) (ids []int, _ error) {
	for _, balancer := range cloud.OrZero(d.seen.subnet).Nodebalancers {
		ids = append(ids, balancer.ID)
	}
	for _, server := range servers {
		balancers, err := list(ctx, d, under((*linodego.Client).ListInstanceNodeBalancers, server), filter{})
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return nil, err
		}
		for _, balancer := range balancers {
			ids = append(ids, balancer.ID)
		}
	}
	return ids, nil
}
