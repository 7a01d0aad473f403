package hetzner

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
)

// catalogue holds what Hetzner offers. Each part is fetched once, when it is first needed.
type catalogue struct {
	locations []*hcloud.Location
	types     []*hcloud.ServerType
	images    map[imageKey]*hcloud.Image
	prices    priceList
}

func (d *driver) Resolve(ctx context.Context, shape cloud.Shape) (cloud.Image, error) {
	if err := d.connect(); err != nil {
		return cloud.Image{}, err
	}
	if err := d.checkLocation(ctx, shape.Location); err != nil {
		return cloud.Image{}, err
	}
	kind, err := d.serverType(ctx, shape)
	if err != nil {
		return cloud.Image{}, err
	}
	return d.resolveImage(ctx, shape.Image, kind)
}

// zone returns the network zone of a location.
func (d *driver) zone(ctx context.Context, location string) (_ hcloud.NetworkZone, err error) {
	if d.catalogue.locations == nil {
		if d.catalogue.locations, err = list(ctx, "locations", d.api.Location.All); err != nil {
			return "", err
		}
	}
	var known []string
	for _, l := range d.catalogue.locations {
		known = append(known, l.Name)
		if l.Name == location {
			return l.NetworkZone, nil
		}
	}
	return "", fail.Refused.Errorf("Hetzner has no location %s", location).Then("use one of %s", listed(known))
}

func (d *driver) checkLocation(ctx context.Context, location string) error {
	home, err := d.zone(ctx, d.file.Location)
	if err != nil {
		return err
	}
	zone, err := d.zone(ctx, location)
	if err != nil || zone == home {
		return err
	}
	var near []string
	for _, l := range d.catalogue.locations {
		if l.NetworkZone == home {
			near = append(near, l.Name)
		}
	}
	return fail.Refused.Errorf("location %s is in the network zone %s, and the cluster's network is in %s", location, zone, home).
		Then("use one of %s", listed(near))
}

func (d *driver) serverType(ctx context.Context, shape cloud.Shape) (_ *hcloud.ServerType, err error) {
	if d.catalogue.types == nil {
		if d.catalogue.types, err = list(ctx, "server types", d.api.ServerType.All); err != nil {
			return nil, err
		}
	}
	var fitting []string
	for _, t := range d.catalogue.types {
		if unavailable(t, shape.Location) == "" && t.Disk >= shape.Disk {
			fitting = append(fitting, t.Name)
		}
	}
	var problem *fail.Error
	switch t := find(d.catalogue.types, func(t *hcloud.ServerType) bool { return t.Name == shape.Type }); {
	case t == nil:
		problem = fail.Refused.Errorf("Hetzner has no server type %s", shape.Type)
	case unavailable(t, shape.Location) != "":
		problem = fail.Refused.Errorf("server type %s is %s in %s", t.Name, unavailable(t, shape.Location), shape.Location)
	case t.Disk < shape.Disk:
		problem = fail.Refused.Errorf("server type %s has a disk of %d GB, and the pool asks for %d", t.Name, t.Disk, shape.Disk)
	default:
		return t, nil
	}
	if fitting == nil {
		return nil, problem.Then("no type in %s will do; ask for less disk, or choose another location", shape.Location)
	}
	return nil, problem.Then("use one of %s", listed(fitting))
}

// unavailable says why the type cannot be had there, or "" if it can.
func unavailable(t *hcloud.ServerType, location string) string {
	for _, offer := range t.Locations {
		switch {
		case offer.Location.Name != location:
		case offer.IsDeprecated() && time.Now().After(offer.UnavailableAfter()):
			return "no longer sold"
		case !offer.Available:
			return "sold out"
		default:
			return ""
		}
	}
	return "not offered"
}

func listed(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}
