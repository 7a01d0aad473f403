package hetzner

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"slipway/internal/infra/cloud"
)

// priceList remembers a failure too, so that a plan waits for it only once.
type priceList struct {
	once     sync.Once
	currency string
	// monthly holds net amounts, by the name of a server type, a load balancer type or a kind of address.
	monthly map[offer]string
	err     error
}

type offer struct{ item, location string }

func (d *driver) MachinePrice(ctx context.Context, shape cloud.Shape) (cloud.Price, error) {
	if shape.Private {
		return d.price(ctx, shape.Location, shape.Type)
	}
	return d.price(ctx, shape.Location, shape.Type, string(hcloud.PrimaryIPTypeIPv4)) // IPv6 is free
}

func (d *driver) BalancerPrice(ctx context.Context) (cloud.Price, error) {
	if b := d.seen.balancer; b != nil {
		return d.price(ctx, b.Location.Name, b.LoadBalancerType.Name)
	}
	return d.price(ctx, d.file.Location, balancerType)
}

func (d *driver) price(ctx context.Context, location string, items ...string) (cloud.Price, error) {
	prices := &d.catalogue.prices
	prices.once.Do(func() { prices.err = d.fetchPrices(ctx, prices) })
	if prices.err != nil {
		return cloud.Price{}, prices.err
	}
	total := cloud.Price{Currency: prices.currency}
	for _, item := range items {
		amount, err := strconv.ParseFloat(prices.monthly[offer{item, location}], 64)
		if err != nil || amount <= 0 {
			return cloud.Price{}, fmt.Errorf("no price for %s in %s on Hetzner's list", item, location)
		}
		total.Amount += amount
	}
	return total, nil
}

func (d *driver) fetchPrices(ctx context.Context, prices *priceList) error {
	if err := d.connect(); err != nil {
		return err
	}
	// The SDK's own call panics on a list with no prices for addresses.
	pricing, err := call(ctx, "read the price list", func() (schema.Pricing, *hcloud.Response, error) {
		request, err := d.api.NewRequest(ctx, http.MethodGet, "/pricing", nil)
		if err != nil {
			return schema.Pricing{}, nil, err
		}
		var body schema.PricingGetResponse
		response, err := d.api.Do(request, &body)
		return body.Pricing, response, err
	})
	prices.currency, prices.monthly = pricing.Currency, map[offer]string{}
	for _, t := range pricing.ServerTypes {
		for _, p := range t.Prices {
			prices.monthly[offer{t.Name, p.Location}] = p.PriceMonthly.Net
		}
	}
	for _, t := range pricing.LoadBalancerTypes {
		for _, p := range t.Prices {
			prices.monthly[offer{t.Name, p.Location}] = p.PriceMonthly.Net
		}
	}
	for _, t := range pricing.PrimaryIPs {
		for _, p := range t.Prices {
			prices.monthly[offer{t.Type, p.Location}] = p.PriceMonthly.Net
		}
	}
	return err
}
