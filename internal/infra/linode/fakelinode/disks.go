package fakelinode

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/linode/linodego/v2"

	"slipway/internal/config"
)

func (f *Fake) routeDisks() {
	listWithin(f, "/linode/instances/{id}/disks", f.instance, func(i *instance) []*linodego.InstanceDisk { return i.disks })
	listWithin(f, "/linode/instances/{id}/configs", f.instance, func(i *instance) []*linodego.InstanceConfig { return i.profiles })
	within(f, "POST /linode/instances/{id}/disks", f.instance, f.createDisk)
	within(f, "POST /linode/instances/{id}/configs", f.instance, f.createProfile)
	within(f, "DELETE /linode/instances/{id}/configs/{config}", f.instance, func(r *http.Request, i *instance, _ none) (none, *refusal) {
		i.profiles = slices.DeleteFunc(i.profiles, func(p *linodego.InstanceConfig) bool { return p.ID == number(r, "config") })
		return none{}, nil
	})
	within(f, "GET /linode/instances/{id}/disks/{disk}", f.instance, func(r *http.Request, i *instance, _ none) (*linodego.InstanceDisk, *refusal) {
		return found(find(i.disks, func(d *linodego.InstanceDisk) bool { return d.ID == number(r, "disk") }))
	})
}

func (f *Fake) createDisk(_ *http.Request, i *instance, in linodego.InstanceDiskCreateOptions) (*linodego.InstanceDisk, *refusal) {
	if refused := cmp.Or(i.busy(), f.checkImage(in.Image, i.Region, in.RootPass, in.AuthorizedKeys)); refused != nil {
		return nil, refused
	}
	free := i.Specs.Disk
	for _, disk := range i.disks {
		free -= disk.Size
	}
	if in.Size <= 0 || in.Size > free {
		return nil, invalid("size", "Insufficient space available")
	}
	disk := &linodego.InstanceDisk{ID: f.nextID(), Label: in.Label, Size: in.Size, Status: linodego.DiskNotReady}
	i.disks, i.Image = append(i.disks, disk), in.Image
	i.begin(i.Status, i.Status, 10*f.settings.Delay)
	return disk, nil
}

func (f *Fake) createProfile(_ *http.Request, i *instance, in linodego.InstanceConfigCreateOptions) (*linodego.InstanceConfig, *refusal) {
	helpers := value(in.Helpers)
	switch {
	case !slices.ContainsFunc(i.disks, func(d *linodego.InstanceDisk) bool { return d.ID == value(in.Devices.SDA).DiskID }):
		return nil, invalid("devices.sda", "Not a disk of this Linode")
	case i.InterfaceGeneration == linodego.GenerationLinode && in.Interfaces != nil:
		return nil, invalid("interfaces", "This Linode uses Linode interfaces")
	case value(f.image(i.Image)).short == config.Flatcar && (in.Kernel != "linode/direct-disk" || in.Helpers == nil || helpers.Distro || helpers.Network || helpers.ModulesDep):
		return nil, invalid("kernel", "Flatcar boots only from its own disk, with no helpers")
	}
	if refused := f.connect(i, configLinks(in.Interfaces)); refused != nil {
		return nil, refused
	}
	profile := &linodego.InstanceConfig{ID: f.nextID(), Label: in.Label, Kernel: in.Kernel}
	i.profiles = append(i.profiles, profile)
	return profile, nil
}
