package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"slipway/internal/infra/cloud"
)

const hoursPerMonth = 730

// item is a line of the price list.
type item struct {
	service    string
	attributes map[string]string
	// usage is the usage type without the region's prefix, and unit what the price is for.
	usage, unit string
	quantity    float64
}

// rate is what the list said, good or bad, so that it is asked once.
type rate struct {
	dollars float64
	err     error
}

func publicAddresses(count int) item {
	return item{
		"AmazonVPC",
		map[string]string{"group": "VPCPublicIPv4Address"},
		"PublicIPv4:InUseAddress",
		"Hrs",
		float64(count) * hoursPerMonth,
	}
}

func (d *driver) MachinePrice(ctx context.Context, shape cloud.Shape) (cloud.Price, error) {
	items := []item{
		{"AmazonEC2", map[string]string{
			"instanceType":    shape.Type,
			"operatingSystem": "Linux",
			"tenancy":         "Shared",
			"preInstalledSw":  "NA",
			"capacitystatus":  "Used",
		}, "BoxUsage:" + shape.Type, "Hrs", hoursPerMonth},
		{
			"AmazonEC2",
			map[string]string{"productFamily": "Storage", "volumeApiName": "gp3"},
			"EBS:VolumeUsage.gp3",
			"GB-Mo",
			float64(cmp.Or(shape.Disk, defaultDisk)),
		},
	}
	if !shape.Private {
		items = append(items, publicAddresses(1))
	}
	return d.price(ctx, items...)
}

func (d *driver) BalancerPrice(ctx context.Context) (cloud.Price, error) {
	balancer := item{
		"AWSELB", map[string]string{"productFamily": "Load Balancer-Network"}, "LoadBalancerUsage", "Hrs", hoursPerMonth,
	}
	return d.price(ctx, balancer, publicAddresses(len(d.balancerZones())))
}

func (d *driver) price(ctx context.Context, items ...item) (cloud.Price, error) {
	if err := d.connect(ctx); err != nil {
		return cloud.Price{}, err
	}
	total := cloud.Price{Currency: "USD"}
	for _, each := range items {
		known := d.rates.Get(each.usage)
		if known == (rate{}) {
			known.dollars, known.err = d.lookUp(ctx, each)
			d.rates.Set(each.usage, known)
		}
		if known.err != nil {
			return cloud.Price{}, known.err
		}
		total.Amount += known.dollars * each.quantity
	}
	return total, nil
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

func (d *driver) lookUp(ctx context.Context, wanted item) (float64, error) {
	wanted.attributes["regionCode"] = d.file.Region
	in := &pricing.GetProductsInput{ServiceCode: &wanted.service, Filters: tagsAs(wanted.attributes, func(t tag) types.Filter {
		return types.Filter{Type: types.FilterTypeTermMatch, Field: t.key, Value: t.value}
	})}
	documents, err := all(ctx, pricing.NewGetProductsPaginator(d.pricing, in), func(page *pricing.GetProductsOutput) []string {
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
	return 0, fmt.Errorf("AWS lists no price for %s in %s", wanted.usage, d.file.Region)
}

// rateFor passes over look-alikes, such as EU-TS-LoadBalancerUsage beside EU-LoadBalancerUsage, and Outposts.
func (p product) rateFor(wanted item) (dollars float64) {
	region, matches := strings.CutSuffix(p.Product.Attributes.UsageType, wanted.usage)
	if !matches || strings.Count(region, "-") > 1 || region == "TS-" || p.Product.Attributes.LocationType != "AWS Region" {
		return 0
	}
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			if amount, err := strconv.ParseFloat(dimension.PricePerUnit.USD, 64); err == nil &&
				strings.EqualFold(dimension.Unit, wanted.unit) {
				dollars = max(dollars, amount)
			}
		}
	}
	return dollars
}
