package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [NAME]",
		Short:   "Write a starter cluster file",
		Example: "  slipway init demo",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.action(func(_ context.Context, args []string) error {
			path, err := filepath.Abs(a.file)
			if err != nil {
				return err
			}
			starter := config.Starter(append(args, filepath.Base(filepath.Dir(path)))[0])
			if a.file == "-" {
				_, err := a.rawOut.Write(starter)
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fail.Refused.Errorf("%s already exists", a.file).Then("edit it, or name another with -f")
			}
			if err != nil {
				return err
			}
			_, err = file.Write(starter)
			if err = errors.Join(err, file.Close()); err == nil {
				a.say("Wrote %s. Next: slipway apply", a.file)
			}
			return err
		}),
	}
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
			if err := cluster.Validate(cfg, time.Now()); err != nil {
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
			result := struct {
				Valid    bool            `json:"valid"`
				Warnings []string        `json:"warnings"`
				Cluster  *config.Cluster `json:"cluster"`
			}{true, append([]string{}, cfg.Warnings()...), cfg}
			return a.report(result, func() {
				for _, warning := range result.Warnings {
					a.say("warning: %s", warning)
				}
				size := count(len(cfg.Nodes()), "node")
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
