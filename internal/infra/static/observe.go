package static

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/wait"
)

const (
	parallelHosts = 128
	// restartPatience covers a known host that is coming back up.
	restartPatience = 10 * time.Second
	sightingLimit   = time.Minute
	// kubeletAddress is one that slipway will need to reach. Nothing has to listen there yet.
	kubeletAddress = "127.0.0.1:10250"
)

var errSilent = errors.New("no answer in a minute")

// Observe implements infra.Provider. A host that cannot be used is no error here: the layout says what is wrong with each.
func (p *Provider) Observe(ctx context.Context) (*infra.Layout, error) {
	p.mu.Lock()
	machines := slices.Clone(p.machines)
	p.mu.Unlock()
	visit := func(listed bool) {
		var group wait.Group
		group.SetLimit(parallelHosts)
		for _, m := range machines {
			if (m.listed.Host != nil) == listed {
				group.Go(func() error {
					m.seen, m.trouble = m.visit(ctx)
					return nil
				})
			}
		}
		_ = group.Wait()
	}
	// A record that the file seems to have dropped may turn out to be one of its hosts at a new address.
	visit(true)
	machines = p.recogniseMoved()
	visit(false)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for _, m := range machines {
		if m.trouble == nil {
			m.trouble = m.identify()
		}
	}
	refuseTwins(machines)
	choosePrivateAddresses(machines)
	layout := p.Sketch()
	for _, m := range machines {
		if machine, listed := layout.Machines[m.name]; listed && m.trouble == nil {
			machine.Facts = &m.seen.facts
			layout.Machines[m.name] = machine
		}
	}
	return layout, nil
}

// Recall implements infra.Recaller.
func (p *Provider) Recall(ctx context.Context, name string) *infra.Layout {
	p.mu.Lock()
	machines := slices.Clone(p.machines)
	p.mu.Unlock()
	for i, m := range machines {
		was := m.recorded.Login
		if m.name != name || !m.known() || m.trouble == nil || was.Address == m.login.Address && was.Port == m.login.Port {
			continue
		}
		old := p.unlisted(name, m.recorded)
		if old.seen, old.trouble = old.visit(ctx); old.trouble == nil {
			old.trouble = old.identify()
		}
		m.conn.Close()
		p.mu.Lock()
		old.listed, p.machines[i] = m.listed, old
		p.mu.Unlock()
	}
	return p.Sketch()
}

func (m *machine) visit(ctx context.Context) (seen *sighting, err error) {
	look := func(conn host.Conn) (*sighting, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, sightingLimit, errSilent)
		defer cancel()
		return sight(ctx, conn, m.p.Now)
	}
	// The logins run under ctx and not under the wait's limit, since they may be waiting for the user.
	_ = wait.Until(ctx, "SSH", restartPatience, func(context.Context) error {
		if err = m.conn.LogIn(ctx); err == nil {
			if seen, err = look(host.Unprobed{SSH: m.conn}); err != nil && !errors.Is(err, errSilent) {
				err = m.conn.Connect(ctx)
			}
		}
		if fail.HasNext(err) || !m.known() {
			return nil
		}
		return err
	})
	if err == nil && seen == nil {
		seen, err = look(m.conn)
	}
	if err == nil {
		err = probeForwarding(ctx, m.conn)
	}
	if err != nil && !fail.HasNext(err) {
		err = fail.Refused.Errorf("%w", err).Then("check the address and port, that the host runs sshd, and that no firewall is in the way")
	}
	return seen, err
}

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

// recogniseMoved gives a host its record where it has that record's key, machine ID and private address.
func (p *Provider) recogniseMoved() []*machine {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range slices.Clone(p.machines) {
		if m.known() || m.seen == nil {
			continue
		}
		i := slices.IndexFunc(p.machines, func(old *machine) bool {
			r := old.recorded
			return old.listed.Host == nil && r.HostKey == *m.trusted.Load() && r.ID == m.seen.machineID && m.seen.holds(r.PrivateAddress)
		})
		if i >= 0 {
			m.name, m.recorded = p.machines[i].name, p.machines[i].recorded
			p.machines[i].conn.Close()
			p.machines = slices.Delete(p.machines, i, i+1)
		}
	}
	return slices.Clone(p.machines)
}

// identify names a new machine, and holds a known one to its record.
func (m *machine) identify() error {
	r, stated := m.recorded, m.statedPrivate()
	switch h := m.listed.Host; {
	case h != nil && h.Name != "" && h.Name != m.name:
		return fail.Refused.Errorf("the file calls it %s, but a node's name cannot change", h.Name).Then("write name: %s again", m.name)
	case r.ID != "" && r.ID != m.seen.machineID:
		return fail.Refused.Errorf("%s has machine ID %s, not the recorded %s: it is another machine, or was reinstalled", m, m.seen.machineID, r.ID).
			Then("give the address of the original machine, or run slipway replace %s", m.name)
	case m.known() && stated != "" && stated != r.PrivateAddress:
		return fail.Refused.Errorf("its private address cannot change from %s to %s", r.PrivateAddress, stated).Then("undo the edit")
	case m.known() && !m.seen.holds(r.PrivateAddress):
		return fail.Refused.Errorf("it no longer has its private address %s", r.PrivateAddress).Then("give it that address again, for good: certificates and peers name it")
	case stated != "" && !m.seen.holds(stated):
		return fail.Refused.Errorf("no interface has the privateAddress %s; it has %s", stated, describe(m.seen.addresses)).Then("give one of those")
	case m.name != "":
		return nil
	}
	name := strings.TrimSuffix(strings.ToLower(m.seen.hostName), ".")
	if first, _, _ := strings.Cut(name, "."); !config.IsNodeName(name) || first == "localhost" {
		return fail.Refused.Errorf("its host name %q will not do for a node", m.seen.hostName).Then("give the host a name in the file")
	}
	m.name = name
	return nil
}

// refuseTwins marks both of two entries that would make one node.
func refuseTwins(machines []*machine) {
	for i, a := range machines {
		for _, b := range machines[:i] {
			var err error
			switch {
			case a.seen != nil && b.seen != nil && a.seen.stack == b.seen.stack:
				err = fail.Refused.Errorf("%s and %s are the same machine", b, a).Then("list it once, in a pool with all the roles that it should have")
			case a.name != "" && a.name == b.name:
				err = fail.Refused.Errorf("%s and %s are both called %s", b, a, a.name).Then("give each a name of its own in the file")
			default:
				continue
			}
			// A node that is already in the cluster keeps its name and stays in use.
			for _, m := range []*machine{a, b} {
				if !m.known() || a.known() && b.known() {
					m.trouble = err
				}
				if !m.known() && (a.known() || b.known()) {
					m.name = ""
				}
			}
		}
	}
}
