package cluster

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const (
	recordStep       = "cluster/state"
	certificatesStep = "cluster/certificates"
)

// recordSteps saves every choice before anything is made from it.
func (p *planner) recordSteps() []plan.Step {
	changes := slices.Clone(p.stage.edits)
	note := func(action plan.Action, subject, detail string) {
		changes = append(changes, plan.Change{Action: action, Subject: subject, Detail: detail})
	}
	if !p.exists {
		note(plan.Create, "cluster identity and login key", "")
	}
	if before, after := p.before.Versions, p.draft.Versions; before == (artifact.Versions{}) {
		note(plan.Create, "versions", describeVersions(after))
	} else if before != after {
		note(plan.Update, "versions", describeVersions(after))
	}
	changes = append(changes, p.ingressChanges()...)
	for _, m := range p.members {
		recorded, known := p.before.Nodes[m.Name]
		if joined := p.adopted[m.Name].joinedRecord; joined != recorded.Joined {
			note(plan.Create, "node "+m.Name, fmt.Sprintf("adopted into pool %s: %s, %s", joined.Pool, joined.Address, joined.HostKey))
		} else if !known {
			note(plan.Create, "node "+m.Name, fmt.Sprint(sortedRoles(m.Node.Node)))
		} else if !maps.Equal(recorded.Founding.Members, m.Etcd.Members) {
			note(plan.Update, "node "+m.Name, "the etcd members that it joins")
		}
	}
	departed := p.departed()
	for _, name := range departed {
		note(plan.Delete, "node "+name, "it joined by itself; its Node is deleted and it no longer answers")
	}
	if p.previous == nil {
		changes = append(changes, p.storeChanges()...)
	}
	if len(changes) == 0 {
		return nil
	}
	return []plan.Step{p.recordStep(changes, func(r *record) {
		if p.stage.edit != nil {
			p.stage.edit(r)
		}
		p.enrol(r)
	})}
}

// storeChanges are those to where the state is kept, and to who can read it.
func (c *Cluster) storeChanges() (changes []plan.Change) {
	// The file's path is left out, since it differs from one checkout to the next.
	if to, pending := c.ledger.store.PendingMove(); pending {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "state", Detail: "move it to " + to + ", and delete the file"})
	}
	return append(changes, c.recipientChanges()...)
}

func (c *Cluster) recordStep(changes []plan.Change, edit func(*record)) plan.Step {
	return plan.Step{
		ID: recordStep, Summary: "save the encrypted state", Changes: changes,
		Next: "check that " + c.StateLocation() + " can be written",
		Run: func(ctx context.Context) error {
			if err := c.ledger.store.Move(ctx); err != nil {
				return err
			}
			c.ledger.store.Readmit()
			return c.ledger.write(ctx, edit)
		},
	}
}

// departed lists the adopted workers that the plan no longer covers.
func (p *planner) departed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.before.Nodes)), func(name string) bool {
		_, stays := p.adopted[name]
		return stays || p.before.Nodes[name].Joined == joinedRecord{}
	})
}

// enrol puts the stage's choices in the record.
func (p *planner) enrol(r *record) {
	r.Fixed = fixedSettings(p.config)
	r.Ingress = p.draft.Ingress
	r.aimAt(p.draft.Versions)
	for _, m := range p.members {
		n, known := r.Nodes[m.Name]
		r.Growing = r.Growing || !known
		n.Roles, n.PodRange, n.Joined = sortedRoles(m.Node.Node), m.PodRange, p.adopted[m.Name].joinedRecord
		n.Founding = m.Etcd
		r.Nodes[m.Name] = n
	}
	for _, name := range p.departed() {
		r.forget(name)
	}
}

func describeVersions(v artifact.Versions) string {
	if v.OfEdition() {
		return "Kubernetes " + v.Kubernetes
	}
	return fmt.Sprintf("Kubernetes %s, etcd %s, containerd %s, runc %s, CNI plugins %s", v.Kubernetes, v.Etcd, v.Containerd, v.Runc, v.CNI)
}

func (p *planner) certificateSteps() []plan.Step {
	// A Supervisor issues its own, for names that are known once this step has waited for them.
	names := p.distro.PKI().IssuesCertificates() && p.previous == nil && slices.Contains(p.draft.APINames, plan.Unknown)
	if len(p.draft.pending) == 0 && !names && (p.before.Secrets != nil || p.previous != nil) {
		return nil
	}
	step := plan.Step{
		ID: certificatesStep, Summary: "issue certificates", After: []string{recordStep},
		Next: "check the pki section of the file", Run: p.issueCertificates,
	}
	if slices.Contains(p.draft.APINames, plan.Unknown) {
		step.After = append(step.After, infra.BalancerStep)
		for _, n := range p.draft.With(config.ControlPlane) {
			step.After = append(step.After, infra.MachineStep(n.Name))
		}
	}
	if p.before.Secrets == nil {
		step.Summary = "make the CAs and keys, and issue certificates"
		step.Changes = []plan.Change{
			{Action: plan.Create, Subject: "cluster, etcd and front-proxy CAs", Detail: p.config.PKI.Algorithm},
			{Action: plan.Create, Subject: "service account and encryption keys"},
		}
		if p.config.PKI.CA != nil {
			step.Changes[0].Detail = "from pki.ca, where given"
		}
	}
	if names {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Update, Subject: "names of the API", Detail: plan.Unknown})
	}
	for _, key := range slices.Sorted(maps.Keys(p.draft.pending)) {
		pending := p.draft.pending[key]
		change := plan.Change{Action: plan.Create, Subject: "certificate " + key, Detail: pending.request.String()}
		if _, had := p.before.Certificates[key]; had {
			change.Action, change.Detail, change.Basis = plan.Update, pending.reason, change.Detail
		}
		step.Changes = append(step.Changes, change)
	}
	return []plan.Step{step}
}

func (p *planner) issueCertificates(ctx context.Context) (err error) {
	secrets, now := p.ledger.read().Secrets, p.options.Now()
	if secrets == nil {
		if secrets, err = pki.NewSecrets(p.config.PKI, now); err != nil {
			return err
		}
	}
	keys := slices.Collect(maps.Keys(p.draft.pending))
	issued := make([]pki.Pair, len(keys))
	var group wait.Group
	group.SetLimit(runtime.NumCPU())
	for i, key := range keys {
		group.Go(func() (err error) {
			if err = context.Cause(ctx); err == nil {
				request := p.draft.pending[key].request
				request.Names = p.draft.withPublicAddresses(request.Names, p.ledger.read())
				issued[i], err = secrets.Issue(request, p.config.PKI, now)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return p.ledger.write(ctx, func(r *record) {
		r.Secrets, r.Outgoing = secrets, p.outgoing(r)
		for i, key := range keys {
			r.Certificates[key] = issued[i]
		}
	})
}
