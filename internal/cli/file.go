package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/ops"
	"slipway/internal/ui"
)

type validateResult struct {
	Valid    bool            `json:"valid"`
	Warnings []string        `json:"warnings"`
	Cluster  *config.Cluster `json:"cluster"`
}

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "validate",
		Short:   "Check the cluster file, contacting nothing",
		Example: "  slipway validate -f prod.yaml\n  slipway validate -o json   # the file with its defaults filled in",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			if err := ops.Validate(cfg, time.Now()); err != nil {
				return err
			}
			c, err := a.open(ctx, cfg, cluster.Options{WithoutState: true, AnyCluster: true})
			if err != nil {
				return err
			}
			defer c.Close()
			if err := c.CheckAddons(ctx); err != nil {
				return err
			}
			result := validateResult{true, append([]string{}, cfg.Warnings()...), cfg}
			return a.report(result, func() {
				for _, warning := range result.Warnings {
					a.say("warning: %s", warning)
				}
				size := ui.Count(len(cfg.Nodes()), "node")
				if c.Attached() {
					size = "attached by " + cfg.Provider.Name()
				}
				a.print("The file is valid: cluster %s, %s.", cfg.Name, size)
			})
		}),
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the cluster file",
		Example: "  slipway schema > slipway.schema.json",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			schema, err := config.Schema()
			if err == nil {
				_, err = a.rawOut.Write(schema)
			}
			return err
		}),
	}
}
