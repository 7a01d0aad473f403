package cloud

import (
	"context"
	"net/http"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/openssh"
)

const requestLimit = time.Minute

// Options say how the provider reaches the cloud's API and new machines. The zero value uses the real network.
type Options struct {
	Transport http.RoundTripper
	Contact   Contact
}

// Provider implements infra.Provider.
type Provider struct {
	infra.Cluster
	file    *config.Cloud
	account Account
	driver  Driver
	contact Contact
	keyring openssh.Keyring

	// conns log in with slipway's key, and consoleConns with the user's.
	conns, consoleConns infra.ConnPool
}

// New contacts nothing.
func New(cluster infra.Cluster, newDriver func(Account) Driver, options Options) infra.Provider {
	isAPIPort := func(port int) bool { return port == cluster.Config.Kubernetes.API.Port }
	account := Account{
		Config:    cluster.Config,
		UID:       cluster.UID,
		LoginKey:  host.KeyLine(cluster.Login.PublicKey()),
		JoinPorts: slices.DeleteFunc(slices.Clone(cluster.JoinPorts), isAPIPort),
		HTTP:      &http.Client{Transport: options.Transport, Timeout: requestLimit},
		Log:       cluster.Log,
	}
	p := &Provider{
		Cluster: cluster,
		file:    cluster.Config.Provider.Cloud(),
		account: account,
		driver:  newDriver(account),
		contact: options.Contact,
	}
	if p.contact == nil {
		p.contact = overSSH{cluster.Log}
	}
	p.keyring.Passphrase = func(ctx context.Context, file string) (string, error) {
		return p.User.Password(ctx, "Passphrase for "+file+":")
	}
	return p
}

// AddToBundle implements infra.Provider. A cloud needs nothing in a bundle.
func (p *Provider) AddToBundle(context.Context, string) error { return nil }

// Close implements infra.Provider.
func (p *Provider) Close() {
	p.conns.Close()
	p.consoleConns.Close()
	p.keyring.Close()
}

// identityIn returns a node's identity, or the bastion's.
func identityIn(r infra.Record, machine string) infra.Identity {
	if machine == bastionSlot {
		return r.Bastion
	}
	return r.Machines[machine]
}

func setIdentity(r *infra.Record, machine string, identity infra.Identity) {
	if machine == bastionSlot {
		r.Bastion = identity
	} else {
		r.Machines[machine] = identity
	}
}

// editIdentity saves a change to the machine's identity, and returns the result.
func (p *Provider) editIdentity(ctx context.Context, machine string, change func(*infra.Identity)) (infra.Identity, error) {
	var identity infra.Identity
	err := p.Store.Write(ctx, func(r *infra.Record) {
		identity = identityIn(*r, machine)
		change(&identity)
		setIdentity(r, machine, identity)
	})
	return identity, err
}
