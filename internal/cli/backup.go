package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/backup"
	"slipway/internal/backupfile"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/plan"
	"slipway/internal/state"
)

func (a *app) backupCommand() *cobra.Command {
	var path string
	var overwrite bool
	command := &cobra.Command{
		Use:     "backup",
		Short:   "Write etcd's data, the keys and the cluster file to one encrypted file",
		Example: "  slipway backup --out monday.backup",
		Args:    cobra.NoArgs,
		// The lock keeps a rotation from parting the keys from the snapshot.
		RunE: a.onCluster(cluster.Options{Write: true, LeavesCluster: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			if path == "" || path == "-" {
				return fail.Invalid.Errorf("--out names no file").
					Then("give a path; a backup is read back before it counts, so it cannot go to a pipe")
			}
			compose := func(ctx context.Context) (*plan.Plan, error) { return c.PlanBackup(ctx, path, overwrite) }
			return a.carryOut(ctx, compose, "backed up", func(*plan.Plan) error { return nil })
		}),
	}
	command.Flags().StringVar(&path, "out", "", "the file to write")
	command.Flags().BoolVar(&overwrite, "overwrite", false, "replace the file if it exists")
	_ = command.MarkFlagRequired("out")
	command.AddCommand(a.backupShowCommand())
	return command
}

func (a *app) backupShowCommand() *cobra.Command {
	var clusterFile bool
	command := &cobra.Command{
		Use:     "show FILE",
		Short:   "Verify a backup and say what it is of",
		Example: "  slipway backup show monday.backup --cluster-file >slipway.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(_ context.Context, args []string) error {
			file, err := backupfile.Open(args[0], state.Open(config.State{}, ""))
			switch {
			case err != nil:
				return err
			case file.Header == nil:
				return fail.Invalid.Errorf("%s is a whole etcd snapshot, but no backup: it has no keys and no cluster file", file.Path).
					Then("slipway restore takes it while the cluster's state exists")
			case clusterFile:
				_, err := a.rawOut.Write(file.Header.ClusterFile)
				return err
			}
			if err := backup.Verify(file); err != nil {
				return err
			}
			m := file.Header.Manifest
			return a.report(m, func() {
				a.print("Cluster %s (UID %s), taken %s\nKubernetes %s, etcd %s, a snapshot of %d bytes",
					m.Cluster, m.UID, m.Taken.Format(time.RFC3339), m.Versions.Kubernetes, m.Versions.Etcd, file.Size)
			})
		}),
	}
	command.Flags().BoolVar(&clusterFile, "cluster-file", false, "print the cluster file that it holds")
	return command
}
