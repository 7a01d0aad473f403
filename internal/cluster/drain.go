package cluster

import (
	"context"
	"errors"
	"time"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// drainStep empties a node through the first of the control planes that is ready. It starts once what earlier
// drains evicted is ready again. peers may be out of service at the same time.
func (c *Cluster) drainStep(name string, controlPlanes []string, peers ...string) plan.Step {
	return plan.Step{
		ID: nodeStep(name, "drain"), Node: name, Summary: "cordon and drain",
		Changes:    []plan.Change{{Action: plan.Delete, Subject: "pods on " + name, Detail: "evicted as their disruption budgets allow"}},
		Disruption: "the node's pods are evicted and lose their emptyDir volumes; those that can, move to other nodes",
		Next:       "make room for those pods, relax their budget or raise updates.drainTimeout; then run the command again",
		Run: func(ctx context.Context) error {
			c.awaitControllers(ctx, controlPlanes)
			mayDrain := func(ctx context.Context, client api) error { return client.MayDrain(ctx, name, peers) }
			if err := c.awaitWorkloads(ctx, controlPlanes, mayDrain); err != nil {
				return err
			}
			c.warnOfImmovablePods(ctx, name, controlPlanes)
			return wait.Until(ctx, "the pods to leave "+name, c.config.Updates.DrainTimeout.Duration, func(ctx context.Context) error {
				client, err := c.readyAPI(ctx, controlPlanes)
				if err == nil {
					err = client.Drain(ctx, name, peers...)
				}
				if errors.Is(err, kube.ErrUnmanaged) {
					return wait.Permanent(fail.Failed.Errorf("%w", err).Then("move or delete each such pod yourself, then run the command again"))
				}
				return err
			})
		},
	}
}

// warnOfImmovablePods names the pods that are down for as long as the node is. It leaves any failure for the drain to report.
func (c *Cluster) warnOfImmovablePods(ctx context.Context, name string, controlPlanes []string) {
	client, err := c.readyAPI(ctx, controlPlanes)
	if err != nil {
		return
	}
	pods, _ := client.Immovable(ctx, name)
	for _, pod := range pods {
		c.options.Log.Warn(pod)
	}
}

// electionLimit is twice the time that a dead leader's lease lasts by default.
const electionLimit = 30 * time.Second

// awaitControllers holds a drain back while the controller managers choose a leader, as they do after a restart.
// Until then Services go on sending to evicted pods. A cluster without one must still be able to lose a node.
func (c *Cluster) awaitControllers(ctx context.Context, controlPlanes []string) {
	var first time.Time
	err := wait.Until(ctx, "a controller manager to lead", electionLimit, func(ctx context.Context) error {
		client, err := c.readyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		renewed, err := client.LeaseRenewed(ctx, distro.ControllerManager)
		if err != nil || renewed.IsZero() {
			return err
		}
		if first.IsZero() {
			first = renewed
		}
		if renewed.Equal(first) {
			return errors.New("its lease has not been renewed")
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		c.options.Log.Warn("draining all the same", "after", err)
	}
}
