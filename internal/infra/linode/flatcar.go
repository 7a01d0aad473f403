package linode

import (
	"context"
	"fmt"

	"github.com/linode/linodego/v2"

	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

const flatcarLabel = "flatcar"

// installFlatcar gives a Linode that has no configuration profile Flatcar's disk and profile. That image has its own
// partition table and boot loader, and Linode's helpers cannot edit it.
func (d *driver) installFlatcar(ctx context.Context, m *cloud.Machine, instance linodego.Instance) error {
	profiles := under((*linodego.Client).ListInstanceConfigs, instance.ID)
	have, err := list(ctx, d, profiles, filter{})
	if err != nil || len(have) > 0 {
		return err
	}
	image := m.Boot
	if image.ID == "" {
		if image, err = d.boot(ctx, m.Image); err != nil {
			return err
		}
	}
	if image.Family != hostinfo.Flatcar {
		return fail.Failed.Errorf("%s has no configuration profile, so it cannot boot", instance.Label).
			Then("in Cloud Manager, give it one that boots its disk, with the network interfaces that it had; " +
				"or, if that disk holds nothing that you need, delete the Linode; then run `slipway apply`")
	}
	disk, err := d.flatcarDisk(ctx, instance, image.ID)
	if err != nil {
		return err
	}
	options := linodego.InstanceConfigCreateOptions{
		Label: flatcarLabel, Kernel: "linode/direct-disk", RootDevice: new("/dev/sda"),
		Devices: linodego.InstanceConfigDeviceMap{SDA: &linodego.InstanceConfigDevice{DiskID: disk}},
		Helpers: &linodego.InstanceConfigHelpers{UpdateDBDisabled: true},
	}
	if instance.InterfaceGeneration != linodego.GenerationLinode {
		options.Interfaces = d.configInterfaces(m)
	}
	is := func(profile linodego.InstanceConfig) bool { return profile.Label == flatcarLabel }
	_, err = create(ctx, d, profiles, filter{}, is, func(api *linodego.Client) (*linodego.InstanceConfig, error) {
		return api.CreateInstanceConfig(ctx, instance.ID, options)
	})
	return err
}

func (d *driver) flatcarDisk(ctx context.Context, instance linodego.Instance, image string) (int, error) {
	disks := under((*linodego.Client).ListInstanceDisks, instance.ID)
	have, err := list(ctx, d, disks, filter{})
	if err != nil {
		return 0, err
	}
	is := func(disk linodego.InstanceDisk) bool { return disk.Label == flatcarLabel }
	disk := cloud.First(have, is)
	if disk == nil {
		disk, err = create(ctx, d, disks, filter{}, is, func(api *linodego.Client) (*linodego.InstanceDisk, error) {
			// The API demands keys or a password, though neither reaches Flatcar.
			return api.CreateInstanceDisk(ctx, instance.ID, linodego.InstanceDiskCreateOptions{
				Label: flatcarLabel, Size: cloud.OrZero(instance.Specs).Disk, Image: image, AuthorizedKeys: d.keys(),
			})
		})
		if err != nil {
			return 0, err
		}
	}
	// No list covers the disks of several Linodes, but reading one counts against the far higher limit.
	return disk.ID, wait.Paced(ctx, "the disk of "+instance.Label, jobLimit, 2*pollPause, func(ctx context.Context) error {
		now, err := call(ctx, d, func(api *linodego.Client) (*linodego.InstanceDisk, error) {
			return api.GetInstanceDisk(ctx, instance.ID, disk.ID)
		})
		if err != nil {
			return wait.Permanent(err)
		}
		if now.Status != linodego.DiskReady {
			return fmt.Errorf("it is %s", now.Status)
		}
		return nil
	})
}
