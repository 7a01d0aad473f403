package fakelinode

import (
	"net/http"
	"slices"

	"github.com/linode/linodego/v2"

	"slipway/internal/config"
)

const groupSize = 5

type image struct {
	linodego.Image
	Created string `json:"created"`
	short   string
}

func (f *Fake) images() []image {
	public := func(id, label, short string, capabilities ...string) image {
		return image{linodego.Image{ID: id, Label: label, IsPublic: true, Status: linodego.ImageStatusAvailable, Capabilities: capabilities}, "2025-08-11T00:00:00", short}
	}
	return append([]image{
		public("linode/debian12", "Debian 12", config.Debian12, "cloud-init"),
		public("linode/debian13", "Debian 13", config.Debian13, "cloud-init"),
		public("linode/ubuntu24.04", "Ubuntu 24.04 LTS", config.Ubuntu2404, "cloud-init"),
		public("linode/rocky9", "Rocky Linux 9", config.Rocky9, "cloud-init"),
		public("linode/rocky10", "Rocky Linux 10", config.Rocky10, "cloud-init"),
		public("linode/slackware15.0", "Slackware 15.0", ""),
	}, f.uploads...)
}

func (f *Fake) image(id string) *image {
	images := f.images()
	if i := slices.IndexFunc(images, func(i image) bool { return i.ID == id }); i >= 0 {
		return &images[i]
	}
	return nil
}

func regions() []*linodego.Region {
	region := func(id string, capabilities ...string) *linodego.Region {
		return &linodego.Region{
			ID: id, Status: "ok", Capabilities: append(capabilities, "Linodes", "Cloud Firewall", "NodeBalancers", "Vlans"),
			PlacementGroupLimits: &linodego.RegionPlacementGroupLimits{MaximumPGsPerCustomer: 100, MaximumLinodesPerPG: groupSize},
		}
	}
	full := func(id string) *linodego.Region {
		return region(id, "VPCs", "Metadata", "Placement Group", "Linode Interfaces")
	}
	return []*linodego.Region{full("us-east"), full("us-ord"), full("br-gru"), region("us-den-1", "VPCs", "Metadata"), region("ap-west")}
}

func regionNamed(id string) *linodego.Region {
	return find(regions(), func(r *linodego.Region) bool { return r.ID == id })
}

func checkRegion(id string, needs ...string) *refusal {
	for _, need := range needs {
		if !slices.Contains(value(regionNamed(id)).Capabilities, need) {
			return invalid("region", "%q does not offer %s", id, need)
		}
	}
	return nil
}

const soldOut = "g1-gpu-rtx6000-1"

func (f *Fake) types() []*linodego.LinodeType {
	kind := func(id string, gigabytes int, monthly, hourly float32) *linodego.LinodeType {
		t := &linodego.LinodeType{ID: id, Disk: gigabytes * 1024}
		if !f.noPrices {
			t.Price = &linodego.LinodePrice{Monthly: monthly, Hourly: hourly}
			t.RegionPrices = []linodego.LinodeRegionPrice{{ID: "br-gru", Monthly: monthly * 1.4, Hourly: hourly * 1.4}}
		}
		return t
	}
	return []*linodego.LinodeType{
		kind("g6-nanode-1", 25, 5, 0.0075), kind("g6-standard-1", 50, 12, 0.018), kind("g6-standard-2", 80, 24, 0.036),
		kind("g6-standard-4", 160, 48, 0.072), kind("g8-dedicated-4-2", 40, 0, 0.07), kind(soldOut, 640, 1000, 1.5),
	}
}

func (f *Fake) balancerTypes() []linodego.NodeBalancerType {
	if f.noPrices {
		return nil
	}
	var (
		kind  linodego.NodeBalancerType
		local linodego.NodeBalancerTypeRegionPrice
	)
	local.ID, local.Monthly = "br-gru", 14
	kind.ID, kind.Price.Monthly, kind.RegionPrices = "nodebalancer", 10, []linodego.NodeBalancerTypeRegionPrice{local}
	return []linodego.NodeBalancerType{kind}
}

func found[T any](item *T) (*T, *refusal) {
	if item == nil {
		return nil, notFound()
	}
	return item, nil
}

func (f *Fake) routeCatalogue() {
	listOf(f, "/regions", regions)
	listOf(f, "/linode/types", f.types)
	listOf(f, "/nodebalancers/types", f.balancerTypes)
	listOf(f, "/images", f.images)
	listOf(f, "/volumes", func() []*linodego.Volume { return f.volumes })
	handle(f, "GET /images/{id}", func(r *http.Request, _ none) (*image, *refusal) { return found(f.image(r.PathValue("id"))) })
	handle(f, "GET /account/settings", func(*http.Request, none) (linodego.AccountSettings, *refusal) { return f.account, nil })
	handle(f, "GET /regions/{id}", func(r *http.Request, _ none) (*linodego.Region, *refusal) {
		return found(regionNamed(r.PathValue("id")))
	})
	handle(f, "GET /regions/{id}/availability", func(r *http.Request, _ none) ([]linodego.RegionAvailability, *refusal) {
		return []linodego.RegionAvailability{{Region: r.PathValue("id"), Plan: soldOut}}, nil
	})
}
