package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/plan"
)

func (a *app) applyCommand() *cobra.Command {
	var savedPath string
	command := &cobra.Command{
		Use:     "apply",
		Short:   "Create the cluster, or bring it in line with the file",
		Example: "  slipway apply\n  slipway apply --yes --workspace staging",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{UsesArtifacts: true, Write: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			saved, err := readSaved(savedPath)
			if err != nil {
				return err
			}
			return a.carryOut(ctx, c.Plan, "ready", func(p *plan.Plan) error {
				if saved != nil {
					// Whoever reviewed the saved plan has already agreed to it.
					return p.Matches(saved)
				}
				if p.Empty() {
					return nil
				}
				return a.confirm(ctx, "Apply this plan?")
			})
		}),
	}
	command.Flags().StringVar(&savedPath, "plan", "", "run, without asking, only if the plan is still this saved one")
	return command
}

func readSaved(path string) (*plan.Document, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fail.Invalid.Errorf("reading the saved plan: %w", err).Then("save one with slipway plan --out")
	}
	defer func() { _ = file.Close() }()
	return plan.ReadSaved(file)
}

func (a *app) destroyCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use:     "destroy",
		Short:   "Remove the cluster, its data and its state",
		Example: "  slipway destroy --confirm demo",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{Write: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			return a.carryOut(ctx, c.PlanDestroy, "destroyed", func(p *plan.Plan) (err error) {
				if name == "" && !p.Empty() {
					if name, err = a.ask(ctx, "Type the cluster's name to destroy it:", "--confirm "+c.Name()); err != nil {
						return err
					}
				}
				if name != c.Name() && (name != "" || !p.Empty()) {
					return fail.Refused.Errorf("this cluster is %q, not %q, so nothing was removed", c.Name(), name).
						Then("check -f and --workspace, then pass --confirm %s", c.Name())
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

// runResult is the JSON form of a finished run.
type runResult struct {
	Cluster string       `json:"cluster"`
	Changed bool         `json:"changed"`
	Seconds float64      `json:"seconds"`
	Steps   []stepResult `json:"steps"`
}

type stepResult struct {
	ID      string  `json:"id"`
	Seconds float64 `json:"seconds"`
}

// carryOut shows a plan, has it approved, and runs that same value. The total leaves out the time spent asking.
func (a *app) carryOut(ctx context.Context, compose func(context.Context) (*plan.Plan, error), outcome string, approve func(*plan.Plan) error) error {
	started := time.Now()
	p, err := compose(ctx)
	if err != nil {
		return err
	}
	total := time.Since(started)
	if a.format == "json" {
		a.progress.Plan(p, a.verbose)
	} else {
		a.out.Plan(p, a.verbose)
	}
	if err := approve(p); err != nil {
		return err
	}
	result := runResult{Cluster: p.Cluster, Changed: !p.Empty(), Steps: []stepResult{}}
	if result.Changed {
		started = time.Now()
		progress := a.progress.Progress(p)
		err := plan.Run(ctx, p, func(event plan.Event) {
			progress.Watch(event)
			if event.Kind == plan.Finished {
				result.Steps = append(result.Steps, stepResult{event.Step.ID, event.Elapsed.Round(time.Millisecond).Seconds()})
			}
		})
		progress.Close()
		if err != nil {
			return err
		}
		total += time.Since(started)
	}
	result.Seconds = total.Round(time.Millisecond).Seconds()
	return a.report(result, func() {
		if result.Changed {
			a.print("\nCluster %s is %s: %s in %.1f s.", p.Cluster, outcome, count(len(p.Steps), "step"), result.Seconds)
		}
	})
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
