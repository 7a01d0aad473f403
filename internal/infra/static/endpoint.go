package static

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/openssh"
)

const maxJumps = 8

// endpoint is one sshd, on a node or on the way to one, and the single connection to it.
type endpoint struct {
	p     *Provider
	role  role
	login infra.Login
	// fileKey is the host key that the file gives, and pinned is the record's. Either may be empty.
	fileKey, pinned string
	// before holds the earlier hops of a ProxyJump, which take the place of this hop's own route.
	before []openssh.Destination

	conn *host.SSH
	// route and trusted are set by the first dial, and hold for the run.
	route   atomic.Pointer[route]
	trusted atomic.Pointer[string]
	// verified is set once the host has shown the trusted key at a login.
	verified atomic.Bool
}

type role int

const (
	node role = iota
	bastion
	proxyJump
)

type route struct {
	*openssh.Settings
	// via is nil for a direct connection and for a ProxyCommand.
	via *endpoint
	// bastionKey is the file's host key for the bastion, where this host is the bastion itself.
	bastionKey string
}

// hostEndpoint returns the endpoint of a machine, which it shares with earlier observations if it can.
func (p *Provider) hostEndpoint(label string, login infra.Login, fileKey, pinned string) *endpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.hosts[login] {
		if e.serves(cmp.Or(fileKey, pinned)) {
			return e
		}
	}
	e := &endpoint{p: p, role: node, login: login, fileKey: fileKey, pinned: pinned}
	e.conn = host.NewSSH(e.locate, p.Log.With("host", label))
	p.hosts[login] = append(p.hosts[login], e)
	return e
}

// hop returns the one endpoint for a hop, however many hosts lie behind it and however they spell it.
func (p *Provider) hop(ctx context.Context, e *endpoint, depth int) (*endpoint, error) {
	e.p = p
	e.conn = host.NewSSH(e.locate, p.Log.With("bastion", e.login.Address))
	spelling := fmt.Sprint(e.role, e.login, e.before)
	p.mu.Lock()
	known := p.jumps[spelling]
	p.mu.Unlock()
	if known != nil {
		return known, nil
	}
	r, err := e.resolve(ctx, depth)
	if err != nil {
		return nil, err
	}
	meaning := fmt.Sprintf("%d %s@%s %q %q %p", e.role, r.User, r.Address(), r.IdentityFiles, r.ProxyCommand, r.via)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jumps[meaning] = cmp.Or(p.jumps[meaning], e)
	p.jumps[spelling] = p.jumps[meaning]
	return p.jumps[meaning], nil
}

// resolve works out the whole route to the endpoint, and dials nothing.
func (e *endpoint) resolve(ctx context.Context, depth int) (*route, error) {
	if r := e.route.Load(); r != nil {
		return r, nil
	}
	file := e.p.file
	settings, err := openssh.Resolve(ctx, file.Config, openssh.Destination{
		Host: e.login.Address, User: e.login.User, Port: e.login.Port,
	})
	if err != nil {
		return nil, err
	}
	if file.KnownHosts != "" {
		settings.KnownHosts = []string{file.KnownHosts}
	}
	if len(e.before) > 0 {
		settings.Jumps, settings.ProxyCommand = e.before, ""
	}
	r := &route{Settings: settings}
	switch b, hops := file.Bastion, settings.Jumps; {
	case e.role == node && b != nil:
		login := infra.Login{Address: b.Address, User: cmp.Or(b.User, file.User), Port: b.Port, Key: cmp.Or(b.Key, file.Key)}
		if r.via, err = e.p.hop(ctx, &endpoint{role: bastion, login: login, fileKey: b.HostKey}, depth+1); err != nil {
			return nil, err
		}
		r.ProxyCommand = ""
		// A bastion that is also a node may be unable to reach its own public address.
		if outer := r.via.route.Load(); outer.Address() == r.Address() {
			r.via = outer.via
			r.ProxyCommand = outer.ProxyCommand
			r.bastionKey = b.HostKey
		}
	case len(hops) > 0 && depth >= maxJumps:
		return nil, fail.Refused.Errorf("the ProxyJump of %s leads in a circle", e.login.Address).
			Then("set ProxyJump none for the first jump host in ssh_config")
	case len(hops) > 0:
		last := hops[len(hops)-1]
		login := infra.Login{Address: last.Host, User: last.User, Port: last.Port}
		if r.via, err = e.p.hop(ctx, &endpoint{role: proxyJump, login: login, before: hops[:len(hops)-1]}, depth+1); err != nil {
			return nil, err
		}
	}
	e.route.Store(r)
	return r, nil
}

// locate says how to log in. It puts any questions to the user now, since the login's timeout starts only once it returns.
func (e *endpoint) locate(ctx context.Context) (target host.Target, err error) {
	r, err := e.resolve(ctx, 0)
	if err != nil {
		return target, err
	}
	target = host.Target{Address: r.Address(), User: r.User, Timeout: r.ConnectTimeout, IfKeyChanged: ifKeyChanged[e.role]}
	target.SudoPassword = func(ctx context.Context) (string, error) { return e.p.sudoPassword(ctx, r.User) }
	if target.MoreLogins, err = e.keys(ctx, *r.Settings); err != nil {
		return target, err
	}
	if r.via != nil {
		if err := r.via.conn.LogIn(ctx); err != nil {
			return target, r.via.asBastion(err)
		}
		target.Via = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := r.via.conn.Dial(ctx, address)
			return conn, r.via.asBastion(err)
		}
	} else if r.ProxyCommand != "" {
		target.Via = r.DialProxy
	}
	target.HostKey, err = e.hostKey(ctx, r, target)
	return target, err
}

// asBastion says that the error is this jump host's.
func (e *endpoint) asBastion(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("bastion %s: %w", e.login.Address, err)
}

func (e *endpoint) keys(ctx context.Context, settings openssh.Settings) ([]ssh.Signer, error) {
	switch key := e.p.file.Key; {
	case e.login.Key != "":
		return e.p.keyring.Only(ctx, e.login.Key, &settings)
	case e.role == proxyJump && key != "" && len(settings.IdentityFiles) == 0:
		// The file says nothing of this host, so its key is a guess beside those that ssh would use.
		first, err := e.p.keyring.Only(ctx, key, &settings)
		rest, _ := e.p.keyring.Usual(ctx, &settings)
		return slices.Concat(first, rest), err
	}
	return e.p.keyring.Usual(ctx, &settings)
}

// via returns the jump host through which the endpoint is reached, or nil if there is none or that is not known yet.
func (e *endpoint) via() *endpoint {
	if r := e.route.Load(); r != nil {
		return r.via
	}
	return nil
}

// hostName is the address behind an alias, once ssh_config has been read.
func (e *endpoint) hostName() string {
	if r := e.route.Load(); r != nil {
		return r.HostName
	}
	return ""
}

func (e *endpoint) behindBastion() bool {
	if r := e.route.Load(); r != nil {
		return r.via != nil || r.ProxyCommand != ""
	}
	return e.p.file.Bastion != nil
}

// String tells hosts apart in messages.
func (e *endpoint) String() string {
	if e.login.Port == 0 {
		return e.login.Address
	}
	return net.JoinHostPort(e.login.Address, fmt.Sprint(e.login.Port))
}
