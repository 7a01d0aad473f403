package fakelinode

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/linode/linodego/v2"
	"golang.org/x/crypto/ssh"

	"slipway/internal/infra/cloud/cloudtest"
)

type instance struct {
	linodego.Instance
	// public is given to every Linode, connected or not.
	public   netip.Addr
	links    []*link
	userData []byte
	keys     []string
	disks    []*linodego.InstanceDisk
	profiles []*linodego.InstanceConfig
	// A job is under way until due, and leaves the status as next. It is "" after a delete.
	due  time.Time
	next linodego.InstanceStatus
}

func (i *instance) busy() *refusal {
	if !i.due.IsZero() {
		return conflict("", "Linode busy.")
	}
	return nil
}

func (i *instance) begin(now, next linodego.InstanceStatus, takes time.Duration) {
	i.Status, i.next, i.due = now, next, time.Now().Add(takes)
}

// advance ends the jobs that are due.
func (f *Fake) advance() {
	for _, i := range slices.Clone(f.instances) {
		if i.due.IsZero() || time.Now().Before(i.due) {
			continue
		}
		i.Status, i.due = i.next, time.Time{}
		for _, disk := range i.disks {
			disk.Status = linodego.DiskReady
		}
		if i.next == "" {
			f.forget(i)
		}
	}
}

func (f *Fake) forget(i *instance) {
	_, _ = drop(&f.instances, i)
	f.unguard(func(e linodego.FirewallDeviceEntity) bool { return e.ID == i.ID || value(e.ParentEntity).ID == i.ID })
	for _, volume := range f.volumes {
		if value(volume.LinodeID) == i.ID {
			volume.LinodeID = nil
		}
	}
}

func (f *Fake) instance(id int) *instance {
	return find(f.instances, func(i *instance) bool { return i.ID == id })
}

func (f *Fake) instanceNamed(label string) *instance {
	return find(f.instances, func(i *instance) bool { return i.Label == label })
}

func (f *Fake) freeAddress() netip.Addr {
	return cloudtest.FreeAddress(f.settings, func(address netip.Addr) bool {
		return slices.ContainsFunc(f.instances, func(i *instance) bool { return i.public == address }) ||
			slices.ContainsFunc(f.balancers, func(b *balancer) bool { return b.public == address })
	})
}

func (f *Fake) routeInstances() {
	listOf(f, "/linode/instances", func() []*instance { return f.instances })
	handle(f, "POST /linode/instances", f.createInstance)
	within(f, "GET /linode/instances/{id}", f.instance, func(_ *http.Request, i *instance, _ none) (*instance, *refusal) { return i, nil })
	within(f, "PUT /linode/instances/{id}", f.instance, func(_ *http.Request, i *instance, in linodego.InstanceUpdateOptions) (*instance, *refusal) {
		return i, setTags(&i.Tags, in.Tags)
	})
	within(f, "DELETE /linode/instances/{id}", f.instance, func(_ *http.Request, i *instance, _ none) (none, *refusal) {
		if refused := i.busy(); refused != nil {
			return none{}, refused
		}
		i.begin(linodego.InstanceDeleting, "", f.settings.Delay)
		return none{}, nil
	})
	within(f, "POST /linode/instances/{id}/boot", f.instance, func(_ *http.Request, i *instance, _ none) (none, *refusal) {
		switch {
		case i.busy() != nil:
			return none{}, i.busy()
		case i.Status == linodego.InstanceRunning:
			return none{}, conflict("", "Linode %d already booted", i.ID)
		case len(i.profiles) == 0:
			return none{}, invalid("", "Linode %d has no configuration profile", i.ID)
		}
		i.begin(linodego.InstanceBooting, linodego.InstanceRunning, f.settings.Delay)
		return none{}, nil
	})
	within(f, "GET /linode/instances/{id}/interfaces", f.instance, listInterfaces)
}

func (f *Fake) createInstance(_ *http.Request, in linodego.InstanceCreateOptions) (*instance, *refusal) {
	kind := find(f.types(), func(t *linodego.LinodeType) bool { return t.ID == in.Type && t.ID != soldOut })
	userData, err := base64.StdEncoding.DecodeString(value(in.Metadata).UserData)
	switch {
	case kind == nil:
		return nil, invalid("type", "%q cannot be had", in.Type)
	case err != nil || len(userData) > 16384:
		return nil, invalid("metadata.user_data", "Must be base64, and at most 16384 bytes")
	case in.Image == "" && (value(in.Booted) || in.AuthorizedKeys != nil):
		return nil, invalid("image", "Booting and keys need an image")
	case in.Image != "" && value(f.image(in.Image)).short == "flatcar":
		return nil, invalid("image", "Flatcar does not boot from the default profile")
	case in.Image != "" && (in.SwapSize == nil || *in.SwapSize != 0):
		return nil, invalid("swap_size", "The kubelet does not start with swap")
	}
	if refused := cmp.Or(
		checkLabel(in.Label, 64, f.instanceNamed(in.Label) != nil), checkTags(in.Tags), checkRegion(in.Region, "Linodes", "Metadata"),
		f.checkGeneration(in), f.checkImage(in.Image, in.Region, in.RootPass, in.AuthorizedKeys), f.checkRoom(in), f.checkFirewall(in.FirewallID),
	); refused != nil {
		return nil, refused
	}
	i := f.newInstance(in.Label, in.Region, kind)
	i.Tags, i.Image, i.InterfaceGeneration, i.userData, i.keys = in.Tags, in.Image, in.InterfaceGeneration, userData, in.AuthorizedKeys
	if refused := f.connect(i, append(configLinks(in.Interfaces), linodeLinks(in)...)); refused != nil {
		return nil, refused
	}
	if in.PlacementGroup != nil {
		i.PlacementGroup = &linodego.InstancePlacementGroup{ID: in.PlacementGroup.ID, Label: f.group(in.PlacementGroup.ID).Label}
	}
	next := linodego.InstanceOffline
	if in.Image != "" {
		i.disks = []*linodego.InstanceDisk{{ID: f.nextID(), Label: "boot", Size: kind.Disk, Status: linodego.DiskNotReady}}
		if i.profiles = []*linodego.InstanceConfig{{ID: f.nextID(), Label: "default"}}; in.Booted == nil || *in.Booted {
			next = linodego.InstanceRunning
		}
	}
	i.begin(linodego.InstanceProvisioning, next, 10*f.settings.Delay)
	f.instances = append(f.instances, i)
	f.guard(in.FirewallID, linodego.FirewallDeviceLinode, i.ID)
	for _, l := range i.links {
		f.guard(l.firewall, linodego.FirewallDeviceLinodeInterface, l.id)
	}
	return i, nil
}

func (f *Fake) newInstance(label, region string, kind *linodego.LinodeType) *instance {
	id, public := f.nextID(), f.freeAddress()
	return &instance{public: public, Instance: linodego.Instance{
		ID: id, Label: label, Region: region, Type: kind.ID, Specs: &linodego.InstanceSpec{Disk: kind.Disk},
		IPv4: []net.IP{public.AsSlice()}, IPv6: fmt.Sprintf("2001:db8::%x/128", id),
	}}
}

func (f *Fake) checkImage(id, region, password string, keys []string) *refusal {
	switch image := f.image(id); {
	case id == "":
		return nil
	case image == nil || !slices.Contains(image.Capabilities, "cloud-init"):
		return invalid("image", "%q does not exist or takes no user data", id)
	case !image.IsPublic && image.Regions[0].Region != region:
		return invalid("image", "%q is not in %s", id, region)
	case password == "" && len(keys) == 0:
		return invalid("root_pass", "A password or a key is required")
	}
	for _, key := range keys {
		if _, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(key)); err != nil || len(rest) > 0 || key[len(key)-1] == '\n' {
			return invalid("authorized_keys", "Each must be one key on one line")
		}
	}
	return nil
}
