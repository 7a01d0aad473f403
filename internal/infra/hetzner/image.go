package hetzner

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/infra/cloud"
)

// A snapshot is Flatcar if it is labelled os=flatcar.
const (
	osLabel      = "os"
	flatcarLabel = osLabel + "=" + config.Flatcar
)

type imageKey struct {
	name string
	arch hcloud.Architecture
}

func (d *driver) resolveImage(ctx context.Context, name string, kind *hcloud.ServerType) (_ cloud.Image, err error) {
	key := imageKey{name, kind.Architecture}
	image := d.catalogue.images[key]
	if image == nil {
		if image, err = d.findImage(ctx, key); err != nil {
			return cloud.Image{}, err
		}
		if d.catalogue.images == nil {
			d.catalogue.images = map[imageKey]*hcloud.Image{}
		}
		d.catalogue.images[key] = image
	}
	switch {
	case image.Architecture != kind.Architecture:
		err = fail.Refused.Errorf("image %s is for %s, and server type %s is %s",
			name, image.Architecture, kind.Name, kind.Architecture).
			Then("choose an image and a type of one architecture")
	case image.Status != hcloud.ImageStatusAvailable:
		err = fail.Refused.Errorf("image %s is %s", name, image.Status).Then("wait until it is available, or choose another")
	case image.DiskSize > float32(kind.Disk):
		err = fail.Refused.Errorf("image %s needs a disk of %.0f GB, and server type %s has %d",
			name, image.DiskSize, kind.Name, kind.Disk).
			Then("choose a larger type, or take the snapshot on a smaller one")
	}
	arch := "amd64"
	if kind.Architecture == hcloud.ArchitectureARM {
		arch = "arm64"
	}
	return cloud.Image{ID: idText(image.ID), Arch: arch, Family: familyOf(image)}, err
}

// familyOf trusts the flavour last, since an uploaded snapshot has that of the server that it was written over.
func familyOf(image *hcloud.Image) hostinfo.Family {
	return cmp.Or(cloud.FamilyOf(image.Labels[osLabel]), cloud.FamilyOf(image.Description), cloud.FamilyOf(image.OSFlavor))
}

func (d *driver) findImage(ctx context.Context, key imageKey) (*hcloud.Image, error) {
	if id, err := strconv.ParseInt(key.name, 10, 64); err == nil {
		image, err := call(ctx, "read image "+key.name, func() (*hcloud.Image, *hcloud.Response, error) {
			return d.api.Image.GetByID(ctx, id)
		})
		if err == nil && (image == nil || image.IsDeleted()) {
			err = fail.Refused.Errorf("the project has no image %s", key.name).
				Then("use an ID from `hcloud image list`, or a short name such as %s", config.Debian13)
		}
		return image, err
	}
	filter := hcloud.ImageListOpts{
		Architecture: []hcloud.Architecture{key.arch}, Status: []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
	}
	if key.name == config.Flatcar {
		filter.Type, filter.LabelSelector = []hcloud.ImageType{hcloud.ImageTypeSnapshot}, flatcarLabel
	} else {
		filter.Type, filter.IncludeDeprecated = []hcloud.ImageType{hcloud.ImageTypeSystem}, true
	}
	images, err := list(ctx, "images", func(ctx context.Context) ([]*hcloud.Image, error) {
		return d.api.Image.AllWithOpts(ctx, filter)
	})
	switch {
	case err != nil:
		return nil, err
	case key.name == config.Flatcar && len(images) == 0:
		return nil, fail.Refused.Errorf("Hetzner has no Flatcar image, and the project has no %s snapshot with the label %s",
			key.arch, flatcarLabel).
			Then("upload one, as docs/clouds/hetzner.md shows")
	case key.name == config.Flatcar:
		return slices.MaxFunc(images, func(a, b *hcloud.Image) int {
			return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
		}), nil
	}
	var known []string
	for _, image := range images {
		known = append(known, image.Name)
		if image.Name == key.name {
			return image, nil
		}
	}
	return nil, fail.Refused.Errorf("Hetzner has no %s image %s", key.arch, key.name).
		Then("use the ID of a snapshot, or one of %s", listed(known))
}
