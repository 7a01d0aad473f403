package cluster

import (
	"context"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/backupstore"
	"slipway/internal/config"
	"slipway/internal/kube"
	"slipway/internal/ops/restore"
	"slipway/internal/plan"
	"slipway/internal/remote"
)

// This file has what a rehearsal needs of the real cluster, and of its twin: the throwaway copy.

// Bundle is the folder from which the cluster takes artifacts, or "".
func (c *Cluster) Bundle() string { return c.env.Supply.Bundle }

// LastApplied returns the file of the last apply that finished, or nil, and the versions that all nodes last ran.
func (c *Cluster) LastApplied() (*config.Cluster, artifact.Versions, error) {
	st := c.env.Store.Read()
	applied, err := st.LastApplied(c.env.Config)
	return applied, st.Progress().Settled, err
}

// HasSecurityUpgrades reports whether a plan would upgrade any of the versions with no edit to the file.
func (c *Cluster) HasSecurityUpgrades(versions artifact.Versions) bool {
	return c.env.Supply.HasSecurityUpgrades(versions)
}

// OpenBackup opens a backup of this cluster, for a twin to restore.
func (c *Cluster) OpenBackup(ctx context.Context, from backupstore.Source) (*restore.Source, error) {
	return restore.OpenSource(ctx, c.env, from)
}

// PlanTwinRestore makes this new cluster on another's data. With apiOnly, no workload starts.
func (c *Cluster) PlanTwinRestore(ctx context.Context, source *restore.Source, apiOnly bool) (*plan.Plan, error) {
	return restore.PlanTwin(ctx, c.env, source, apiOnly)
}

// Census counts the objects that were made before that time.
func (c *Cluster) Census(ctx context.Context, before time.Time) (kube.Census, error) {
	client, err := c.env.CurrentAPI(ctx)
	if err != nil {
		return kube.Census{}, err
	}
	return client.Census(ctx, before)
}

// StartWrites writes through the provider's load balancer, as users do.
func (c *Cluster) StartWrites(ctx context.Context) (*kube.Writer, error) {
	address := c.env.Store.Read().Infra.Balancer.Outside
	return kube.StartWriter(ctx, func() (*kube.Client, error) { return credentials(c.env).AdminClient(address, remote.DialDirectly) })
}
