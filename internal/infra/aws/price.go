package aws

import (
	"cmp"
	"context"

	"slipway/internal/infra/aws/pricelist"
	"slipway/internal/infra/cloud"
)

const hoursPerMonth = 730

// rate is what the list said, good or bad, so that it is asked once.
type rate struct {
	dollars float64
	err     error
}

func publicAddresses(count int) pricelist.Item {
	return pricelist.Item{
		Service: "AmazonVPC", Attributes: map[string]string{"group": "VPCPublicIPv4Address"},
		Usage: "PublicIPv4:InUseAddress", Unit: "Hrs", Quantity: float64(count) * hoursPerMonth,
	}
}

func (d *driver) MachinePrice(ctx context.Context, shape cloud.Shape) (cloud.Price, error) {
	instance := pricelist.Item{
		Service: "AmazonEC2",
		Attributes: map[string]string{
			"instanceType":    shape.Type,
			"operatingSystem": "Linux",
			"tenancy":         "Shared",
			"preInstalledSw":  "NA",
			"capacitystatus":  "Used",
		},
		Usage: "BoxUsage:" + shape.Type, Unit: "Hrs", Quantity: hoursPerMonth,
	}
	disk := pricelist.Item{
		Service: "AmazonEC2", Attributes: map[string]string{"productFamily": "Storage", "volumeApiName": "gp3"},
		Usage: "EBS:VolumeUsage.gp3", Unit: "GB-Mo", Quantity: float64(cmp.Or(shape.Disk, defaultDisk)),
	}
	if shape.Private {
		return d.price(ctx, instance, disk)
	}
	return d.price(ctx, instance, disk, publicAddresses(1))
}

func (d *driver) BalancerPrice(ctx context.Context) (cloud.Price, error) {
	balancer := pricelist.Item{
		Service: "AWSELB", Attributes: map[string]string{"productFamily": "Load Balancer-Network"},
		Usage: "LoadBalancerUsage", Unit: "Hrs", Quantity: hoursPerMonth,
	}
	return d.price(ctx, balancer, publicAddresses(len(d.balancerZones())))
}

func (d *driver) price(ctx context.Context, items ...pricelist.Item) (cloud.Price, error) {
	if err := d.connect(ctx); err != nil {
		return cloud.Price{}, err
	}
	total := cloud.Price{Currency: "USD"}
	for _, each := range items {
		known := d.rates.Get(each.Usage)
		if known == (rate{}) {
			known.dollars, known.err = pricelist.Rate(ctx, d.pricing, d.file.Region, each)
			d.rates.Set(each.Usage, known)
		}
		if known.err != nil {
			return cloud.Price{}, known.err
		}
		total.Amount += known.dollars * each.Quantity
	}
	return total, nil
}
