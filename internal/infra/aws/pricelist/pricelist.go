// Package pricelist looks up on-demand prices in AWS's Price List API.
package pricelist

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"slipway/internal/infra/aws/request"
)

// Item is a line of the price list.
type Item struct {
	Service    string
	Attributes map[string]string
	// Usage is the usage type without the region's prefix, and Unit what the price is for.
	Usage, Unit string
	Quantity    float64
}

// product is one of the JSON documents that the price list holds.
type product struct {
	Product struct {
		Attributes struct{ UsageType, LocationType string }
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				Unit         string
				PricePerUnit struct{ USD string }
			}
		}
	}
}

// Rate returns the price of one unit of the item in the region, in US dollars.
func Rate(ctx context.Context, client *pricing.Client, region string, wanted Item) (float64, error) {
	attributes := maps.Clone(wanted.Attributes)
	attributes["regionCode"] = region
	in := &pricing.GetProductsInput{ServiceCode: &wanted.Service}
	for _, field := range slices.Sorted(maps.Keys(attributes)) {
		in.Filters = append(in.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: new(attributes[field])})
	}
	documents, err := request.AllPages(ctx, pricing.NewGetProductsPaginator(client, in), func(page *pricing.GetProductsOutput) []string {
		return page.PriceList
	})
	if err != nil {
		return 0, err
	}
	for _, document := range documents {
		var p product
		if err := json.Unmarshal([]byte(document), &p); err != nil {
			return 0, fmt.Errorf("read AWS's price list: %w", err)
		}
		if dollars := p.rateFor(wanted); dollars > 0 {
			return dollars, nil
		}
	}
	return 0, fmt.Errorf("AWS lists no price for %s in %s", wanted.Usage, region)
}

// rateFor passes over look-alikes, such as EU-TS-LoadBalancerUsage beside EU-LoadBalancerUsage, and Outposts.
func (p product) rateFor(wanted Item) (dollars float64) {
	region, matches := strings.CutSuffix(p.Product.Attributes.UsageType, wanted.Usage)
	if !matches || strings.Count(region, "-") > 1 || region == "TS-" || p.Product.Attributes.LocationType != "AWS Region" {
		return 0
	}
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			amount, err := strconv.ParseFloat(dimension.PricePerUnit.USD, 64)
			if err == nil && strings.EqualFold(dimension.Unit, wanted.Unit) {
				dollars = max(dollars, amount)
			}
		}
	}
	return dollars
}
