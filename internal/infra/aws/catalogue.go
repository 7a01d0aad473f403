package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
)

const defaultDisk = 40

// publications says under which account, and names, each project publishes its images.
var publications = map[string]struct {
	owner string
	names []string
}{
	config.Debian12:   {"136693071363", []string{"debian-12-amd64-2*", "debian-12-arm64-2*"}},
	config.Debian13:   {"136693071363", []string{"debian-13-amd64-2*", "debian-13-arm64-2*"}},
	config.Ubuntu2404: {"099720109477", []string{"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*"}},
	config.Rocky9:     {"792107900819", []string{"Rocky-9-EC2-Base-9.*"}},
	config.Rocky10:    {"792107900819", []string{"Rocky-10-EC2-Base-10.*"}},
	config.Flatcar:    {"075585003325", []string{"Flatcar-stable-*-hvm"}},
}

// offer is an instance type in the region.
type offer struct {
	zones []string
	// arch is AWS's word, and goArch Go's.
	arch, goArch string
}

func (d *driver) Resolve(ctx context.Context, shape cloud.Shape) (none cloud.Image, _ error) {
	if err := d.connect(ctx); err != nil {
		return none, err
	}
	offered, err := d.offer(ctx, shape.Type)
	if err != nil {
		return none, err
	}
	if !slices.Contains(offered.zones, shape.Location) {
		return none, fail.Refused.Errorf("type %s is not offered in %s, only in %s", shape.Type, shape.Location, strings.Join(offered.zones, ", ")).
			Then("change the pool's type or location, or provider.aws.zones")
	}
	image, err := d.image(ctx, shape.Image, offered.arch)
	if err != nil {
		return none, err
	}
	switch disk := cmp.Or(shape.Disk, defaultDisk); {
	case string(image.Architecture) != offered.arch:
		return none, fail.Refused.Errorf("image %s is for %s, and type %s is %s", shape.Image, image.Architecture, shape.Type, offered.arch).
			Then("change the pool's image or type")
	case image.State != types.ImageStateAvailable || image.RootDeviceType != types.DeviceTypeEbs:
		return none, fail.Refused.Errorf("image %s is %s and boots from %s", shape.Image, image.State, image.RootDeviceType).
			Then("use one that is available and boots from EBS")
	case disk < rootSize(image):
		return none, fail.Refused.Errorf("image %s does not fit on a disk of %d GB", shape.Image, disk).
			Then("set the pool's disk to %d or more", rootSize(image))
	}
	return cloud.Image{
		ID:     ptr.Deref(image.ImageId, ""),
		Arch:   offered.goArch,
		Family: cloud.FamilyOf(ptr.Deref(image.Name, "") + " " + ptr.Deref(image.Description, "")),
	}, nil
}

func rootSize(image *types.Image) int {
	root := cloud.First(image.BlockDeviceMappings, func(m types.BlockDeviceMapping) bool {
		return ptr.Deref(m.DeviceName, "") == ptr.Deref(image.RootDeviceName, "")
	})
	return int(ptr.Deref(cloud.OrZero(cloud.OrZero(root).Ebs).VolumeSize, 0))
}

func (d *driver) offerings(ctx context.Context, where types.LocationType, pattern string) ([]types.InstanceTypeOffering, error) {
	in := &ec2.DescribeInstanceTypeOfferingsInput{LocationType: where, Filters: filter("instance-type", pattern)}
	return request.AllPages(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(d.ec2, in),
		func(page *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
			return page.InstanceTypeOfferings
		})
}

func (d *driver) offer(ctx context.Context, name string) (*offer, error) {
	if known := d.offers.Get(name); known != nil {
		return known, nil
	}
	offerings, err := d.offerings(ctx, types.LocationTypeAvailabilityZone, name)
	if err != nil {
		return nil, err
	}
	if len(offerings) == 0 {
		return nil, d.unknownType(ctx, name)
	}
	out, err := request.Read(ctx, d.ec2.DescribeInstanceTypes, &ec2.DescribeInstanceTypesInput{
		InstanceTypes: []types.InstanceType{types.InstanceType(name)},
	})
	if err != nil {
		return nil, err
	}
	var found offer
	switch supported := cloud.OrZero(cloud.OrZero(cloud.First(out.InstanceTypes, always)).ProcessorInfo).SupportedArchitectures; {
	case slices.Contains(supported, types.ArchitectureTypeX8664):
		found = offer{arch: "x86_64", goArch: "amd64"}
	case slices.Contains(supported, types.ArchitectureTypeArm64):
		found = offer{arch: "arm64", goArch: "arm64"}
	default:
		return nil, fail.Refused.Errorf("type %s is %v", name, supported).Then("choose an x86_64 or arm64 type")
	}
	for _, offering := range offerings {
		found.zones = append(found.zones, ptr.Deref(offering.Location, ""))
	}
	slices.Sort(found.zones)
	d.offers.Set(name, &found)
	return &found, nil
}

// unknownType lists the sizes of the type's family or, if there is no such family, of the default one.
func (d *driver) unknownType(ctx context.Context, name string) error {
	family, _, _ := strings.Cut(name, ".")
	var sizes []string
	for _, pattern := range []string{family + ".*", "t3.*"} {
		offerings, err := d.offerings(ctx, types.LocationTypeRegion, pattern)
		if err != nil {
			return err
		}
		for _, offering := range offerings {
			sizes = append(sizes, string(offering.InstanceType))
		}
		if sizes != nil {
			break
		}
	}
	slices.Sort(sizes)
	return fail.Refused.Errorf("%s has no type %s", d.file.Region, name).
		Then("choose one such as %s; `aws ec2 describe-instance-type-offerings` lists them all", strings.Join(sizes, ", "))
}

// image returns the newest that has the short name and architecture, or the one with that ID.
func (d *driver) image(ctx context.Context, name, arch string) (*types.Image, error) {
	shortNames := strings.Join(slices.Sorted(maps.Keys(publications)), ", ")
	key, in := name, &ec2.DescribeImagesInput{ImageIds: []string{name}}
	if published, short := publications[name]; short {
		filters := slices.Concat(filter("name", published.names...), filter("architecture", arch), filter("state", "available"))
		key, in = name+"/"+arch, &ec2.DescribeImagesInput{Owners: []string{published.owner}, Filters: filters}
	} else if !strings.HasPrefix(name, "ami-") {
		return nil, fail.Refused.Errorf("AWS has no image %s", name).Then("use an AMI's ID or one of %s", shortNames)
	}
	if known := d.images.Get(key); known != nil {
		return known, nil
	}
	images, err := request.AllPages(ctx, ec2.NewDescribeImagesPaginator(d.ec2, in), func(page *ec2.DescribeImagesOutput) []types.Image {
		return page.Images
	})
	if err != nil && !strings.HasPrefix(request.Code(err), "InvalidAMIID.") {
		return nil, err
	}
	if len(images) == 0 {
		return nil, fail.Refused.Errorf("%s has no image %s for %s", d.file.Region, name, arch).
			Then("use the ID of an AMI in that region, or one of %s", shortNames)
	}
	newest := slices.MaxFunc(images, func(a, b types.Image) int {
		return cmp.Compare(ptr.Deref(a.CreationDate, ""), ptr.Deref(b.CreationDate, ""))
	})
	d.images.Set(key, &newest)
	d.images.Set(ptr.Deref(newest.ImageId, ""), &newest)
	return &newest, nil
}
