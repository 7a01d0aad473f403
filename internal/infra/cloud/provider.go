package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"slipway/internal/config"
	"slipway/internal/firstboot"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/openssh"
)

const requestLimit = time.Minute

// Options are the provider's ways out. The zero value is the real ones.
type Options struct {
	Transport http.RoundTripper
	Contact   Contact
}

// Provider implements infra.Provider, and infra's Booter, Biller, Console and Gatekeeper.
type Provider struct {
	infra.Cluster
	file    *config.Cloud
	account Account
	driver  Driver
	traits  Traits
	contact Contact
	keyring openssh.Keyring

	// seen is the last observation, and the others are what Plan or Teardown made of it.
	seen      *estate
	way       way
	statement infra.Statement

	mu          sync.Mutex
	conns       map[string]*host.SSH
	invitations map[string]infra.Invitation
}

// New contacts nothing.
func New(cluster infra.Cluster, driver func(Account) Driver, options Options) infra.Provider {
	p := &Provider{
		Cluster: cluster, file: cluster.Config.Provider.Cloud(), contact: options.Contact, seen: &estate{},
		conns: map[string]*host.SSH{}, invitations: map[string]infra.Invitation{},
		account: Account{
			Config: cluster.Config, UID: cluster.UID, LoginKey: host.KeyLine(cluster.Login.PublicKey()),
			HTTP: &http.Client{Transport: options.Transport, Timeout: requestLimit}, Log: cluster.Log,
			JoinPorts: slices.DeleteFunc(slices.Clone(cluster.JoinPorts), func(port int) bool { return port == cluster.Config.Kubernetes.API.Port }),
		},
	}
	if p.contact == nil {
		p.contact = overSSH{cluster.Log}
	}
	p.keyring.Passphrase = func(ctx context.Context, file string) (string, error) {
		return p.User.Password(ctx, "Passphrase for "+file+":")
	}
	p.driver = driver(p.account)
	p.traits = p.driver.Traits()
	return p
}

// Attach implements infra.Provider. The record is enough, so a shell or a backup needs no credentials for the cloud.
func (p *Provider) Attach(context.Context) error { return nil }

// Conn implements infra.Provider.
func (p *Provider) Conn(machine string) *host.SSH {
	return p.conn(machine, func(context.Context) (host.Target, error) { return p.locate(machine) })
}

func (p *Provider) conn(key string, locate func(context.Context) (host.Target, error)) *host.SSH {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[key] == nil {
		p.conns[key] = host.NewSSH(locate, p.Log.With("host", key))
	}
	return p.conns[key]
}

// Close implements infra.Provider.
func (p *Provider) Close() {
	p.hangUp(func(string) bool { return true })
	p.keyring.Close()
}

// hangUp ends those machines' connections, which dial again on their next use.
func (p *Provider) hangUp(chosen func(machine string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for machine, conn := range p.conns {
		if chosen(machine) {
			conn.Close()
		}
	}
}

// locate pins the key to the server and not to its address, which the cloud may have given to another.
func (p *Provider) locate(machine string) (host.Target, error) {
	identity := identityIn(p.Ledger.Read(), machine)
	if identity.ID == "" {
		return host.Target{}, fmt.Errorf("%s has no server yet", machine)
	}
	if m := p.seen.machine(machine); m != nil && m.status == infra.Running && m.Server.ID == identity.ID {
		identity.Address = loginAddress(*m.Server)
	}
	return p.target(identity, cmp.Or(identity.HostKey, firstKey(identity.Server.Seed).line)), nil
}

func (p *Provider) target(identity infra.Identity, hostKey string) host.Target {
	target := host.Target{
		Address: net.JoinHostPort(identity.Address, strconv.Itoa(sshPort)), User: firstboot.User, Login: p.Login,
		HostKey: hostKey, IfKeyChanged: "run slipway replace for that node",
	}
	if identity.Server.Slot == bastionSlot {
		target.IfKeyChanged = "delete the bastion in the cloud's console and apply"
	}
	if identity.Server.Private {
		target.Via = p.Conn(bastionSlot).Dial
	}
	return target
}

func loginAddress(s Server) string { return cmp.Or(s.IPv4, s.Address).String() }

// identityIn also knows the bastion, which is no node.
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

// edit has saved the change to the machine's identity by the time it returns that.
func (p *Provider) edit(ctx context.Context, machine string, change func(*infra.Identity)) (identity infra.Identity, err error) {
	err = p.Ledger.Write(ctx, func(r *infra.Record) {
		identity = identityIn(*r, machine)
		change(&identity)
		setIdentity(r, machine, identity)
	})
	return identity, err
}
