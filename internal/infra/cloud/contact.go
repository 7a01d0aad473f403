package cloud

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/wait"
)

// Contact is the work that the provider does on a machine over SSH. The target pins the injected host key.
type Contact interface {
	// AwaitFirstBoot waits for the first boot to end, has the machine make a host key of its own, and returns the public half.
	AwaitFirstBoot(ctx context.Context, target host.Target) (hostKey string, _ error)
	// SwitchHostKey returns once the machine serves that key, which it may already do.
	SwitchHostKey(ctx context.Context, target host.Target, hostKey string) error
	// Authorize adds some keys to those that may log in, and takes others away. The target pins the machine's own key.
	Authorize(ctx context.Context, target host.Target, allowed, revoked []string) error
}

// ErrFirstBoot is a machine whose user data did not run to its end.
var ErrFirstBoot = errors.New("the first boot failed")

var (
	//go:embed firstboot.sh
	firstBootScript string
	//go:embed switch.sh
	switchScript string
	//go:embed authorize.sh
	authorizeScript string
)

const (
	loginLimit = 5 * time.Minute
	// firstBootLimit leaves a machine that joins by itself the time to fail in its own words.
	firstBootLimit  = 25 * time.Minute
	loginPause      = 500 * time.Millisecond
	firstBootFailed = 9
)

type overSSH struct{ log *slog.Logger }

func (c overSSH) dial(target host.Target) *host.SSH {
	return host.NewSSH(func(context.Context) (host.Target, error) { return target, nil }, c.log.With("host", target.Address))
}

// AwaitFirstBoot implements Contact. It retries while the address shows any other host key,
// since the address may still lead to its last owner.
func (c overSSH) AwaitFirstBoot(ctx context.Context, target host.Target) (string, error) {
	target.IfKeyChanged = "delete the server"
	conn := c.dial(target)
	defer conn.Close()
	var out string
	err := wait.Paced(ctx, "the first boot", wait.Stretched(ctx, firstBootLimit), loginPause, func(ctx context.Context) (err error) {
		if err := wait.Paced(ctx, "SSH", wait.Stretched(ctx, loginLimit), loginPause, conn.Connect); err != nil {
			return wait.Permanent(fail.Failed.Errorf("%w", err).
				Then("check that allow.ssh covers this computer, and that the image runs cloud-init or Ignition; " +
					"then run the command again"))
		}
		out, err = host.Output(ctx, conn, host.Script("await-first-boot", firstBootScript))
		exit, ran := errors.AsType[*host.ExitError](err)
		switch {
		case ran && exit.Status == firstBootFailed:
			return wait.Permanent(fmt.Errorf("%w:\n%s", ErrFirstBoot, exit.Stderr))
		case ran:
			return wait.Permanent(err)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	_, line, _ := strings.Cut(out, "host-key ")
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "", fmt.Errorf("reading the machine's new host key: %w", err)
	}
	return host.KeyLine(key), nil
}

func (c overSSH) SwitchHostKey(ctx context.Context, target host.Target, hostKey string) error {
	before := c.dial(target)
	defer before.Close()
	target.HostKey = hostKey
	after := c.dial(target)
	defer after.Close()
	switched := false
	return wait.Paced(ctx, "the machine's own host key", wait.Stretched(ctx, loginLimit), loginPause, func(ctx context.Context) error {
		var err error
		if !switched {
			err = before.Run(ctx, host.Script("switch-host-key", switchScript))
			switched = err == nil
		}
		if loginErr := after.LogIn(ctx); loginErr != nil {
			return errors.Join(err, loginErr)
		}
		return nil
	})
}

func (c overSSH) Authorize(ctx context.Context, target host.Target, allowed, revoked []string) error {
	conn := c.dial(target)
	defer conn.Close()
	if err := wait.Paced(ctx, "SSH", wait.Stretched(ctx, loginLimit), loginPause, conn.Connect); err != nil {
		return err
	}
	command := host.Script("authorize", authorizeScript, target.User, strings.Join(allowed, "\n"), strings.Join(revoked, "\n"))
	command.Name = "authorize"
	return conn.Run(ctx, command)
}
