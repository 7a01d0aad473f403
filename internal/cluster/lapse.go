package cluster

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/plan"
)

// outgoing is what r.Outgoing becomes once the stage's certificates are issued.
func (p *planner) outgoing(r *record) time.Time { return r.firstEnd(maps.Keys(p.draft.pending)) }

// expired is lapsed, before there is a plan.
func (c *Cluster) expired() bool {
	r := c.ledger.read()
	end := r.firstEnd(maps.Keys(r.Certificates))
	return !end.IsZero() && !c.options.Now().Before(end)
}

// firstEnd is the earliest of Outgoing and the ends of those certificates that a control plane or an etcd member holds.
func (r *record) firstEnd(keys iter.Seq[string]) time.Time {
	first := r.Outgoing
	for key := range keys {
		name, _, _ := strings.Cut(key, "/")
		if roles := r.Nodes[name].Roles; !slices.Contains(roles, config.ControlPlane) && !slices.Contains(roles, config.Etcd) {
			continue
		}
		if old, err := r.Certificates[key].Certificate(); err == nil && (first.IsZero() || old.NotAfter.Before(first)) {
			first = old.NotAfter
		}
	}
	return first
}

// lapsed reports whether a control plane or an etcd member may hold an expired certificate. It can still look healthy,
// on connections made earlier, but a peer that restarts cannot reach it. So nothing then counts as serving.
func (p *planner) lapsed() bool {
	end := p.outgoing(p.before)
	return !end.IsZero() && !p.draft.now.Before(end)
}

func (p *planner) lapseWarnings() []string {
	if !p.lapsed() {
		return nil
	}
	return []string{"certificates have expired, so services restart on all nodes together; the API is away until they are back, and pods keep running"}
}

// renewedSteps clears the record's Outgoing. Workers play no part in that, so a broken one does not keep it set.
func (p *planner) renewedSteps() []plan.Step {
	if p.outgoing(p.before).IsZero() || p.previous != nil && len(p.draft.pending) == 0 {
		return nil
	}
	step := plan.Step{
		ID: renewedStep, Summary: "record that the old certificates are out of use", After: []string{recordStep, certificatesStep},
		Changes: []plan.Change{{Action: plan.Update, Subject: "state", Detail: "the control planes and etcd hold the new certificates"}},
		Next:    "check that " + p.StateLocation() + " can be written",
		Run: func(ctx context.Context) error {
			return p.ledger.write(ctx, func(r *record) { r.Outgoing = time.Time{} })
		},
	}
	for _, m := range p.members {
		if m.Has(config.ControlPlane) || m.Has(config.Etcd) {
			for _, s := range m.services {
				step.After = append(step.After, nodeStep(m.Name, s.Name))
			}
		}
	}
	return []plan.Step{step}
}
