package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/plan"
)

func (a *app) rebootCommand() *cobra.Command {
	var ifRequired bool
	command := &cobra.Command{
		Use:     "reboot [NODE...]",
		Short:   "Drain and reboot nodes in turn",
		Long:    "Drain and reboot the named nodes, or all, in turn. If the run is cut short, the same command finishes it.",
		Example: "  slipway reboot --if-required\n  slipway reboot work-1 work-2",
		RunE: a.onCluster(cluster.Options{Write: true}, func(ctx context.Context, c *cluster.Cluster, names []string) error {
			for i, name := range names {
				names[i] = strings.ToLower(name)
			}
			compose := func(ctx context.Context) (*plan.Plan, error) { return c.PlanReboot(ctx, names, ifRequired) }
			return a.carryOut(ctx, compose, "ready", a.asking(ctx, "Reboot these nodes?"))
		}),
	}
	command.Flags().BoolVar(&ifRequired, "if-required", false, "only nodes whose system updates wait for a reboot")
	a.addSkipUnreachable(command)
	return command
}
