package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/plan"
)

func (a *app) restoreCommand() *cobra.Command {
	var name string
	var givenUp []string
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring the cluster back from a backup or a snapshot",
		Long: "Bring the cluster back from a backup: in place, after etcd has lost its quorum, or on new machines with no state.\n" +
			"While the state exists, FILE may also be a snapshot from an etcd node. All that was written since is undone.",
		Example: "  slipway restore monday.backup --confirm demo",
		Args:    cobra.ExactArgs(1),
		RunE: a.onCluster(cluster.Options{UsesArtifacts: true, Write: true}, func(ctx context.Context, c *cluster.Cluster, args []string) error {
			for i := range givenUp {
				givenUp[i] = strings.ToLower(strings.TrimSpace(givenUp[i]))
			}
			compose := func(ctx context.Context) (*plan.Plan, error) { return c.PlanRestore(ctx, args[0], givenUp) }
			return a.carryOut(ctx, compose, "restored", func(p *plan.Plan) error {
				if err := refuseRemovals(p, givenUp); err != nil {
					return err
				}
				return a.confirmName(ctx, c.Name(), name, "replace its data")
			})
		}),
	}
	command.Flags().StringVar(&name, "confirm", "", "the cluster's name, to go ahead without asking")
	command.Flags().StringSliceVar(&givenUp, "allow-remove", nil,
		"a node that has left the file, has a new or reinstalled machine, or joined by itself and is gone (repeatable)")
	return command
}
