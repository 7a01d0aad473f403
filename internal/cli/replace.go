package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/plan"
)

func (a *app) replaceCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "replace NODE",
		Short: "Remove a node, alive or dead, and make it anew",
		Long: "Remove a node, alive or dead, and make it anew. There are two plans, each shown and asked about: one takes\n" +
			"the node out, with all its data, and the other is an apply without the add-ons.",
		Example: "  slipway replace cp-1",
		Args:    cobra.ExactArgs(1),
		RunE: a.onCluster(cluster.Options{UsesArtifacts: true, Write: true}, func(ctx context.Context, c *cluster.Cluster, args []string) error {
			name := strings.ToLower(args[0])
			removal := func(ctx context.Context) (*plan.Plan, error) { return c.PlanRemoval(ctx, name) }
			out, err := a.run(ctx, removal, a.asking(ctx, "Remove "+name+" and all its data?"))
			if err != nil {
				return err
			}
			c.Refresh()
			comeback := func(ctx context.Context) (*plan.Plan, error) { return c.PlanReturn(ctx, name) }
			back, err := a.run(ctx, comeback, func(p *plan.Plan) error {
				if err := refuseRemovals(p, nil); err != nil {
					return err
				}
				return a.asking(ctx, "Apply this plan?")(p)
			})
			if err != nil && back.Changed && ctx.Err() == nil {
				err = errors.Join(err, c.AbandonReturn(ctx))
			}
			if err != nil {
				return afterChange(out, err, name+" has been removed, and is not back yet", "slipway apply")
			}
			return a.reportRun(out.then(back), "ready")
		}),
	}
}
