package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/preflight"
)

const dialLimit = 5 * time.Second

// preflight judges every machine that has been read, and refuses with all that is wrong. It asks nothing
// more of a machine that is already a node.
func (p *planner) preflight(ctx context.Context) (warnings []string, _ error) {
	members := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return m.seen == nil && m.trouble == nil })
	_ = each(members, func(m *member) error {
		if m.trouble == nil {
			m.trouble = p.examine(ctx, m)
		}
		return nil
	})
	var hosts []preflight.Host
	for _, m := range members {
		hosts = append(hosts, m.host())
	}
	var dials []*preflight.Dial
	for i := range hosts {
		if h := &hosts[i]; h.Vitals != nil {
			h.Dials = preflight.Dials(&p.draft.Cluster, *h, hosts)
			for j := range h.Dials {
				dials = append(dials, &h.Dials[j])
			}
		}
	}
	_ = each(dials, func(d *preflight.Dial) error {
		d.Err = p.try(ctx, d)
		return nil
	})
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	report := preflight.Check(&p.draft.Cluster, hosts)
	report.Unmade(p.unmadeHosts())
	problems := report.Problems()
	if problems == "" {
		return report.Warnings(), nil
	}
	for _, warning := range report.Warnings() {
		problems += "\nwarning: " + warning
	}
	return nil, fail.Refused.Errorf("preflight failed, and nothing was changed:%s", problems).Then("fix each of these, then run the command again")
}

func (m *member) host() preflight.Host {
	h := preflight.Host{Node: m.Node, Services: m.services, Trouble: m.trouble, Vitals: m.vitals}
	// A node on its way out has lost its pool, and restarts nothing.
	if m.seen != nil && m.Pool.Name != leavingPool {
		h.Lacks = m.seen.Lacks(m.services)
	}
	return h
}

// unmadeHosts returns the local provider's machines that are yet to be made. A cloud's image may hold anything, so lateCheck judges those.
func (p *planner) unmadeHosts() []preflight.Host {
	var hosts []preflight.Host
	for _, m := range p.staying() {
		if p.config.Provider.Local != nil && m.status == infra.Absent {
			hosts = append(hosts, preflight.Host{Node: m.Node, Lacks: preflight.LocalLacks(m.services)})
		}
	}
	return hosts
}

// examine reads the vitals of a machine that is not a node yet.
func (p *planner) examine(ctx context.Context, m *member) error {
	// A restore that was cut short may have put etcd's data on a machine before any service.
	seeded := p.stage.restores && m.Has(config.Etcd) && m.seen.HoldsData(m.service(distro.Etcd))
	if (seeded || !m.seen.Blank()) && (!m.borrowed || m.Facts.Cluster != "") {
		return nil
	}
	vitals, err := p.conn(m.Name).Vitals(ctx, preflight.Folders(&p.draft.Cluster, m.Node)...)
	if err != nil {
		return err
	}
	if m.joined = preflight.Ours(p.before.Secrets, vitals.CAs); !m.joined {
		m.vitals = &vitals
	}
	return nil
}

func (p *planner) try(ctx context.Context, d *preflight.Dial) error {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	conn, err := p.conn(d.From).Dial(ctx, d.Address)
	if err != nil {
		return err
	}
	_ = conn.Close()
	return nil
}

// lateCheck is preflight for a machine that could not be read for the plan. Its peers may not exist yet.
func (p *planner) lateCheck(ctx context.Context, m *member, services []node.Service) error {
	if err := p.examine(ctx, m); err != nil {
		return err
	}
	final, h := p.draft.final(p.ledger.read()), m.host()
	h.Services = services
	report := preflight.Check(final, []preflight.Host{h})
	for _, warning := range report.Warnings() {
		p.options.Log.Warn(warning)
	}
	if problems := report.Problems(); problems != "" {
		return fail.Failed.Errorf("preflight failed:%s", problems).Then("fix each of these, then apply again")
	}
	var unforeseen []string
	if !m.getsPackages {
		unforeseen = base.Packages(final, m.Node).Names
	}
	for _, s := range services {
		if m.service(s.Name) == nil {
			unforeseen = append(unforeseen, s.Title)
		}
	}
	if len(unforeseen) > 0 {
		return fail.Failed.Errorf("the machine needs what the plan did not show: %s", strings.Join(unforeseen, ", ")).
			Then("apply again, now that it can be read")
	}
	return nil
}
