package linode

import (
	"context"
	"slices"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// Update leaves an unfinished launch to Launch: no such Linode is running.
func (d *driver) Update(m *cloud.Machine) ([]plan.Change, func(context.Context) error) {
	instance := d.seen.instanceOf(m)
	if instance == nil {
		return nil, func(context.Context) error { return nil }
	}
	subject := "server " + instance.Label
	tags, changes := retag(subject, instance.Tags, d.machineTags(m))
	retagged := changes != nil
	exposed := m.Firewall != "" && d.firewallDevices(m.Firewall, linodego.FirewallDeviceLinode, instance.ID) < d.devicesNeeded(instance, m.Private)
	if exposed {
		changes = append(changes, plan.Change{
			Action: plan.Update, Subject: subject, Detail: "put it behind the firewall " + d.Name(m.Firewall),
		})
	}
	return changes, func(ctx context.Context) (err error) {
		if exposed {
			err = d.attachInstanceFirewall(ctx, instance, m.Firewall)
		}
		if retagged && err == nil {
			_, err = call(ctx, d, func(api *linodego.Client) (*linodego.Instance, error) {
				return api.UpdateInstance(ctx, instance.ID, linodego.InstanceUpdateOptions{Tags: tags})
			})
		}
		return err
	}
}

// devicesNeeded is two where a public and a VPC interface each take the firewall.
func (d *driver) devicesNeeded(instance *linodego.Instance, private bool) int {
	if instance.InterfaceGeneration != linodego.GenerationLinode || private ||
		ptr.Deref(d.seen.addressOf(instance.ID).NAT1To1, "") != "" {
		return 1
	}
	return 2
}

func (d *driver) attachInstanceFirewall(ctx context.Context, instance *linodego.Instance, firewall string) error {
	if instance.InterfaceGeneration != linodego.GenerationLinode {
		return d.attachFirewall(ctx, firewall, linodego.FirewallDeviceLinode, instance.ID)
	}
	interfaces, err := list(ctx, d, under((*linodego.Client).ListInterfaces, instance.ID), filter{})
	for _, link := range slices.DeleteFunc(interfaces, func(link linodego.LinodeInterface) bool { return link.VLAN != nil }) {
		if err := d.attachFirewall(ctx, firewall, linodego.FirewallDeviceLinodeInterface, link.ID); err != nil {
			return err
		}
	}
	return err
}
