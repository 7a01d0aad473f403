package linode

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"
	"k8s.io/utils/ptr"

	"slipway/internal/hostinfo"
	"slipway/internal/infra/cloud"
)

func (d *driver) Launch(ctx context.Context, m *cloud.Machine, userData []byte) (cloud.Server, error) {
	instance, booting, err := d.obtain(ctx, m, userData)
	if err != nil {
		return cloud.Server{}, err
	}
	if !booting {
		if err := d.start(ctx, m, instance); err != nil {
			return cloud.Server{}, err
		}
	}
	instance.Status = linodego.InstanceBooting
	if instance, err = d.await(ctx, instance, linodego.InstanceRunning); err != nil {
		return cloud.Server{}, err
	}
	behindNAT := d.wiringOf(m).nat
	if seen := d.seen.addressOf(instance.ID); seen.SubnetID != 0 {
		behindNAT = ptr.Deref(seen.NAT1To1, "") != ""
	}
	server := d.server(instance, behindNAT)
	server.Address = m.Address
	return server, nil
}

// obtain finds the machine's Linode or makes one, and says whether that is known to boot by itself.
func (d *driver) obtain(ctx context.Context, m *cloud.Machine, userData []byte) (_ linodego.Instance, booting bool, _ error) {
	if instance := d.seen.instanceOf(m); instance != nil {
		return *instance, false, nil
	}
	options, err := d.instanceOptions(ctx, m, userData)
	if err != nil {
		return linodego.Instance{}, false, err
	}
	if err := d.awaitLeavers(ctx, m); err != nil {
		return linodego.Instance{}, false, err
	}
	ours := func(i linodego.Instance) bool {
		return i.Label == options.Label && d.owns(i.Tags) && i.Status != linodego.InstanceDeleting
	}
	instance, err := create(ctx, d, (*linodego.Client).ListInstances, filter{Label: options.Label}, ours, func(api *linodego.Client) (*linodego.Instance, error) {
		made, err := api.CreateInstance(ctx, options)
		booting = err == nil && *options.Booted
		return made, err
	})
	return cloud.OrZero(instance), booting, err
}

// awaitLeavers waits out any Linode that is being deleted and still holds the machine's name or address.
func (d *driver) awaitLeavers(ctx context.Context, m *cloud.Machine) error {
	for _, other := range d.seen.instances {
		if other.Status == linodego.InstanceDeleting &&
			(other.Label == d.Name(m.Slot) || ptr.Deref(d.seen.addressOf(other.ID).Address, "") == m.Address.String()) {
			if _, err := d.await(ctx, other, gone); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *driver) instanceOptions(ctx context.Context, m *cloud.Machine, userData []byte) (linodego.InstanceCreateOptions, error) {
	generation, err := d.generation(ctx)
	flatcar, firewall := m.Boot.Family == hostinfo.Flatcar, d.ids.Get(firewallStep(m.Firewall))
	options := linodego.InstanceCreateOptions{
		Label:               d.Name(m.Slot),
		Region:              d.region,
		Type:                m.Type,
		Tags:                d.machineTags(m),
		InterfaceGeneration: generation,
		Booted:              new(!flatcar),
		Metadata:            &linodego.InstanceMetadataOptions{UserData: base64.StdEncoding.EncodeToString(userData)},
	}
	if !flatcar {
		options.Image, options.AuthorizedKeys, options.SwapSize = m.Boot.ID, d.keys(), new(0)
	}
	if group := d.ids.Get(groupStep(m.Group)); group != 0 {
		options.PlacementGroup = &linodego.InstanceCreatePlacementGroupOptions{ID: group}
	}
	switch {
	case generation == linodego.GenerationLinode:
		options.LinodeInstanceInterfaces, options.NetworkHelper = d.linodeInterfaces(m, firewall), new(!flatcar)
	case flatcar:
		options.FirewallID = firewall // the interfaces come with its configuration profile
	default:
		options.FirewallID, options.Interfaces = firewall, d.configInterfaces(m)
	}
	return options, err
}

// keys go to root, which spares it a password.
func (d *driver) keys() (keys []string) {
	for _, key := range append([]string{d.LoginKey}, d.desired.UserKeys...) {
		key = strings.TrimSpace(key)
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// start boots the Linode if it turns out to be off once its jobs have ended.
func (d *driver) start(ctx context.Context, m *cloud.Machine, instance linodego.Instance) error {
	instance.Status = linodego.InstanceProvisioning // what was observed may be old by now
	instance, err := d.await(ctx, instance, linodego.InstanceOffline, linodego.InstanceRunning)
	if err != nil || instance.Status == linodego.InstanceRunning {
		return err
	}
	if err := d.installFlatcar(ctx, m, instance); err != nil {
		return err
	}
	_, err = cloud.Once(ctx, transient, func() (*linodego.Instance, error) {
		now, err := d.instance(ctx, instance.ID)
		if err != nil || now.Status == linodego.InstanceOffline {
			return nil, err
		}
		return now, nil
	}, func() (*linodego.Instance, error) {
		return send(d, func(api *linodego.Client) (*linodego.Instance, error) {
			return &instance, api.BootInstance(ctx, instance.ID, linodego.InstanceBootOptions{})
		})
	})
	return err
}
