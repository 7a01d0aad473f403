package linode

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

// releaseLimit is how long what was deleted may go on counting as a member.
const releaseLimit = 3 * time.Minute

func (d *driver) Teardown(ctx context.Context) (*cloud.TeardownSteps, error) {
	kept, err := d.kept(ctx)
	if err != nil {
		return nil, err
	}
	steps := &cloud.TeardownSteps{Kept: kept}
	if balancer := d.seen.balancer; balancer != nil {
		subject := "load balancer " + ptr.Deref(balancer.Label, "")
		steps.Balancer = append(steps.Balancer, cloud.Delete(infra.BalancerStep, subject, func(ctx context.Context) error {
			return remove(ctx, d, func(api *linodego.Client) error { return api.DeleteNodeBalancer(ctx, balancer.ID) })
		}))
	}
	add := func(id, subject string, members func(context.Context) ([]member, error), del func(context.Context, *linodego.Client) error) {
		run := func(ctx context.Context) error { return d.deleteEmpty(ctx, subject, members, del) }
		steps.Rest = append(steps.Rest, cloud.Delete(id, subject, run))
	}
	for _, f := range d.seen.firewalls {
		if d.owns(f.Tags) {
			add(firewallStep(strings.TrimPrefix(f.Label, d.Name(""))), "firewall "+f.Label,
				func(ctx context.Context) ([]member, error) { return d.firewallMembers(ctx, f.ID) },
				func(ctx context.Context, api *linodego.Client) error { return api.DeleteFirewall(ctx, f.ID) })
		}
	}
	for _, group := range d.seen.groups {
		if name, ours := strings.CutSuffix(group.Label, "-"+d.UID); ours {
			add(groupStep(strings.TrimPrefix(name, d.Name(""))), "placement group "+name,
				func(ctx context.Context) ([]member, error) { return d.groupMembers(ctx, group.ID) },
				func(ctx context.Context, api *linodego.Client) error { return api.DeletePlacementGroup(ctx, group.ID) })
		}
	}
	if vpc := d.seen.vpc; vpc != nil && d.ownsVPC(*vpc) {
		add(networkStep, "VPC "+vpc.Label,
			func(ctx context.Context) ([]member, error) { return d.vpcMembers(ctx, vpc.ID) },
			func(ctx context.Context, api *linodego.Client) error { return api.DeleteVPC(ctx, vpc.ID) })
	}
	return steps, nil
}

// member is something that uses a firewall, a placement group or a VPC.
type member struct {
	kind linodego.FirewallDeviceType
	id   int
}

// deleteEmpty fails at once if someone else uses the thing. Linode would delete a firewall from under one.
func (d *driver) deleteEmpty(
	ctx context.Context, subject string,
	members func(context.Context) ([]member, error), del func(context.Context, *linodego.Client) error,
) error {
	using, err := members(ctx)
	if hasStatus(err, http.StatusNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var blockers []string
	for _, m := range using {
		name, err := d.foreignName(ctx, m)
		if err != nil {
			return err
		}
		if name != "" && !slices.Contains(blockers, name) {
			blockers = append(blockers, name)
		}
	}
	if blockers != nil {
		return fail.Failed.Errorf("the %s is still used by %s, which slipway did not make", subject, listed(blockers)).
			Then("delete or move that, then destroy again")
	}
	return wait.Paced(ctx, "the "+subject+" to be free", releaseLimit, pollPause, func(ctx context.Context) error {
		err := remove(ctx, d, func(api *linodego.Client) error { return del(ctx, api) })
		if err != nil && !hasStatus(err, http.StatusBadRequest) {
			return wait.Permanent(err)
		}
		return err
	})
}

// foreignName returns "" for a member that is gone or going.
func (d *driver) foreignName(ctx context.Context, m member) (name string, err error) {
	switch m.kind {
	case linodego.FirewallDeviceLinode:
		var instance *linodego.Instance
		instance, err = d.instance(ctx, m.id)
		if err == nil && instance.Status != linodego.InstanceDeleting {
			name = "the Linode " + instance.Label
		}
	case linodego.FirewallDeviceNodeBalancer:
		var balancer *linodego.NodeBalancer
		balancer, err = call(ctx, d, func(api *linodego.Client) (*linodego.NodeBalancer, error) {
			return api.GetNodeBalancer(ctx, m.id)
		})
		if err == nil && !d.isBalancer(*balancer) {
			name = "the NodeBalancer " + ptr.Deref(balancer.Label, "")
		}
	default:
		name = fmt.Sprintf("the %s %d", m.kind, m.id)
	}
	if hasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	return name, err
}

func (d *driver) firewallMembers(ctx context.Context, id int) (members []member, _ error) {
	devices, err := d.devices(ctx, id)
	for _, device := range devices {
		members = append(members, member{holderOf(device).Type, holderOf(device).ID})
	}
	return members, err
}

func (d *driver) groupMembers(ctx context.Context, id int) (members []member, _ error) {
	group, err := call(ctx, d, func(api *linodego.Client) (*linodego.PlacementGroup, error) {
		return api.GetPlacementGroup(ctx, id)
	})
	for _, m := range cloud.OrZero(group).Members {
		members = append(members, member{linodego.FirewallDeviceLinode, m.LinodeID})
	}
	return members, err
}

func (d *driver) vpcMembers(ctx context.Context, id int) (members []member, _ error) {
	vpc, err := call(ctx, d, func(api *linodego.Client) (*linodego.VPC, error) { return api.GetVPC(ctx, id) })
	for _, subnet := range cloud.OrZero(vpc).Subnets {
		for _, instance := range subnet.Linodes {
			members = append(members, member{linodego.FirewallDeviceLinode, instance.ID})
		}
		for _, balancer := range subnet.Nodebalancers {
			members = append(members, member{linodego.FirewallDeviceNodeBalancer, balancer.ID})
		}
		for _, database := range subnet.Databases {
			members = append(members, member{"database", database.ID})
		}
	}
	return members, err
}
