package cli

import (
	"context"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
)

func (a *app) recoverCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "recover",
		Short:   "Rebuild a lost state from the control planes",
		Example: "  slipway recover",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{
			Write: true, LeavesCluster: true, AnyCluster: true,
		}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			return a.carryOut(ctx, c.PlanRecovery, "recovered", a.asking(ctx, "Write this state?"))
		}),
	}
}
