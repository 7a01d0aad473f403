package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	"slipway/internal/firstboot"
	"slipway/internal/host"
	"slipway/internal/infra"
)

// connector implements infra.Connector from the saved record.
type connector struct {
	*Provider
	// addresses holds, by server ID, where running servers were observed. A restart can change a public address.
	addresses map[string]string
}

// Attach implements infra.Provider. The record is enough, so a shell or a backup needs no credentials for the cloud.
func (p *Provider) Attach(context.Context) (infra.Connector, error) {
	return connector{Provider: p}, nil
}

// Conn implements infra.Connector.
func (c connector) Conn(machine string) *host.SSH {
	identity := c.savedIdentity(machine)
	key := infra.ConnKey{Machine: machine, ID: identity.ID, Address: identity.Address}
	return c.conns.Get(key, func(context.Context) (host.Target, error) { return c.locate(machine) }, c.Log)
}

// savedIdentity returns the machine's identity as it is saved now, with the address at which its server was observed.
func (c connector) savedIdentity(machine string) infra.Identity {
	identity := identityIn(c.Store.Read(), machine)
	identity.Address = cmp.Or(c.addresses[identity.ID], identity.Address)
	return identity
}

// locate says how to log in to a machine. The host key is pinned to the server and not to its address,
// which the cloud may have given to another.
func (c connector) locate(machine string) (host.Target, error) {
	identity := c.savedIdentity(machine)
	if identity.ID == "" {
		return host.Target{}, fmt.Errorf("%s has no server yet", machine)
	}
	return c.target(identity, cmp.Or(identity.HostKey, injectedKey(identity.Server.Seed).line)), nil
}

func (c connector) target(identity infra.Identity, hostKey string) host.Target {
	target := host.Target{
		Address:      net.JoinHostPort(identity.Address, strconv.Itoa(sshPort)),
		User:         firstboot.User,
		Login:        c.Login,
		MoreLogins:   c.OldLogins,
		HostKey:      hostKey,
		IfKeyChanged: "run slipway replace for that node",
	}
	if identity.Server.Slot == bastionSlot {
		target.IfKeyChanged = "delete the bastion in the cloud's console and apply"
	}
	if identity.Server.Private {
		target.Via = c.Conn(bastionSlot).Dial
	}
	return target
}

// loginAddress is a server's public address, or else its private one.
func loginAddress(s Server) string { return cmp.Or(s.IPv4, s.Address).String() }
