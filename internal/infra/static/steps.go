package static

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

const bastionStep = "infra/bastion"

// Plan implements infra.Provider. Its steps change nothing but the record.
func (p *Provider) Plan(context.Context) ([]plan.Step, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	steps := p.bastionSteps()
	for _, m := range p.machines {
		if m.trouble != nil || m.seen == nil || m.listed.Host == nil {
			continue
		}
		identity := infra.Identity{ID: m.seen.machineID, HostKey: *m.trusted.Load(), Address: m.hostName(), PrivateAddress: m.private, Login: m.login}
		changes := identityChanges(m.recorded, identity)
		if len(changes) == 0 {
			continue
		}
		steps = append(steps, plan.Step{
			ID: infra.MachineStep(m.name), Node: m.name, Summary: "record the host", After: []string{bastionStep}, Changes: changes,
			Next: "check that the state can be written",
			Run: func(ctx context.Context) error {
				return p.Ledger.Write(ctx, func(r *infra.Record) {
					r.Machines[m.name] = identity
					r.Cleaned = maps.Clone(r.Cleaned)
					maps.DeleteFunc(r.Cleaned, func(name string, cleaned infra.Identity) bool {
						return name == m.name || samePlace(cleaned.Login, m.login)
					})
				})
			},
		})
	}
	return steps, nil
}

// identityChanges leaves out the key's path, which differs between the people who share a cluster.
func identityChanges(old, now infra.Identity) (changes []plan.Change) {
	if old.HostKey != now.HostKey {
		changes = append(changes, pinChange("host key pin", old.HostKey, now.HostKey))
	}
	if old.HostKey == "" {
		return append(changes,
			plan.Change{Action: plan.Create, Subject: "address", Detail: now.Address, Basis: now.ID},
			plan.Change{Action: plan.Create, Subject: "private address", Detail: now.PrivateAddress})
	}
	if old.Address != now.Address || old.Login.Address != now.Login.Address || old.Login.Port != now.Login.Port {
		detail := now.Address
		if now.Login.Port != 0 {
			detail = fmt.Sprintf("%s, port %d", detail, now.Login.Port)
		}
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "address", Detail: detail})
	}
	if old.Login.User != now.Login.User {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "user", Detail: now.Login.User})
	}
	return changes
}

func pinChange(subject, old, now string) plan.Change {
	if old == "" {
		return plan.Change{Action: plan.Create, Subject: subject, Detail: fingerprint(now)}
	}
	return plan.Change{Action: plan.Update, Subject: subject, Detail: fingerprint(now) + ", was " + fingerprint(old)}
}

func (p *Provider) bastionSteps() []plan.Step {
	old, pins := p.Ledger.Read().Bastions, map[string]string{}
	maps.Copy(pins, old)
	for _, key := range slices.Sorted(maps.Keys(p.jumps)) {
		if jump := p.jumps[key]; jump.trusted.Load() != nil {
			pins[jump.route.Load().KnownAs()] = *jump.trusted.Load()
		}
	}
	step := plan.Step{
		ID: bastionStep, Summary: "record the way to the hosts", Next: "check that the state can be written",
		Run: func(ctx context.Context) error {
			return p.Ledger.Write(ctx, func(r *infra.Record) { r.Bastions = pins })
		},
	}
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		if pins[name] != old[name] {
			step.Changes = append(step.Changes, pinChange("host key pin of "+name, old[name], pins[name]))
		}
	}
	if len(step.Changes) == 0 {
		return nil
	}
	return []plan.Step{step}
}
