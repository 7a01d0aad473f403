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

// Plan implements infra.Observation. Its steps change nothing but the record.
func (o *observed) Plan(_ context.Context, inputs infra.Inputs) (*infra.Changes, error) {
	steps := o.jumpSteps()
	after := plan.IDs(steps)
	for _, m := range o.machines {
		if m.trouble == nil && m.inFile() && !slices.Contains(inputs.Skip, m.name) {
			steps = append(steps, o.recordSteps(m, after)...)
		}
	}
	return &infra.Changes{Steps: steps}, nil
}

// recordSteps returns at most one step, which saves the host's identity.
func (o *observed) recordSteps(m *machine, after []string) []plan.Step {
	identity := infra.Identity{
		ID: m.report.machineID, HostKey: m.trustedKey(), Address: m.hostName(), Login: m.login,
		PrivateAddress: m.private, PrivateLink: m.report.linkWith(m.private),
	}
	changes := identityChanges(m.recorded, identity)
	if len(changes) == 0 {
		return nil
	}
	save := func(r *infra.Record) {
		r.Machines[m.name] = identity
		r.Cleaned = maps.Clone(r.Cleaned)
		maps.DeleteFunc(r.Cleaned, func(name string, cleaned infra.Identity) bool {
			return name == m.name || sameAddress(cleaned.Login, m.login)
		})
	}
	return []plan.Step{{
		ID: infra.MachineStep(m.name), Node: m.name, Summary: "record the host", After: after, Changes: changes,
		Next: "check that the state can be written",
		Run:  func(ctx context.Context) error { return o.Store.Write(ctx, save) },
	}}
}

// identityChanges describes how the identities differ. It leaves out the key's path,
// which differs between the people who share a cluster.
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
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "address", Detail: sshAddress(old) + " -> " + sshAddress(now)})
	}
	if old.PrivateAddress != now.PrivateAddress {
		detail := old.PrivateAddress + " -> " + now.PrivateAddress
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "private address", Detail: detail})
	}
	if old.Login.User != now.Login.User {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "user", Detail: now.Login.User})
	}
	return changes
}

// sshAddress describes where slipway logs in to a host.
func sshAddress(identity infra.Identity) string {
	text := identity.Address
	if alias := identity.Login.Address; alias != text {
		text += " (" + alias + ")"
	}
	if port := identity.Login.Port; port != 0 {
		text += fmt.Sprintf(", port %d", port)
	}
	return text
}

func pinChange(subject, old, now string) plan.Change {
	if old == "" {
		return plan.Change{Action: plan.Create, Subject: subject, Detail: fingerprint(now)}
	}
	return plan.Change{Action: plan.Update, Subject: subject, Detail: fingerprint(now) + ", was " + fingerprint(old)}
}

// jumpSteps returns at most one step, which pins the host keys of the bastion and the ProxyJump hosts.
func (o *observed) jumpSteps() []plan.Step {
	old := o.record.Bastions
	pins := map[string]string{}
	maps.Copy(pins, old)
	maps.Copy(pins, o.jumpKeys)
	step := plan.Step{
		ID: bastionStep, Summary: "record the jump hosts", Next: "check that the state can be written",
		Run: func(ctx context.Context) error {
			return o.Store.Write(ctx, func(r *infra.Record) { r.Bastions = pins })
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
