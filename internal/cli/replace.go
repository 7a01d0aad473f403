package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/plan"
)

func (a *app) replaceCommand() *cobra.Command {
	var removable []string
	options := cluster.Options{UsesArtifacts: true, Write: true}
	command := &cobra.Command{
		Use:   "replace NODE...",
		Short: "Remove nodes, alive or dead, and make them anew",
		Long: "Remove nodes, alive or dead, and make them anew. The dead go first, and then the others one at a time.\n" +
			"Each has two plans, shown and asked about: one takes the node out, with all its data, and the other is an\n" +
			"apply without the add-ons. Nothing is removed unless all of them can be planned.",
		Example: "  slipway replace cp-1\n  slipway replace work-1 work-2",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.onCluster(options, func(ctx context.Context, c *cluster.Cluster, names []string) error {
			for i, name := range names {
				names[i] = strings.ToLower(name)
			}
			return a.replace(ctx, c, names, slices.Concat(names, removable))
		}),
	}
	command.Flags().StringSliceVar(&removable, "allow-remove", nil, "a claim or another node that may be deleted, with its data (repeatable)")
	a.addSkipUnreachable(command)
	return command
}

func (a *app) replace(ctx context.Context, c *cluster.Cluster, names, removable []string) error {
	approve := func(p *plan.Plan, question string) error {
		if err := refuseRemovals(p, removable); err != nil {
			return err
		}
		return a.asking(ctx, question)(p)
	}
	replacement := c.Replace(names...)
	total := runResult{Cluster: c.Name(), Steps: []plan.Timing{}}
	for {
		out, err := a.run(ctx, replacement.PlanRemoval, func(p *plan.Plan) error {
			return approve(p, "Remove "+strings.Join(nodesOf(p), ", ")+" and all data there?")
		})
		if err != nil {
			return afterChange(total, err, "some of the nodes are not replaced yet", replacement.Command())
		}
		total = total.then(out)
		back, err := a.run(ctx, replacement.PlanReturn, func(p *plan.Plan) error { return approve(p, "Apply this plan?") })
		if err != nil && back.Changed && ctx.Err() == nil {
			err = errors.Join(err, replacement.AbandonReturn(ctx))
		}
		if err != nil {
			finish := "slipway apply"
			if !replacement.Done() {
				finish = replacement.Command()
			}
			return afterChange(total, err, "removed, and not back yet: "+strings.Join(replacement.Out(), ", "), finish)
		}
		total = total.then(back)
		if replacement.Done() {
			if err := c.KeepFile(ctx); err != nil {
				return err
			}
			return a.reportRun(total, "ready")
		}
	}
}

// nodesOf lists the nodes that the plan's steps work on.
func nodesOf(p *plan.Plan) []string {
	var nodes []string
	for _, step := range p.Steps {
		if step.Node != "" && !slices.Contains(nodes, step.Node) {
			nodes = append(nodes, step.Node)
		}
	}
	return nodes
}
