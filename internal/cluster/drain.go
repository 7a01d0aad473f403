package cluster

import (
	"context"
	"errors"
	"time"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// drainStep empties a node through the first of the control planes that is ready.
func (c *Cluster) drainStep(name string, controlPlanes []string) plan.Step {
	return plan.Step{
		ID: nodeStep(name, "drain"), Node: name, Summary: "cordon and drain",
		Changes:    []plan.Change{{Action: plan.Delete, Subject: "pods on " + name, Detail: "evicted as their disruption budgets allow"}},
		Disruption: "the node's pods move to other nodes, and lose their emptyDir volumes",
		Next:       "make room for those pods, relax their budget or raise updates.drainTimeout; then run the command again",
		Run: func(ctx context.Context) error {
			c.awaitControllers(ctx, controlPlanes)
			return wait.Until(ctx, "the pods to leave "+name, c.config.Updates.DrainTimeout.Duration, func(ctx context.Context) error {
				client, err := c.readyAPI(ctx, controlPlanes)
				if err == nil {
					err = client.Drain(ctx, name)
				}
				if errors.Is(err, kube.ErrUnmanaged) {
					return wait.Permanent(fail.Failed.Errorf("%w", err).Then("move or delete each such pod yourself, then run the command again"))
				}
				return err
			})
		},
	}
}

// electionLimit is twice the time that a dead leader's lease lasts by default.
const electionLimit = 30 * time.Second

// awaitControllers holds a drain back while the controller managers choose a leader, as they do after a restart.
// Until then Services go on sending to evicted pods. A cluster without one must still be able to lose a node.
func (c *Cluster) awaitControllers(ctx context.Context, controlPlanes []string) {
	leads := kube.ControllersLead()
	err := wait.Until(ctx, "a controller manager to lead", electionLimit, func(ctx context.Context) error {
		client, err := c.readyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		return leads(ctx, client.Client)
	})
	if err != nil && ctx.Err() == nil {
		c.options.Log.Warn("draining all the same", "after", err)
	}
}
