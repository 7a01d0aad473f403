package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/plan"
)

func (a *app) applyCommand() *cobra.Command {
	var savedPath string
	var removable []string
	command := &cobra.Command{
		Use:     "apply",
		Short:   "Create the cluster, or bring it in line with the file",
		Example: "  slipway apply\n  slipway apply --yes --workspace staging",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{
			UsesArtifacts: true, Write: true, AnyCluster: true, StateCheck: cluster.CheckInPlan,
		}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			saved, err := readSaved(savedPath)
			if err != nil {
				return err
			}
			// A saved plan has been reviewed, and one that reverts could be saved only on purpose.
			a.revert = a.revert || saved != nil
			wasNew := c.IsNew()
			var approved *plan.Plan
			result, err := a.run(ctx, c.Plan, func(p *plan.Plan) error {
				approved = p
				if err := refuseRemovals(p, removable); err != nil {
					return err
				}
				if saved != nil {
					// Whoever reviewed the saved plan has already agreed to it.
					return p.Matches(saved)
				}
				return a.asking(ctx, "Apply this plan?")(p)
			})
			if err == nil {
				err = c.NoteApplied(ctx, approved)
			}
			if err != nil && saved != nil && result.Changed && fail.KindOf(err) == fail.Failed {
				return fail.Failed.Errorf("%w", err).Then("a saved plan is out of date once a part of it has run, so first run "+
					"`slipway plan --out %s` and review that", fail.Quote(savedPath))
			}
			if err != nil {
				return err
			}
			err = a.reportRun(result, "ready")
			if result.Changed {
				a.sayNextSteps(c, wasNew)
			}
			return err
		}),
	}
	command.Flags().StringVar(&savedPath, "plan", "", "run, without asking, only if the plan is still this saved one")
	command.Flags().StringSliceVar(&removable, "allow-remove", nil,
		"a node, object or addon/NAME that may be deleted with its data, or taken over (repeatable)")
	a.addRevert(command)
	a.addSkipUnreachable(command)
	return command
}

func (a *app) addRevert(command *cobra.Command) {
	command.Flags().BoolVar(&a.revert, "revert", false, "go back to a cluster file that a later apply has replaced")
}

func (a *app) addSkipUnreachable(command *cobra.Command) {
	command.Flags().BoolVar(&a.skipUnreachable, "skip-unreachable", false, "go on without nodes that are off or do not answer")
}

// maxNamedRemovals is how many objects the advice names before it names their add-ons instead.
const maxNamedRemovals = 3

func refuseRemovals(p *plan.Plan, allowed []string) error {
	unasked := slices.DeleteFunc(slices.Clone(p.Removes), func(name string) bool {
		return slices.ContainsFunc(allowed, func(given string) bool {
			given = strings.TrimSpace(given)
			return strings.EqualFold(given, name) || given != "" && strings.EqualFold(given, p.Groups[name])
		})
	})
	if len(unasked) == 0 {
		return nil
	}
	advice := slices.Clone(p.Removes)
	if len(p.Groups) > maxNamedRemovals {
		for i, name := range advice {
			advice[i] = cmp.Or(p.Groups[name], name)
		}
		slices.Sort(advice)
	}
	return fail.Refused.Errorf("this plan %s, so nothing was changed", describeRemovals(p, unasked)).
		Then("if that is meant, pass --allow-remove %s", strings.Join(slices.Compact(advice), ","))
}

func describeRemovals(p *plan.Plan, names []string) string {
	deleted, taken := p.SplitRemoves(names)
	var parts []string
	if len(deleted) > 0 {
		parts = append(parts, "deletes "+strings.Join(deleted, ", ")+" and all data there")
	}
	if len(taken) > 0 {
		parts = append(parts, "takes over "+strings.Join(taken, ", ")+", which somebody else installed")
	}
	return strings.Join(parts, ", and ")
}

func readSaved(path string) (*plan.Document, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fail.Invalid.Errorf("reading the saved plan: %w", err).Then("correct the path, or save a plan with `slipway plan --out %s`", fail.Quote(path))
	}
	defer func() { _ = file.Close() }()
	return plan.ReadSaved(file)
}
