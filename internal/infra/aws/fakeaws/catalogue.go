package fakeaws

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/beevik/etree"
)

// Some images, for tests to name.
const (
	// OwnImage is the user's own, of Flatcar for x86_64, and needs 50 GB.
	OwnImage = "ami-00000000000000099"
	// NewestDebian is what debian-13 must come to on x86_64.
	NewestDebian = "ami-00000000000000002"
)

type image struct {
	// short is "" for one that no short name may come to.
	id, short, owner, name, arch, root, made string
	size                                     int
}

func allImages() []image {
	const debian, canonical, rocky, flatcar = "136693071363", "099720109477", "792107900819", "075585003325"
	return []image{
		{"ami-00000000000000001", "", debian, "debian-13-amd64-20250806-2196", "x86_64", "/dev/xvda", "2025-08-06", 8},
		{NewestDebian, "debian-13", debian, "debian-13-amd64-20261012-2601", "x86_64", "/dev/xvda", "2026-10-12", 8},
		{"ami-00000000000000003", "", debian, "debian-13-backports-amd64-20261101-2620", "x86_64", "/dev/xvda", "2026-11-01", 8},
		{"ami-00000000000000004", "", "999999999999", "debian-13-amd64-20261201-2650", "x86_64", "/dev/xvda", "2026-12-01", 8},
		{"ami-00000000000000005", "debian-13", debian, "debian-13-arm64-20261013-2602", "arm64", "/dev/xvda", "2026-10-13", 8},
		{"ami-00000000000000006", "debian-12", debian, "debian-12-amd64-20261012-2601", "x86_64", "/dev/xvda", "2026-10-12", 8},
		{"ami-00000000000000007", "ubuntu-24.04", canonical, "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261001", "x86_64", "/dev/sda1", "2026-10-01", 8},
		{"ami-00000000000000008", "rocky-9", rocky, "Rocky-9-EC2-Base-9.6-20250531.0.x86_64", "x86_64", "/dev/sda1", "2025-05-31", 10},
		{"ami-00000000000000009", "rocky-10", rocky, "Rocky-10-EC2-Base-10.0-20250609.1.x86_64", "x86_64", "/dev/sda1", "2025-06-09", 10},
		{"ami-00000000000000010", "flatcar", flatcar, "Flatcar-stable-4230.2.3-hvm", "x86_64", "/dev/xvda", "2025-09-18", 13},
		{"ami-00000000000000011", "flatcar", flatcar, "Flatcar-stable-4230.2.3-arm64-hvm", "arm64", "/dev/xvda", "2025-09-19", 13},
		{OwnImage, "", "self", "hardened-flatcar", "x86_64", "/dev/sda1", "2026-01-01", 50},
	}
}

func imageByID(id string) image {
	for _, each := range allImages() {
		if each.id == id {
			return each
		}
	}
	return image{}
}

type size struct {
	name, arch, hourly string
	zoneCount          int
}

func allSizes() []size {
	return []size{
		{"t3.micro", "x86_64", "0.0114", 3}, {"t3.small", "x86_64", "0.0228", 3}, {"t3.medium", "x86_64", "0.0456", 3},
		{"m7i.large", "x86_64", "0.1124", 3}, {"t4g.medium", "arm64", "0.0368", 3}, {"g6.xlarge", "x86_64", "0.8986", 1},
	}
}

func sizeByName(name string) size {
	for _, each := range allSizes() {
		if each.name == name {
			return each
		}
	}
	return size{}
}

func zoneNames() []string { return []string{Region + "a", Region + "b", Region + "c"} }

func (s size) zones() []string { return zoneNames()[:s.zoneCount] }

// listed returns what a request's filters are applied to.
func (f *Fake) listed(c call, k kind) (items []*etree.Element, _ error) {
	switch k.noun {
	case zones.noun:
		for _, name := range zoneNames() {
			items = append(items, element("item", "zoneName", name, "zoneType", "availability-zone", "zoneState", "available"))
		}
	case images.noun:
		id, owners := c.form.Get("ImageId.1"), c.list("Owner.%d")
		for _, each := range allImages() {
			if (id == "" || id == each.id) && (owners == nil || slices.Contains(owners, each.owner)) {
				items = append(items, element("item", "imageId", each.id, "name", each.name, "architecture", each.arch, "imageState", "available",
					"creationDate", each.made+"T00:00:00.000Z", "rootDeviceType", "ebs", "rootDeviceName", each.root,
					"blockDeviceMapping/item/deviceName", each.root, "blockDeviceMapping/item/ebs/volumeSize", fmt.Sprint(each.size)))
			}
		}
		if id != "" && items == nil {
			return nil, refuse("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
	case sizes.noun:
		found := sizeByName(c.form.Get("InstanceType.1"))
		if found.name == "" {
			return nil, refuse("InvalidInstanceType", "The instance type does not exist")
		}
		items = append(items, element("item", "instanceType", found.name, "processorInfo/supportedArchitectures/item", found.arch))
	case offerings.noun:
		for _, each := range allSizes() {
			for _, location := range map[bool][]string{true: each.zones(), false: {Region}}[c.form.Get("LocationType") == "availability-zone"] {
				items = append(items, element("item", "instanceType", each.name, "location", location))
			}
		}
	default:
		items = f.all(k)
	}
	return items, nil
}

type product struct {
	service, usage, unit, dollars string
	attributes                    map[string]string
}

// allProducts puts look-alikes before each real one. The figures are made up.
func allProducts() []product {
	balancer, address := map[string]string{"productFamily": "Load Balancer-Network"}, map[string]string{"group": "VPCPublicIPv4Address"}
	products := []product{
		{"AWSELB", "EU-LCUUsage", "LCU-Hrs", "0.006", balancer},
		{"AWSELB", "EU-TS-LoadBalancerUsage", "Hrs", "0.5", balancer},
		{"AWSELB", "EU-LoadBalancerUsage", "Hrs", "0.0252", balancer},
		{"AmazonVPC", "EU-PublicIPv4:IdleAddress", "Hrs", "0.5", address},
		{"AmazonVPC", "EU-PublicIPv4:InUseAddress", "Hrs", "0.005", address},
		{"AmazonEC2", "EU-EBS:VolumeUsage.gp3", "GB-Mo", "0.088", map[string]string{"productFamily": "Storage", "volumeApiName": "gp3"}},
	}
	for _, each := range allSizes() {
		for _, system := range [][2]string{{"Windows", "9"}, {"Linux", each.hourly}} {
			products = append(products, product{"AmazonEC2", "EU-BoxUsage:" + each.name, "Hrs", system[1], map[string]string{
				"instanceType": each.name, "operatingSystem": system[0], "tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used",
			}})
		}
	}
	return products
}

type priceFilter struct{ Field, Value string }

// servePrices gives one product a page.
func (f *Fake) servePrices(w http.ResponseWriter, c call) {
	var in struct {
		ServiceCode, NextToken string
		Filters                []priceFilter
	}
	_ = json.Unmarshal(c.body, &in)
	var out struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}
	for _, p := range allProducts() {
		p.attributes["regionCode"], p.attributes["usagetype"], p.attributes["locationType"] = Region, p.usage, "AWS Region"
		if !f.hidePrices && p.service == in.ServiceCode && !slices.ContainsFunc(in.Filters, func(filter priceFilter) bool { return p.attributes[filter.Field] != filter.Value }) {
			attributes, _ := json.Marshal(p.attributes)
			out.PriceList = append(out.PriceList, fmt.Sprintf(
				`{"product":{"attributes":%s},"terms":{"OnDemand":{"A.B":{"priceDimensions":{"A.B.C":{"unit":%q,"pricePerUnit":{"USD":%q}}}}}}}`, attributes, p.unit, p.dollars))
		}
	}
	start := number(in.NextToken)
	if out.PriceList = out.PriceList[start:]; len(out.PriceList) > 1 {
		out.PriceList, out.NextToken = out.PriceList[:1], fmt.Sprint(start+1)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	_ = json.NewEncoder(w).Encode(out)
}
