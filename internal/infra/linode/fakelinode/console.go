package fakelinode

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linode/linodego/v2"

	"slipway/internal/config"
	"slipway/internal/infra/cloud/cloudtest"
)

var _ cloudtest.Fake = (*Fake)(nil)

// home is where the console makes things.
const home = "us-east"

func (f *Fake) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance()
	do()
	f.sync()
}

// DeleteServer implements cloudtest.Console.
func (f *Fake) DeleteServer(name string) { f.change(func() { f.forget(f.instanceNamed(name)) }) }

// StopServer implements cloudtest.Console.
func (f *Fake) StopServer(name string) {
	f.change(func() { f.instanceNamed(name).begin(linodego.InstanceShuttingDown, linodego.InstanceOffline, 0) })
}

// Untag implements cloudtest.Console.
func (f *Fake) Untag(key string) {
	untag := func(tags *[]string) {
		*tags = slices.DeleteFunc(slices.Clone(*tags), func(tag string) bool { return tag == key || strings.HasPrefix(tag, key+"=") })
	}
	f.change(func() {
		for _, i := range f.instances {
			untag(&i.Tags)
		}
		for _, w := range f.firewalls {
			untag(&w.Tags)
		}
		for _, b := range f.balancers {
			untag(&b.Tags)
		}
	})
}

// OpenPort implements cloudtest.Console.
func (f *Fake) OpenPort(server string, port int) {
	f.change(func() {
		i := f.instanceNamed(server)
		rules := &f.filter(i, i.links[0]).Rules
		rules.Inbound = append(rules.Inbound, linodego.FirewallRuleInbound{
			Action: "ACCEPT", Protocol: linodego.TCP, Ports: strconv.Itoa(port), Addresses: linodego.NetworkAddresses{IPv4: []string{"0.0.0.0/0"}},
		})
	})
}

// AddServer implements cloudtest.Console.
func (f *Fake) AddServer(name string) {
	f.change(func() {
		i := f.newInstance(name, home, f.types()[0])
		i.Image, i.InterfaceGeneration, i.links = "linode/debian13", linodego.GenerationLegacyConfig, []*link{{id: f.nextID(), purpose: linodego.InterfacePurposePublic}}
		i.begin(linodego.InstanceBooting, linodego.InstanceRunning, 0)
		f.instances = append(f.instances, i)
	})
}

// AddVolume implements cloudtest.Console.
func (f *Fake) AddVolume(server, name string) {
	f.change(func() {
		i := f.instanceNamed(server)
		f.volumes = append(f.volumes, &linodego.Volume{ID: f.nextID(), Label: name, Region: i.Region, Size: 10, LinodeID: new(i.ID), Tags: slices.Clone(i.Tags)})
	})
}

// AddBalancer implements cloudtest.Console.
func (f *Fake) AddBalancer(server, name string) {
	f.change(func() {
		i := f.instanceNamed(server)
		subnet := i.link(linodego.InterfacePurposeVPC).subnet
		_, within := f.subnet(subnet)
		for address := within.Addr(); within.Contains(address) && f.balancerNamed(name) == nil; address = address.Next() {
			_, _ = f.createBalancer(nil, linodego.NodeBalancerCreateOptions{
				Label: &name, Region: i.Region, VPCs: []linodego.NodeBalancerVPCOptions{{SubnetID: subnet, IPv4Range: address.String() + "/30"}},
			})
		}
	})
}

// DeleteBalancer implements cloudtest.Console.
func (f *Fake) DeleteBalancer(name string) {
	f.change(func() { _, _ = f.deleteBalancer(f.balancerNamed(name)) })
}

// AddNetwork implements cloudtest.Console. The VPC is in us-east.
func (f *Fake) AddNetwork(name string, network netip.Prefix) {
	f.change(func() {
		subnet := linodego.VPCSubnet{ID: f.nextID(), Label: "own", IPv4: network.String()}
		f.vpcs = append(f.vpcs, &linodego.VPC{ID: f.nextID(), Label: name, Region: home, Subnets: []linodego.VPCSubnet{subnet}})
	})
}

// HidePrices implements cloudtest.Console.
func (f *Fake) HidePrices() { f.change(func() { f.noPrices = true }) }

// SetAccount changes the settings that decide which interfaces a new Linode may have.
func (f *Fake) SetAccount(interfaces linodego.InterfacesForNewLinodes, networkHelper bool) {
	f.change(func() { f.account.InterfacesForNewLinodes, f.account.NetworkHelper = interfaces, networkHelper })
}

// UploadFlatcar adds a private image in that region, and returns its ID.
func (f *Fake) UploadFlatcar(label, region string) (id string) {
	f.change(func() {
		id = fmt.Sprint("private/", f.nextID())
		f.uploads = append(f.uploads, image{linodego.Image{
			ID: id, Label: label, Status: linodego.ImageStatusAvailable, Capabilities: []string{"cloud-init"},
			Regions: []linodego.ImageRegion{{Region: region, Status: linodego.ImageRegionStatusAvailable}},
		}, time.Now().UTC().Format("2006-01-02T15:04:05"), config.Flatcar})
	})
	return id
}
