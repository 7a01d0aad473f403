package linode

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/linode/linodego/v2"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

// catalogue is what does not change during a run.
type catalogue struct {
	region        fetched[*linodego.Region]
	types         fetched[[]linodego.LinodeType]
	stock         fetched[[]linodego.RegionAvailability]
	balancerTypes fetched[[]linodego.NodeBalancerType]
	settings      fetched[*linodego.AccountSettings]
	images        map[string]*linodego.Image
	lock          wait.Mutex
}

type fetched[T any] struct {
	done  bool
	value T
	err   error
}

// fetchOnce keeps a failure too, or every machine's price would sit through the retries again.
func fetchOnce[T any](ctx context.Context, d *driver, f *fetched[T], fetch func() (T, error)) (none T, _ error) {
	if err := d.catalogue.lock.Lock(ctx); err != nil {
		return none, err
	}
	defer d.catalogue.lock.Unlock()
	if !f.done {
		f.value, f.err = fetch()
		f.done = ctx.Err() == nil
	}
	return f.value, f.err
}

func (d *driver) Resolve(ctx context.Context, shape cloud.Shape) (cloud.Image, error) {
	if _, err := d.generation(ctx); err != nil {
		return cloud.Image{}, err
	}
	kind, err := d.machineType(ctx, shape.Type)
	if err != nil {
		return cloud.Image{}, err
	}
	if gigabytes := kind.Disk / 1024; gigabytes < shape.Disk {
		return cloud.Image{}, fail.Refused.Errorf("the type %s has a disk of %d GB, and the pool asks for %d",
			kind.ID, gigabytes, shape.Disk).
			Then("lower disk, or choose one of: %s", d.typesWith(shape.Disk))
	}
	stock, err := fetchOnce(ctx, d, &d.catalogue.stock, func() ([]linodego.RegionAvailability, error) {
		return call(ctx, d, func(api *linodego.Client) ([]linodego.RegionAvailability, error) {
			return api.GetRegionAvailability(ctx, d.region)
		})
	})
	if err != nil {
		// The list covers only the scarce types, and a create that is sold out fails cleanly.
		d.Log.Debug("cannot tell which Linode types are sold out", "error", err)
	}
	if slices.ContainsFunc(stock, func(s linodego.RegionAvailability) bool { return s.Plan == kind.ID && !s.Available }) {
		return cloud.Image{}, fail.Refused.Errorf("the type %s is sold out in %s", kind.ID, d.region).
			Then("choose another type or region")
	}
	return d.boot(ctx, shape.Image)
}

func (d *driver) machineType(ctx context.Context, id string) (*linodego.LinodeType, error) {
	types, err := fetchOnce(ctx, d, &d.catalogue.types, func() ([]linodego.LinodeType, error) {
		return list(ctx, d, (*linodego.Client).ListTypes, filter{})
	})
	if err != nil {
		return nil, err
	}
	if kind := cloud.First(types, func(t linodego.LinodeType) bool { return t.ID == id }); kind != nil {
		return kind, nil
	}
	return nil, fail.Refused.Errorf("there is no Linode type %s", id).Then("choose one of: %s", d.typesWith(0))
}

func (d *driver) typesWith(gigabytes int) string {
	var ids []string
	for _, kind := range d.catalogue.types.value {
		if kind.Disk/1024 >= gigabytes {
			ids = append(ids, kind.ID)
		}
	}
	return listed(ids)
}

// regionWith refuses a region that lacks any of the capabilities.
func (d *driver) regionWith(ctx context.Context, needs ...linodego.RegionCapability) (*linodego.Region, error) {
	region, err := fetchOnce(ctx, d, &d.catalogue.region, func() (*linodego.Region, error) {
		return call(ctx, d, func(api *linodego.Client) (*linodego.Region, error) { return api.GetRegion(ctx, d.region) })
	})
	needs = append(needs, linodego.CapabilityLinodes, linodego.CapabilityVPCs, linodego.CapabilityCloudFirewall, linodego.CapabilityMetadata)
	lacking := func(r *linodego.Region) (names []string) {
		for _, need := range needs {
			if !offers(r, need) {
				names = append(names, string(need))
			}
		}
		return names
	}
	var refusal *fail.Error
	switch {
	case hasStatus(err, http.StatusNotFound):
		refusal = fail.Refused.Errorf("there is no Linode region %s", d.region)
	case err != nil || lacking(region) == nil:
		return region, err
	default:
		refusal = fail.Refused.Errorf("the region %s does not offer %s", d.region, listed(lacking(region)))
	}
	regions, err := list(ctx, d, (*linodego.Client).ListRegions, filter{})
	if err != nil {
		return nil, refusal.Then("choose another region")
	}
	var ids []string
	for _, other := range regions {
		if lacking(&other) == nil {
			ids = append(ids, other.ID)
		}
	}
	return nil, refusal.Then("choose one of: %s", listed(ids))
}

func offers(region *linodego.Region, capability linodego.RegionCapability) bool {
	return slices.Contains(region.Capabilities, string(capability))
}

// generation picks the interface model of new Linodes. The legacy one is in every region, but gets its addresses
// from Network Helper only if the account says so.
func (d *driver) generation(ctx context.Context) (linodego.InterfaceGeneration, error) {
	settings, err := fetchOnce(ctx, d, &d.catalogue.settings, func() (*linodego.AccountSettings, error) {
		return call(ctx, d, func(api *linodego.Client) (*linodego.AccountSettings, error) { return api.GetAccountSettings(ctx) })
	})
	switch {
	case err != nil:
		return "", err
	case settings.InterfacesForNewLinodes != linodego.LinodeOnly && settings.NetworkHelper:
		_, err = d.regionWith(ctx)
		return linodego.GenerationLegacyConfig, err
	case settings.InterfacesForNewLinodes == linodego.LegacyConfigOnly:
		return "", fail.Refused.Errorf("the account allows only configuration profile interfaces and has Network Helper off, so no Linode would get its addresses").
			Then("in the account's settings, turn Network Helper on or allow Linode interfaces")
	}
	_, err = d.regionWith(ctx, linodego.CapabilityLinodeInterfaces)
	return linodego.GenerationLinode, err
}

func listed(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}
