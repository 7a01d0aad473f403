// Package aws makes a cluster's machines on EC2.
package aws

import (
	"net/netip"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/pricing"

	"slipway/internal/config"
	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

// client is what all the snapshots of one driver share.
type client struct {
	cloud.Account
	file *config.AWS

	// The SDK's clients are nil until connect.
	connecting wait.Mutex
	ec2        *ec2.Client
	elb        *elb.Client
	iam        *iam.Client
	pricing    *pricing.Client

	// images holds each that was asked for, by ID and by short name with architecture.
	images  cloud.Table[string, *types.Image]
	offers  cloud.Table[string, *offer]
	rates   cloud.Table[string, rate]
	watcher watcher
}

// driver implements cloud.Driver and cloud.Snapshot. The one from New has seen nothing, and each Observe returns another.
type driver struct {
	*client
	seen *observation
	// ids holds, by part, what was observed or has been made since.
	ids cloud.Table[string, string]
}

// New contacts nothing.
func New(account cloud.Account) cloud.Driver {
	return &driver{seen: &observation{}, client: &client{
		Account: account, file: account.Config.Provider.AWS,
		connecting: wait.NewMutex(), watcher: watcher{lock: wait.NewMutex()},
	}}
}

func (d *driver) Properties() cloud.Properties {
	return cloud.Properties{
		GroupSize: 7, MTU: 9001, NodeName: d.privateDNSName,
		Range: func(zone string, private bool) netip.Prefix { return d.rangeOf(machineSubnet(zone, private)) },
	}
}

// privateDNSName is the name by which the cloud controller looks for a node's instance.
func (d *driver) privateDNSName(address netip.Addr) string {
	domain := d.file.Region + ".compute.internal"
	if d.file.Region == "us-east-1" {
		domain = "ec2.internal"
	}
	return "ip-" + strings.ReplaceAll(address.String(), ".", "-") + "." + domain
}
