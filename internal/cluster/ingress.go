package cluster

import (
	"context"

	"slipway/internal/addon/helmjob"
	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/plan"
)

// A distribution may bring an ingress controller, and its default differs from release to release.
// So the choice is made once, recorded, and always spelt out.

// ingress returns the choice for the record's cluster, or "" if there is none to make or it is not known yet.
func (c *Cluster) ingress(r *record, versions artifact.Versions) string {
	past := distro.IngressHistory{Recorded: r.Ingress, Charts: c.foundCharts}
	if r.holdsData() {
		past.Release = r.progress().Settled.Kubernetes
	}
	return c.distro.Charts().ChooseIngress(c.config, versions.Kubernetes, past)
}

// findIngress asks the cluster for its charts, if nothing else says which controller it has.
// An API that does not answer leaves the question to a later run.
func (c *Cluster) findIngress(ctx context.Context) {
	r := c.ledger.read()
	if !c.distro.Charts().HasIngress() || c.ingress(r, r.Versions) != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reviewLimit)
	defer cancel()
	client, err := c.readyAPI(ctx, c.gateways)
	if err == nil {
		c.foundCharts, err = client.Names(ctx, helmjob.ChartKind)
	}
	if err != nil {
		c.options.Log.Debug("the ingress controller is not known", "cause", err)
	}
}

func (p *planner) ingressChanges() []plan.Change {
	before, after := p.before.Ingress, p.draft.Ingress
	switch before {
	case after:
		return nil
	case "":
		return []plan.Change{{Action: plan.Create, Subject: "choice of ingress controller", Detail: after + "; kubernetes.ingress changes it"}}
	}
	return []plan.Change{{Action: plan.Update, Subject: "choice of ingress controller", Detail: before + " to " + after}}
}

func (s *survey) ingressWarnings() []string {
	return s.distro.Charts().IngressWarnings(&s.draft.Cluster)
}
