package linode

import (
	"context"
	"net/http"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

func (d *driver) Remove(ctx context.Context, m *cloud.Machine) error {
	if balancer := d.ids.Get(infra.BalancerStep); balancer != 0 && m.ControlPlane {
		ports, err := d.ports(ctx, balancer)
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return err
		}
		for _, p := range ports {
			if err := d.dropNodes(ctx, p, func(node linodego.NodeBalancerNode) bool {
				return strings.HasPrefix(node.Address, m.Address.String()+":")
			}); err != nil {
				return err
			}
		}
	}
	instance := d.seen.instanceOf(m)
	if instance == nil {
		return d.awaitLeavers(ctx, m)
	}
	// Linode detaches the volumes and keeps them.
	err := wait.Paced(ctx, "the jobs of "+instance.Label+" to end", jobLimit, pollPause, func(ctx context.Context) error {
		err := remove(ctx, d, func(api *linodego.Client) error { return api.DeleteInstance(ctx, instance.ID) })
		if err != nil && !busy(err) {
			return wait.Permanent(err)
		}
		return err
	})
	if err == nil {
		_, err = d.await(ctx, *instance, gone)
	}
	return err
}
