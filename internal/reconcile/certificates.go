package reconcile

import (
	"context"
	"maps"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/record"
)

func (b *builder) certificatesID() []string {
	makesKeys := b.Before.Secrets == nil && !b.Predicted
	hasPending := slices.ContainsFunc(b.Nodes, func(n *model.Node) bool { return len(n.Certificates) > 0 })
	return idIf(makesKeys || hasPending || b.learnsAPINames(), CertificatesStep)
}

// learnsAPINames reports whether a distribution that issues its own certificates must wait for the names that go in them.
func (b *builder) learnsAPINames() bool {
	return b.Spec.Distro.PKI().IssuesCertificates() && !b.Predicted && b.Draft.AwaitsPublicAddresses()
}

func (b *builder) certificateSteps() []plan.Step {
	if b.certificatesID() == nil {
		return nil
	}
	step := plan.Step{
		ID: CertificatesStep, Summary: "issue certificates", Phase: plan.Saving, After: b.stateID(),
		Effect: b.unlessNewCluster("Issues", "certificates"),
		Next:   "check the pki section of the file",
		Run:    b.run.IssueCertificates,
	}
	if b.Draft.AwaitsPublicAddresses() {
		step.After = append(step.After, b.balancerID()...)
		for _, n := range b.Draft.With(config.ControlPlane) {
			step.After = append(step.After, b.machineID(n.Name)...)
		}
	}
	if b.Before.Secrets == nil {
		step.Summary = "make the CAs and keys, and issue certificates"
		step.Changes = newKeyChanges(b.Spec.Config.PKI)
	}
	if b.learnsAPINames() {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Update, Subject: "names of the API", Detail: plan.Unknown})
	}
	pending := b.PendingCertificates()
	for _, key := range slices.Sorted(maps.Keys(pending)) {
		subject, request := "certificate "+key, pending[key].Request.String()
		change := plan.Change{Action: plan.Create, Subject: subject, Detail: request}
		if _, had := b.Before.Certificates[key]; had {
			change = plan.Change{Action: plan.Update, Subject: subject, Detail: pending[key].Reason, Basis: request}
		}
		step.Changes = append(step.Changes, change)
	}
	return []plan.Step{step}
}

func newKeyChanges(settings config.PKI) []plan.Change {
	origin := settings.Algorithm
	if settings.CA != nil {
		origin = "from pki.ca, where given"
	}
	return []plan.Change{
		{Action: plan.Create, Subject: "cluster, etcd and front-proxy CAs", Detail: origin},
		{Action: plan.Create, Subject: "service account and encryption keys"},
	}
}

// renewedSteps returns the step that clears the state's OldCertsExpireAt, once the control planes and etcd hold new certificates.
// It does not wait for workers, so a broken one does not keep the field set.
func (b *builder) renewedSteps() []plan.Step {
	leftToEarlierStage := b.Predicted && len(b.PendingCertificates()) == 0
	if leftToEarlierStage || b.OldCertsExpireAt(b.Before).IsZero() {
		return nil
	}
	step := plan.Step{
		ID: renewedStep, Summary: "record that the old certificates are out of use", Plumbing: true,
		Changes: []plan.Change{{Action: plan.Update, Subject: "state", Detail: "the control planes and etcd hold the new certificates"}},
		Next:    CheckWritable(b.Spec.StateLocation),
		Run: func(ctx context.Context) error {
			return b.run.UpdateState(ctx, func(st *record.State) { st.OldCertsExpireAt = time.Time{} })
		},
	}
	for _, w := range b.Work {
		if w.IsWorkerOnly() {
			continue
		}
		for _, s := range w.Services {
			step.After = append(step.After, serviceID(w, s.Name)...)
		}
	}
	return []plan.Step{step}
}
