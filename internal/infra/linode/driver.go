// Package linode makes machines on Akamai Cloud.
package linode

import (
	"net/netip"
	"sync"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

const groupSize = 5

// client is what all the snapshots of one driver share.
type client struct {
	cloud.Account
	region  string
	network netip.Prefix

	connect   func() (*linodego.Client, error)
	catalogue catalogue
	poll      poll
}

// driver implements cloud.Driver and cloud.Snapshot. The one from New has seen nothing, and each Observe returns another.
type driver struct {
	*client
	seen *observation
	// ids holds the IDs of what the machines share, observed or made since, by the step that makes each.
	ids cloud.Table[string, int]
	// desired is set by Plan, before any of its steps runs.
	desired *cloud.Desired
}

// New contacts nothing.
func New(account cloud.Account) cloud.Driver {
	settings := account.Config.Provider.Linode
	return &driver{client: &client{
		Account: account, region: settings.Region, network: settings.Network,
		connect:   sync.OnceValues(func() (*linodego.Client, error) { return connect(account.HTTP) }),
		catalogue: catalogue{lock: wait.NewMutex(), images: map[string]*linodego.Image{}},
		poll:      poll{lock: wait.NewMutex()},
	}}
}

func (d *driver) Properties() cloud.Properties {
	return cloud.Properties{
		GroupSize:  groupSize,
		MTU:        1500,
		Range:      func(string, bool) netip.Prefix { return d.network },
		Gateway:    func(bastion netip.Addr) netip.Addr { return vlanAddress(bastion).Addr() },
		EgressLink: vlanAddress,
	}
}
