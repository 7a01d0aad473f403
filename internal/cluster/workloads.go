package cluster

import (
	"context"
	"slices"
	"time"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// workloadsPause spaces the looks at evicted workloads, each of which lists the pods of their namespaces.
const workloadsPause = 500 * time.Millisecond

// awaitWorkloads waits, for as long as a drain may take, until check finds the evicted workloads ready.
func (c *Cluster) awaitWorkloads(ctx context.Context, controlPlanes []string, check func(context.Context, api) error) error {
	limit := c.config.Updates.DrainTimeout.Duration
	err := wait.Paced(ctx, "evicted workloads to be as ready as they were", limit, workloadsPause, func(ctx context.Context) error {
		client, err := c.readyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		return check(ctx, client)
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fail.Failed.Errorf("%w", err).Then("repair or scale down each of these, or raise updates.drainTimeout, then run the command again; "+
		"to go on without them, first run kubectl -n kube-system delete configmap -l %s", kube.DrainLabel)
}

func (c *Cluster) workloadsStep(name string, controlPlanes []string, check func(context.Context, api) error) plan.Step {
	return plan.Step{
		ID: nodeStep(name, "workloads"), Node: name, Summary: "wait until what was evicted is as ready as it was",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "workloads evicted from " + name}},
		Run:     func(ctx context.Context) error { return c.awaitWorkloads(ctx, controlPlanes, check) },
	}
}

// workloadsReturnStep follows a node's uncordon, since some pods can run only there.
func (c *Cluster) workloadsReturnStep(name string, controlPlanes []string) plan.Step {
	return c.workloadsStep(name, controlPlanes, func(ctx context.Context, client api) error {
		return client.FinishDrains(ctx, func(node string) bool { return node == name })
	})
}

// workloadsMoveStep comes before anything of a node is destroyed, so that it can still take its pods back.
func (c *Cluster) workloadsMoveStep(l *leaver, controlPlanes []string) plan.Step {
	outlook := kube.StaysOut
	if l.returns {
		outlook = kube.ComesBack
	}
	return c.workloadsStep(l.Name, controlPlanes, func(ctx context.Context, client api) error {
		return client.EvictedReady(ctx, l.Name, outlook)
	})
}

// mayHaveUnfinishedDrains reports whether an earlier run evicted workloads and did not see them ready again.
// It is true if the API does not answer.
func (p *planner) mayHaveUnfinishedDrains(ctx context.Context) bool {
	if !p.before.holdsData() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, reviewLimit)
	defer cancel()
	client, err := p.readyAPI(ctx, p.soundControlPlanes())
	if err != nil {
		return true
	}
	drained, err := client.Drained(ctx)
	return err != nil || len(drained) > 0
}

// finishDrains waits for all that earlier runs evicted, and forgets the drains of nodes that will not be back.
func (p *planner) finishDrains(ctx context.Context) error {
	return p.awaitWorkloads(ctx, p.apiServers, func(ctx context.Context, client api) error {
		drained, err := client.Drained(ctx)
		if err != nil {
			return err
		}
		// A node on its way out waits for its own, in its removal.
		stays := func(name string) bool { return p.member(name) == nil || p.member(name).Pool.Name != leavingPool }
		if err := client.FinishDrains(ctx, stays); err != nil {
			return err
		}
		listed := p.sketch()
		for _, name := range slices.DeleteFunc(drained, listed.Has) {
			if p.member(name) != nil {
				continue
			}
			if err := client.ForgetDrain(ctx, name); err != nil {
				return err
			}
		}
		return nil
	})
}
