package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
)

// Each list takes filters and never IDs, since one unknown ID fails a whole request.
type lister[T any] = func(context.Context, []types.Filter) ([]T, error)

func (d *driver) vpcs(ctx context.Context, filters []types.Filter) ([]types.Vpc, error) {
	return request.AllPages(ctx, ec2.NewDescribeVpcsPaginator(d.ec2, &ec2.DescribeVpcsInput{Filters: filters}),
		func(page *ec2.DescribeVpcsOutput) []types.Vpc { return page.Vpcs })
}

func (d *driver) subnets(ctx context.Context, filters []types.Filter) ([]types.Subnet, error) {
	return request.AllPages(ctx, ec2.NewDescribeSubnetsPaginator(d.ec2, &ec2.DescribeSubnetsInput{Filters: filters}),
		func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
}

func (d *driver) gateways(ctx context.Context, filters []types.Filter) ([]types.InternetGateway, error) {
	return request.AllPages(ctx, ec2.NewDescribeInternetGatewaysPaginator(d.ec2, &ec2.DescribeInternetGatewaysInput{Filters: filters}),
		func(page *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return page.InternetGateways })
}

func (d *driver) routeTables(ctx context.Context, filters []types.Filter) ([]types.RouteTable, error) {
	return request.AllPages(ctx, ec2.NewDescribeRouteTablesPaginator(d.ec2, &ec2.DescribeRouteTablesInput{Filters: filters}),
		func(page *ec2.DescribeRouteTablesOutput) []types.RouteTable { return page.RouteTables })
}

func (d *driver) securityGroups(ctx context.Context, filters []types.Filter) ([]types.SecurityGroup, error) {
	return request.AllPages(ctx, ec2.NewDescribeSecurityGroupsPaginator(d.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters}),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
}

func (d *driver) interfaces(ctx context.Context, filters []types.Filter) ([]types.NetworkInterface, error) {
	return request.AllPages(ctx, ec2.NewDescribeNetworkInterfacesPaginator(d.ec2, &ec2.DescribeNetworkInterfacesInput{
		Filters: filters, MaxResults: new(int32(1000)),
	}),
		func(page *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface {
			return page.NetworkInterfaces
		})
}

func (d *driver) volumes(ctx context.Context, filters []types.Filter) ([]types.Volume, error) {
	return request.AllPages(ctx, ec2.NewDescribeVolumesPaginator(d.ec2, &ec2.DescribeVolumesInput{
		Filters: filters, MaxResults: new(int32(500)),
	}),
		func(page *ec2.DescribeVolumesOutput) []types.Volume { return page.Volumes })
}

func (d *driver) instances(ctx context.Context, filters []types.Filter) ([]types.Instance, error) {
	return request.AllPages(ctx, ec2.NewDescribeInstancesPaginator(d.ec2, &ec2.DescribeInstancesInput{
		Filters: filters, MaxResults: new(int32(1000)),
	}),
		func(page *ec2.DescribeInstancesOutput) (instances []types.Instance) {
			for _, reservation := range page.Reservations {
				instances = append(instances, reservation.Instances...)
			}
			return instances
		})
}

// placementGroups and keyPairs have no pages.
func (d *driver) placementGroups(ctx context.Context, filters []types.Filter) ([]types.PlacementGroup, error) {
	out, err := request.Read(ctx, d.ec2.DescribePlacementGroups, &ec2.DescribePlacementGroupsInput{Filters: filters})
	return cloud.OrZero(out).PlacementGroups, err
}

func (d *driver) keyPairs(ctx context.Context, filters []types.Filter) ([]types.KeyPairInfo, error) {
	out, err := request.Read(ctx, d.ec2.DescribeKeyPairs, &ec2.DescribeKeyPairsInput{Filters: filters})
	return cloud.OrZero(out).KeyPairs, err
}

// makePart makes one of the cluster's resources at most once, and notes its ID.
func makePart[T any](ctx context.Context, d *driver, part string, list lister[T], id func(T) *string, create func() (*string, error)) error {
	made, err := request.CreateOnce(ctx, func() (*string, error) {
		found, err := list(ctx, append(d.own(), filter("tag:"+partLabel, part)...))
		if len(found) == 0 {
			return nil, err
		}
		return id(found[0]), nil
	}, create)
	d.ids.Set(part, ptr.Deref(made, ""))
	return err
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// inOrder stops at the first failure.
func inOrder(actions ...func() error) error {
	for _, action := range actions {
		if err := action(); err != nil {
			return err
		}
	}
	return nil
}

func onlyIf[T any](condition bool, item *T) *T {
	if condition {
		return item
	}
	return nil
}
