package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// prepareSteps come before all else on a machine: the claim on a borrowed one, then the packages that it lacks.
func (p *planner) prepareSteps(m *member) []plan.Step {
	var steps []plan.Step
	// The UID and the host key are saved first, so that destroy finds every host that was claimed.
	after := []string{recordStep, infra.MachineStep(m.Name), nodeStep(m.Name, "inspect")}
	if m.unclaimed() {
		steps = append(steps, plan.Step{
			ID: nodeStep(m.Name, "claim"), Node: m.Name, Summary: "mark the host as this cluster's", After: p.afterFirstClaim(m, after),
			Changes: []plan.Change{{Action: plan.Create, Subject: node.Marker}},
			Next:    "check that no other run is using the host, then apply again",
			Run: func(ctx context.Context) error {
				err := node.Claim{UID: p.before.UID, Joined: m.joined, Units: m.takesOver()}.Stake(ctx, p.conn(m.Name))
				if node.ClaimedByAnother(err) {
					return fmt.Errorf("this host: %w", infra.ErrTaken)
				}
				return err
			},
		})
	}
	if packages := base.Packages(&p.draft.Cluster, m.Node); len(packages.Names) > 0 {
		names := strings.Join(packages.Names, " ")
		step := plan.Step{
			ID: nodeStep(m.Name, "packages"), Node: m.Name, Summary: "install the system's packages", After: append(after, nodeStep(m.Name, "claim")),
			Next: "let the host reach its package sources, or set proxy, or install " + names + " there yourself; then apply again",
			Run: func(ctx context.Context) error {
				// A machine that was not there to be read may turn out to have them.
				if lacking := base.Packages(&p.draft.Cluster, m.Node); len(lacking.Names) > 0 {
					return lacking.Install(ctx, p.conn(m.Name))
				}
				return nil
			},
		}
		if m.getsPackages = true; m.seen == nil {
			step.Summary += ", if it lacks them"
		}
		for _, name := range packages.Names {
			step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "package " + name})
		}
		steps = append(steps, step)
	}
	return steps
}

func (m *member) unclaimed() bool { return m.seen != nil && m.borrowed && m.Facts.Cluster == "" }

// afterFirstClaim has a new cluster claim one host before the others. Two runs with no state that race for the same hosts
// would otherwise get some each.
func (p *planner) afterFirstClaim(m *member, after []string) []string {
	first := m
	for _, other := range p.members {
		if other.unclaimed() && other.Name < first.Name {
			first = other
		}
	}
	if first == m || p.before.holdsData() {
		return after
	}
	return append(slices.Clone(after), nodeStep(first.Name, "claim"))
}

// takesOver lists the units that the host may have of its own and that the cluster would displace.
func (m *member) takesOver() []string {
	var units []string
	if m.Has(config.Etcd) {
		units = append(units, base.EtcdUnit)
	}
	if m.RunsPods() {
		units = append(units, base.RuntimeUnit)
	}
	return units
}
