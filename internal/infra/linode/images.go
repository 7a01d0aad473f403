package linode

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
)

const cloudInit = "cloud-init"

func (d *driver) boot(ctx context.Context, name string) (_ cloud.Image, err error) {
	if err := d.catalogue.lock.Lock(ctx); err != nil {
		return cloud.Image{}, err
	}
	defer d.catalogue.lock.Unlock()
	image := d.catalogue.images[name]
	if image == nil {
		if image, err = d.findImage(ctx, name); err != nil {
			return cloud.Image{}, err
		}
		d.catalogue.images[name] = image
	}
	switch {
	case image.Status != linodego.ImageStatusAvailable:
		return cloud.Image{}, fail.Refused.Errorf("the image %s is %s", image.ID, image.Status).Then("wait until it is available")
	case !slices.Contains(image.Capabilities, cloudInit):
		return cloud.Image{}, fail.Refused.Errorf("the image %s is not marked for cloud-init, so it would get no user data",
			image.ID).
			Then("choose another, or upload yours again with --cloud-init")
	case !d.inRegion(*image):
		return cloud.Image{}, fail.Refused.Errorf("the image %s is not stored in %s", image.ID, d.region).
			Then("replicate it to that region")
	}
	family := cmp.Or(cloud.FamilyOf(image.ID), cloud.FamilyOf(image.Label), cloud.FamilyOf(image.Description))
	return cloud.Image{ID: image.ID, Arch: "amd64", Family: family}, nil
}

// inRegion is true of the public images, which list no regions.
func (d *driver) inRegion(image linodego.Image) bool {
	return len(image.Regions) == 0 || slices.Contains(image.Regions, linodego.ImageRegion{
		Region: d.region, Status: linodego.ImageRegionStatusAvailable,
	})
}

func (d *driver) findImage(ctx context.Context, name string) (*linodego.Image, error) {
	if name == config.Flatcar {
		return d.findFlatcar(ctx)
	}
	id := cmp.Or(map[string]string{
		config.Debian12: "linode/debian12", config.Debian13: "linode/debian13", config.Ubuntu2404: "linode/ubuntu24.04",
		config.Rocky9: "linode/rocky9", config.Rocky10: "linode/rocky10",
	}[name], name)
	image, err := call(ctx, d, func(api *linodego.Client) (*linodego.Image, error) { return api.GetImage(ctx, id) })
	if !hasStatus(err, http.StatusNotFound) {
		return image, err
	}
	images, err := list(ctx, d, (*linodego.Client).ListImages, filter{})
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, other := range images {
		if slices.Contains(other.Capabilities, cloudInit) && (!other.IsPublic || cloud.FamilyOf(other.ID) != "") {
			ids = append(ids, other.ID)
		}
	}
	return nil, fail.Refused.Errorf("there is no Linode image %s", id).
		Then("use a short name, such as %s, or one of: %s", config.Debian13, listed(ids))
}

// findFlatcar returns the user's newest upload that is ready in the region.
func (d *driver) findFlatcar(ctx context.Context) (*linodego.Image, error) {
	images, err := list(ctx, d, (*linodego.Client).ListImages, filter{Public: new(false)})
	if err != nil {
		return nil, err
	}
	images = slices.DeleteFunc(images, func(image linodego.Image) bool {
		return !strings.HasPrefix(strings.ToLower(image.Label), config.Flatcar) || image.Status != linodego.ImageStatusAvailable ||
			!d.inRegion(image)
	})
	if len(images) == 0 {
		return nil, fail.Refused.Errorf("the account has no image in %s whose label starts with flatcar", d.region).
			Then("upload one: linode-cli image-upload --region %s --label flatcar --cloud-init flatcar_production_akamai_image.bin.gz",
				d.region)
	}
	return new(slices.MaxFunc(images, func(a, b linodego.Image) int {
		return cloud.OrZero(a.Created).Compare(cloud.OrZero(b.Created))
	})), nil
}
