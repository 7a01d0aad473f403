package static

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/wait"
)

const (
	parallelHosts = 128
	// restartTimeout covers a recorded host that is coming back up.
	restartTimeout = 10 * time.Second
	// kubeletAddress is one that slipway will need to reach. Nothing has to listen there yet.
	kubeletAddress = "127.0.0.1:10250"
)

// observed implements infra.Observation.
type observed struct {
	*Provider
	record   infra.Record
	machines machines
	// described is what Layout returns copies of.
	described *infra.Layout
	// jumpKeys holds the host keys of the bastions and ProxyJump hosts that were used, by their known_hosts names.
	jumpKeys map[string]string
}

// Observe implements infra.Provider. A host that cannot be used is no error here: the layout says what is wrong with each.
func (p *Provider) Observe(ctx context.Context, query infra.Query) (infra.Observation, error) {
	all := p.readListed(ctx, query.Record)
	all.readIf(ctx, func(m *machine) bool { return !m.inFile() })

	for _, m := range all {
		if m.trouble == nil {
			m.trouble = m.identify()
		}
	}
	all.refuseDuplicates()
	choosePrivateAddresses(all)
	for _, m := range all {
		if m.onRecord() && m.report != nil {
			m.successor.Pin = infra.Identity{HostKey: m.trustedKey(), Login: m.login}
		}
	}
	for i, m := range all {
		if slices.Contains(query.Keep, m.name) && m.meansAnotherHost() {
			all[i] = p.readRecordedHost(ctx, m)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return &observed{Provider: p, record: query.Record, machines: all, described: all.layout(), jumpKeys: all.jumpKeys()}, nil
}

// meansAnotherHost reports whether the file has given the machine's name to an address where the recorded host is not.
func (m *machine) meansAnotherHost() bool {
	was := m.recorded.Login
	moved := was.Address != m.login.Address || was.Port != m.login.Port
	return m.onRecord() && moved && m.trouble != nil
}

// readRecordedHost reads the host that had the machine's name, at its recorded address. The file's host stays its successor.
func (p *Provider) readRecordedHost(ctx context.Context, m *machine) *machine {
	old := p.fromRecord(m.name, m.recorded)
	old.report, old.trouble = old.read(ctx)
	if old.trouble == nil {
		old.trouble = old.identify()
	}
	old.listed = m.listed
	old.private = m.recorded.PrivateAddress
	old.successor = m.successor
	return old
}

// readIf reads the chosen machines in parallel.
func (all machines) readIf(ctx context.Context, chosen func(*machine) bool) {
	var group wait.Group
	group.SetLimit(parallelHosts)
	for _, m := range all {
		if chosen(m) {
			group.Go(func() error {
				m.report, m.trouble = m.read(ctx)
				return nil
			})
		}
	}
	_ = group.Wait()
}

// read logs in, reads the host's report, and checks that sshd forwards ports. It may return a report with its error.
func (m *machine) read(ctx context.Context) (r *report, err error) {
	ctx = host.WithReadLimit(ctx, host.ReadLimit)
	// The logins run under ctx and not under the wait's limit, since they may be waiting for the user.
	_ = wait.Until(ctx, "SSH", restartTimeout, func(context.Context) error {
		r, err = m.logInAndRead(ctx)
		mayBeRestarting := m.onRecord() && !fail.HasNext(err)
		if mayBeRestarting {
			return err
		}
		return nil
	})
	if err == nil && r == nil {
		r, err = readReport(ctx, m.conn, m.p.Now)
	}
	if err == nil {
		err = probeForwarding(ctx, m.conn)
	}
	if err != nil && !fail.HasNext(err) {
		next := "check the address and port, that the host runs sshd, and that no firewall is in the way"
		if m.onRecord() {
			next += "; if it has a new address, put that in the file and run slipway apply"
		}
		err = fail.Refused.Errorf("%w", err).Then("%s", next)
	}
	return r, err
}

// logInAndRead first assumes that becoming root needs no password, which saves a round trip.
// If that fails, it finds out how to become root, and returns no report.
func (m *machine) logInAndRead(ctx context.Context) (*report, error) {
	if err := m.conn.LogIn(ctx); err != nil {
		return nil, err
	}
	m.verified.Store(true)
	r, err := readReport(ctx, host.Unprobed{SSH: m.conn}, m.p.Now)
	if err != nil && !errors.Is(err, host.ErrHung) {
		return nil, m.conn.Connect(ctx)
	}
	return r, err
}

// probeForwarding returns an error only if sshd forbids TCP forwarding.
func probeForwarding(ctx context.Context, conn host.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	tunnel, err := conn.Dial(ctx, kubeletAddress)
	if err == nil {
		_ = tunnel.Close()
	} else if errors.Is(err, host.ErrNoForwarding) {
		return err
	}
	return nil
}

func (all machines) jumpKeys() map[string]string {
	keys := map[string]string{}
	for _, m := range all {
		for jump := m.via(); jump != nil; jump = jump.via() {
			if key := jump.trustedKey(); key != "" {
				keys[jump.route.Load().KnownAs()] = key
			}
		}
	}
	return keys
}

// Layout implements infra.Observation.
func (o *observed) Layout() *infra.Layout { return o.described.Clone() }

// Conn implements infra.Connector. It serves any machine in the file or the record, whether or not it could be read.
func (o *observed) Conn(name string) *host.SSH {
	for _, m := range o.machines {
		if m.name == name {
			return m.conn
		}
	}
	return host.NewSSH(func(context.Context) (host.Target, error) {
		return host.Target{}, fmt.Errorf("no host is known as %s", name)
	}, o.Log)
}

// Console implements infra.Observation. The hosts take the user's own key, so the usual connection serves.
func (o *observed) Console(name string) func(context.Context, host.Cmd) error {
	return o.Conn(name).Run
}

// CanMake implements infra.Observation. The user provides the hosts, and Observe reports what is wrong with each.
func (o *observed) CanMake(context.Context, string) error { return nil }

// Reboot implements infra.Observation. A host comes back from a reboot by itself.
func (o *observed) Reboot(context.Context, string) error { return errors.ErrUnsupported }
