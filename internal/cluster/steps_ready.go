package cluster

import (
	"context"
	"errors"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

const readyStep = "cluster/ready"

// readySteps ends any real work by waiting until the cluster is fit for use.
func (p *planner) readySteps(work []plan.Step) []plan.Step {
	if len(work) == 0 && !p.unsettled() && !p.anyCrashing() && !p.stage.finishesDrains {
		return nil
	}
	p.onlyAwaits = len(work) == 0
	step := plan.Step{
		ID: readyStep, Summary: "wait for the nodes, DNS and the API endpoint",
		After:   []string{recordStep, infra.BalancerStep},
		Changes: []plan.Change{{Action: plan.Verify, Subject: "cluster health"}},
		Next:    "see slipway status",
		Run: func(ctx context.Context) error {
			if err := p.withAPI(ctx, "the cluster to be ready", p.unlessCrashing(p.ready)); err != nil {
				return err
			}
			if err := p.withAPI(ctx, "the API endpoint", func(ctx context.Context, client api) error { return p.endpointReady(ctx, client.controlPlane) }); err != nil {
				return err
			}
			if err := p.awaitSteady(ctx); err != nil {
				return err
			}
			if p.stage.finishesDrains {
				if err := p.finishDrains(ctx); err != nil {
					return err
				}
			}
			if p.stage.partial {
				return nil
			}
			return p.settle(ctx)
		},
	}
	if p.stage.finishesDrains {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Verify, Subject: "workloads that an earlier drain evicted"})
	}
	step.After = append(step.After, plan.IDs(work)...)
	return []plan.Step{step}
}

func (p *planner) ready(ctx context.Context, client api) error {
	live, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	// The user brings the pod network later, and until then no node can be Ready and no pod can run.
	awaitsNetwork := p.config.Network.CNI == config.CNINone
	var failures []error
	for _, m := range p.members {
		if m.RunsPods() && m.Pool.Name != leavingPool {
			failures = append(failures, m.named(p.nodeReady(live[m.Name])))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if err := p.kubeletsReport(ctx, client); err != nil || awaitsNetwork {
		return err
	}
	manifests, err := p.manifests()
	for _, m := range manifests {
		err = errors.Join(err, m.healthy(ctx, client.API))
	}
	return err
}

func (c *Cluster) nodeReady(live *kube.Node) error {
	if c.config.Network.CNI == config.CNINone {
		return kube.Reporting(live)
	}
	return kube.NodeReady(live)
}
