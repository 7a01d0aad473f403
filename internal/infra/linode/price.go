package linode

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
)

const hoursInMonth = 730

// MachinePrice is the type's, which covers the disk and the addresses.
func (d *driver) MachinePrice(ctx context.Context, shape cloud.Shape) (cloud.Price, error) {
	kind, err := d.machineType(ctx, shape.Type)
	if err != nil {
		return cloud.Price{}, err
	}
	price := cloud.OrZero(kind.Price)
	if local := cloud.First(kind.RegionPrices, func(p linodego.LinodeRegionPrice) bool { return p.ID == d.region }); local != nil {
		price = linodego.LinodePrice{Hourly: local.Hourly, Monthly: local.Monthly}
	}
	return month(kind.ID, float64(price.Monthly), float64(price.Hourly))
}

func (d *driver) BalancerPrice(ctx context.Context) (cloud.Price, error) {
	types, err := fetchOnce(ctx, d, &d.catalogue.balancerTypes, func() ([]linodego.NodeBalancerType, error) {
		return list(ctx, d, (*linodego.Client).ListNodeBalancerTypes, filter{})
	})
	if err != nil {
		return cloud.Price{}, err
	}
	kind := cloud.OrZero(cloud.First(types, func(t linodego.NodeBalancerType) bool { return t.ID == "nodebalancer" }))
	if local := cloud.First(kind.RegionPrices, func(p linodego.NodeBalancerTypeRegionPrice) bool { return p.ID == d.region }); local != nil {
		return month("a NodeBalancer", local.Monthly, local.Hourly)
	}
	return month("a NodeBalancer", kind.Price.Monthly, kind.Price.Hourly)
}

// month falls back on the hourly price for a type that has no monthly cap.
func month(what string, monthly, hourly float64) (cloud.Price, error) {
	amount := cmp.Or(monthly, hourly*hoursInMonth)
	if amount <= 0 {
		return cloud.Price{}, fmt.Errorf("the price list has no price for %s", what)
	}
	return cloud.Price{Amount: math.Round(amount*100) / 100, Currency: "USD"}, nil
}
