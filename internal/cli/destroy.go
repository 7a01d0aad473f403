package cli

import (
	"context"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/plan"
)

func (a *app) destroyCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use:     "destroy",
		Short:   "Remove the cluster, its data and its state; from an attached one, only the add-ons",
		Example: "  slipway destroy --confirm demo",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{Write: true, AnyCluster: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			outcome := "destroyed"
			if c.Attached() {
				outcome = "cleared of its add-ons"
			}
			return a.carryOut(ctx, c.PlanDestroy, outcome, func(p *plan.Plan) error {
				if name != "" || !p.Empty() {
					if err := a.confirmName(ctx, c.Name(), name, "destroy it"); err != nil {
						return err
					}
				}
				if p.Empty() {
					a.say("There is no state at %s, so there is nothing to destroy.", c.StateLocation())
				}
				return nil
			})
		}),
	}
	command.Flags().StringVar(&name, "confirm", "", "the cluster's name, to go ahead without asking")
	return command
}
