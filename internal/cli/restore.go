package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/backupstore"
	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/plan"
)

func (a *app) restoreCommand() *cobra.Command {
	var from backupstore.Source
	var name string
	var givenUp []string
	command := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Bring the cluster back from a backup or a snapshot",
		Long: "Bring the cluster back from a backup: in place, after etcd has lost its quorum, or on new machines with no state.\n" +
			"BACKUP is a file, s3://BUCKET/PATH, or - for standard input. A folder means the cluster's newest backup in it.\n" +
			"While the state exists, it may also be a snapshot or a data file from an etcd node. All that was written since is undone.",
		Example: "  slipway restore monday.backup --confirm demo\n  slipway restore s3://example-backups/nightly/ --confirm demo",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if from, err = a.backupSource(args[0]); err != nil {
				return err
			}
			return a.requireFileToRestore(from.Location)
		},
		RunE: a.onCluster(cluster.Options{UsesArtifacts: true, Write: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			for i := range givenUp {
				givenUp[i] = strings.ToLower(strings.TrimSpace(givenUp[i]))
			}
			compose := func(ctx context.Context) (*plan.Plan, error) { return c.PlanRestore(ctx, from, givenUp) }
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

// requireFileToRestore says where a lost cluster file is to be had. The usual advice, to start a new one, would mislead.
func (a *app) requireFileToRestore(location string) error {
	if _, err := os.Stat(a.file); a.file == "-" || strings.Contains(a.file, "://") || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fail.Invalid.Errorf("%s does not exist", a.file).
		Then("name the cluster file with -f PATH; if it is lost, run `slipway backup show %s --cluster-file >%s`, and restore again",
			fail.Quote(location), fail.Quote(a.file))
}
