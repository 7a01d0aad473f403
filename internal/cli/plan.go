package cli

import (
	"bytes"
	"context"

	"github.com/spf13/cobra"

	"slipway/internal/atomicfile"
	"slipway/internal/cluster"
)

func (a *app) planCommand() *cobra.Command {
	var out string
	var detailedExitCode bool
	command := &cobra.Command{
		Use:     "plan",
		Short:   "Show what apply would change, changing nothing",
		Example: "  slipway plan\n  slipway plan -o markdown > comment.md\n  slipway plan --out reviewed.json && slipway apply --plan reviewed.json",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{
			UsesArtifacts: true, AnyCluster: true, StateCheck: cluster.CheckInPlan,
		}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			p, err := c.Compose(ctx, c.Plan, a.revert)
			if err != nil {
				return err
			}
			if out != "" {
				var saved bytes.Buffer
				if err := p.Save(&saved); err != nil {
					return err
				}
				if err := atomicfile.Write(out, saved.Bytes()); err != nil {
					return err
				}
			}
			show := a.out.Plan
			if a.format == "markdown" {
				show = a.out.MarkdownPlan
			}
			if err := a.report(p.Document(), func() { show(p, a.verbose) }); err != nil {
				return err
			}
			if detailedExitCode && !p.Empty() {
				return exitCode(exitChanges)
			}
			return nil
		}),
	}
	command.Flags().StringVar(&out, "out", "", "save the plan to this file, for apply --plan")
	command.Flags().BoolVar(&detailedExitCode, "detailed-exitcode", false, "exit with 2 if there are changes")
	a.addRevert(command)
	a.addSkipUnreachable(command)
	return command
}
