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
	"slipway/internal/openssh"
)

// Console implements infra.Console. It goes by the cluster's name, and logs in with one of the user's own keys.
func (p *Provider) Console(machine string) func(context.Context, host.Cmd) error {
	conn := p.usersConn(machine)
	return func(ctx context.Context, cmd host.Cmd) error {
		// A failed login is reported without the command.
		if err := conn.Connect(ctx); err != nil {
			return err
		}
		return conn.Run(ctx, cmd)
	}
}

func (p *Provider) usersConn(machine string) *host.SSH {
	// Two goroutines never locate one connection at once, and the user is asked only the first time.
	var trusted string
	return p.conn(machine+" with your key", func(ctx context.Context) (target host.Target, err error) {
		server := p.seen.serverFor(p.seen.machine(machine))
		if server == nil || !server.Running {
			return target, fmt.Errorf("server %s is not running", p.account.Name(p.seen.machine(machine).Slot))
		}
		target = host.Target{Address: net.JoinHostPort(loginAddress(*server), strconv.Itoa(sshPort)), User: firstboot.User}
		if !server.IPv4.IsValid() && p.seen.machine(bastionSlot) != nil {
			target.Via = p.usersConn(bastionSlot).Dial
		}
		settings, err := openssh.Resolve(ctx, "", openssh.Destination{Host: loginAddress(*server), User: target.User, Port: sshPort})
		if err != nil {
			return target, err
		}
		for _, key := range p.file.SSHKeys {
			if private, found := strings.CutSuffix(key.File, ".pub"); found {
				settings.IdentityFiles = append(settings.IdentityFiles, private)
			}
		}
		if target.MoreLogins, err = p.keyring.Usual(ctx, settings); err != nil {
			return target, fail.Refused.Errorf("%w", err).Then("put the private half of a key in sshKeys beside its .pub file, or in your agent")
		}
		if trusted == "" {
			trusted, err = p.trust(ctx, server.Name, target, settings)
		}
		target.HostKey = trusted
		return target, err
	})
}

// trust takes the word of known_hosts, or else the user's, since the pinned key is lost with the state.
func (p *Provider) trust(ctx context.Context, name string, target host.Target, settings *openssh.Settings) (string, error) {
	known, err := settings.Known()
	if err != nil {
		return "", err
	}
	served, err := host.ServedKey(ctx, target, known.Types())
	if err != nil {
		return "", err
	}
	vouched, err := known.Vouches(served)
	if err == nil && !vouched {
		err = p.User.TrustHostKey(ctx, name, ssh.FingerprintSHA256(served))
	}
	if err != nil {
		return "", err
	}
	return host.KeyLine(served), nil
}
