package cluster

import (
	"context"

	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/preflight"
)

// uninstallStep takes the cluster off one machine that the provider can connect to. It needs nothing of
// the file, and leaves the Node and any etcd member to the caller.
func (c *Cluster) uninstallStep(name string) plan.Step {
	return plan.Step{
		ID: nodeStep(name, "uninstall"), Node: name, Summary: "remove what slipway installed on the host",
		Changes: []plan.Change{
			{Action: plan.Delete, Subject: "services, programs, keys and network rules"},
			{Action: plan.Delete, Subject: "pods, images and etcd's data", Detail: "mounted volumes are unmounted, never emptied"},
		},
		Next: "fix the cause, then run the command again",
		Run: func(ctx context.Context) error {
			if err := c.awaitLogin(ctx, name, runningLoginLimit); err != nil {
				return fail.Failed.Errorf("the host still holds the cluster's keys and services: %w", err).
					Then("bring it back and run the command again; to give up on a destroy whose host is gone for good, delete %s", c.StateLocation())
			}
			return c.uninstall(ctx, name)
		},
	}
}

func (c *Cluster) uninstall(ctx context.Context, name string) error {
	conn, r := c.conn(name), c.ledger.read()
	facts, err := conn.Facts(ctx)
	switch {
	case err != nil:
		return err
	case facts.Cluster == "":
		// A host that has the cluster's CA is the cluster's, even without a marker.
		vitals, err := conn.Vitals(ctx)
		if err != nil || !preflight.Ours(r.Secrets, vitals.CAs) {
			return err
		}
		if err := (node.Claim{UID: r.UID, Joined: true}).Stake(ctx, conn); err != nil {
			return err
		}
	case facts.Cluster != r.UID:
		c.options.Log.Warn(name + " belongs to another slipway cluster, so it was left as it is")
	}
	return node.Uninstall(ctx, conn, r.UID)
}
