package cluster

import (
	"context"
	"errors"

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
