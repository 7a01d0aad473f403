package sim

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/remote"
)

// access implements remote.Access.
type access struct {
	*run
	settings remote.Settings
	routes   remote.Routes
	// logins holds, for each machine, the boot during which slipway logged in.
	logins map[*Machine]int
}

func (r *run) newAccess(settings remote.Settings) remote.Access {
	return &access{run: r, settings: settings, logins: map[*Machine]int{}}
}

func (a *access) Route(routes remote.Routes) {
	a.peek(func() { a.routes = routes })
}

func (a *access) Close() {}

func (a *access) Host(machine string) remote.Host { return a.host(machine) }

func (a *access) host(machine string) sshHost {
	var routes remote.Routes
	a.peek(func() { routes = a.routes })
	if worker, joined := routes.SelfJoined[machine]; joined {
		return sshHost{a, machine, a.newConn(worker.Address)}
	}
	return sshHost{a, machine, routes.Conn(machine)}
}

func (a *access) API(controlPlane string) (remote.API, error) {
	return apiClient{a.host(controlPlane)}, nil
}

func (a *access) Endpoint(address, _ string) (remote.API, error) {
	return balancedAPI{run: a.run, address: address}, nil
}

func (a *access) Etcd(machine string) (remote.Etcd, error) { return etcdClient{a.host(machine)}, nil }

// newConn returns a connection for a provider to give out. It is never dialled, and only tells Access which machine is meant.
func (r *run) newConn(address string) *host.SSH {
	conn := host.NewSSH(func(context.Context) (host.Target, error) {
		return host.Target{}, errors.New("a simulated machine is reached only through remote.Access")
	}, slog.New(slog.DiscardHandler))
	r.peek(func() { r.addresses[conn] = address })
	return conn
}

// sshHost implements remote.Host.
type sshHost struct {
	*access
	name string
	conn *host.SSH
}

// locate returns nil if there is no such machine. A cloud's connections lead to the server of that name.
func (h sshHost) locate() *Machine {
	if address, known := h.addresses[h.conn]; known {
		return h.world.machineAt(address)
	}
	return h.world.machineNamed(h.name)
}

// connectTimeout is how long a login takes to fail where nothing answers.
const connectTimeout = 3 * time.Second

var errNoAnswer = errors.New("connecting to port 22: no route to host")

// login returns the machine once slipway is logged in to it.
func (h sshHost) login(ctx context.Context) (m *Machine, boot int, _ error) {
	var connected bool
	var delay time.Duration
	h.peek(func() {
		m = h.locate()
		if !m.answersSSH() {
			delay = connectTimeout
			return
		}
		boot = m.boot
		connected = h.logins[m] == boot
		delay = m.sshDelay
	})
	if connected {
		return m, boot, nil
	}
	if err := sleep(ctx, delay); err != nil {
		return nil, 0, err
	}
	err := h.perform(ctx, read(h.name, "log in"), func() error {
		m = h.locate()
		if !m.answersSSH() {
			return errNoAnswer
		}
		// The user's own hosts take the user's key.
		accepts := func(login ssh.Signer) bool { return slices.Contains(m.disk.LoginKeys, host.KeyLine(login.PublicKey())) }
		if m.hardware.Provider != Hosts && !accepts(h.settings.Login) && !slices.ContainsFunc(h.settings.OldLogins, accepts) {
			return fail.Refused.Errorf("%w", host.ErrRejected).Then("check the login key")
		}
		boot = m.boot
		h.logins[m] = boot
		return nil
	})
	return m, boot, err
}

// answersSSH takes a nil machine for one that does not exist.
func (m *Machine) answersSSH() bool {
	if !m.up() || m.sshDown {
		return false
	}
	behindBastion := m.hardware.Provider == Cloud && m.hardware.PublicAddress == ""
	return !behindBastion || m.world.machineNamed(infra.Bastion).answersSSH()
}

// over performs an operation through the machine's SSH connection.
func (h sshHost) over(ctx context.Context, op operation, effect func(*Machine) error) error {
	m, boot, err := h.login(ctx)
	if err != nil {
		return err
	}
	return h.perform(ctx, op, func() error {
		if !m.answersSSH() || m.boot != boot {
			return host.ErrBroken
		}
		return effect(m)
	})
}

func (h sshHost) Connect(ctx context.Context) error {
	_, _, err := h.login(ctx)
	return err
}

// AwaitBoot has nothing to wait for, since a simulated sshd starts with the other units.
func (h sshHost) AwaitBoot(ctx context.Context) error { return h.Connect(ctx) }

func (h sshHost) Facts(ctx context.Context) (facts hostinfo.Facts, _ error) {
	err := h.over(ctx, read(h.name, "facts"), func(m *Machine) error {
		facts = m.facts()
		return nil
	})
	return facts, err
}

func (h sshHost) Vitals(ctx context.Context, folders ...string) (vitals hostinfo.Vitals, _ error) {
	err := h.over(ctx, read(h.name, "vitals"), func(m *Machine) error {
		vitals = m.vitals(folders)
		return nil
	})
	return vitals, err
}

func (h sshHost) Shell(_ context.Context, line string, _ io.Reader, _, _ io.Writer) (int, error) {
	return 0, h.unsupported("a shell for " + line)
}

// unsupported fails the test, since going on would prove nothing.
func (r *run) unsupported(what string) error {
	r.peek(func() { r.world.violate(knownOperations, "the simulator does not know %s", what) })
	return errors.ErrUnsupported
}
