package cloud

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/openssh"
)

// Console implements infra.Observation. It goes by the cluster's name, and logs in with one of the user's own keys.
func (o *observed) Console(machine string) func(context.Context, host.Cmd) error {
	conn := o.consoleConn(o.machine(machine))
	return func(ctx context.Context, cmd host.Cmd) error {
		// A failed login is reported without the command.
		if err := conn.Connect(ctx); err != nil {
			return err
		}
		return conn.Run(ctx, cmd)
	}
}

// consoleConn returns the connection that logs in to the machine with the user's keys.
func (o *observed) consoleConn(m *machine) *host.SSH {
	server := o.serverInSlot(m)
	key := infra.ConnKey{Machine: m.Node + " with your key"}
	if server == nil || !server.Running {
		return o.consoleConns.Get(key, func(context.Context) (host.Target, error) {
			return host.Target{}, fmt.Errorf("server %s is not running", o.account.Name(m.Slot))
		}, o.Log)
	}
	key.ID, key.Address = server.ID, loginAddress(*server)
	// Two goroutines never locate one connection at once, and the user is asked only the first time.
	var trusted string
	return o.consoleConns.Get(key, func(ctx context.Context) (host.Target, error) {
		target, settings, err := o.consoleTarget(ctx, server)
		if err != nil {
			return target, err
		}
		if trusted == "" {
			trusted, err = o.trust(ctx, server.Name, target, settings)
		}
		target.HostKey = trusted
		return target, err
	}, o.Log)
}

// consoleTarget says how to log in to the server with the user's keys. It leaves out the host key.
func (o *observed) consoleTarget(ctx context.Context, server *Server) (host.Target, *openssh.Settings, error) {
	address := loginAddress(*server)
	target := host.Target{Address: net.JoinHostPort(address, strconv.Itoa(sshPort)), User: firstboot.User}
	bastion := o.machine(bastionSlot)
	if !server.IPv4.IsValid() && bastion != nil {
		target.Via = o.consoleConn(bastion).Dial
	}
	settings, err := openssh.Resolve(ctx, "", openssh.Destination{Host: address, User: target.User, Port: sshPort})
	if err != nil {
		return target, nil, err
	}
	for _, key := range o.file.SSHKeys {
		if private, found := strings.CutSuffix(key.File, ".pub"); found {
			settings.IdentityFiles = append(settings.IdentityFiles, private)
		}
	}
	target.MoreLogins, err = o.keyring.Usual(ctx, settings)
	if err != nil {
		return target, nil, fail.Refused.Errorf("%w", err).
			Then("put the private half of a key in sshKeys beside its .pub file, or in your agent")
	}
	return target, settings, nil
}

// trust returns the server's host key if known_hosts has it or the user accepts it. The pinned key is lost with the state.
func (p *Provider) trust(ctx context.Context, name string, target host.Target, settings *openssh.Settings) (string, error) {
	known, err := settings.Known()
	if err != nil {
		return "", err
	}
	served, err := host.ServedKey(ctx, target, known.Types())
	if err != nil {
		return "", err
	}
	listed, err := known.Verify(served)
	if err == nil && !listed {
		err = p.User.TrustHostKey(ctx, name, ssh.FingerprintSHA256(served))
	}
	if err != nil {
		return "", err
	}
	return host.KeyLine(served), nil
}
