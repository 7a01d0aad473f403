package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"slipway/internal/backup"
	"slipway/internal/backupstore"
	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/plan"
)

// backupResult is the JSON form of a finished backup.
type backupResult struct {
	runResult
	Backup backup.Result `json:"backup"`
}

func (a *app) backupCommand() *cobra.Command {
	to := backupstore.Destination{Stdout: a.stdout}
	command := &cobra.Command{
		Use:   "backup",
		Short: "Write etcd's data, the keys and the cluster file to one encrypted file",
		Long: "Write etcd's data, the keys and the cluster file to one encrypted file, and verify it.\n" +
			"In a folder, slipway chooses the file's name. An s3:// path is a folder unless it ends in .backup.",
		Example: "  slipway backup --out monday.backup\n  slipway backup --out s3://example-backups/nightly/ --keep 14",
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error {
			if to.Keep < 1 && command.Flags().Changed("keep") {
				return fail.Invalid.Errorf("--keep %d would leave no backup", to.Keep).Then("give 1 or more, or leave --keep out to keep all")
			}
			return a.checkBackupOutput(to.Location)
		},
		// The lock keeps a rotation from parting the keys from the snapshot.
		RunE: a.onCluster(cluster.Options{Write: true, LeavesCluster: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			return a.backUp(ctx, c, to)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&to.Location, "out", "", "the file or folder to write to, s3://BUCKET/PATH, or - for standard output")
	flags.BoolVar(&to.Overwrite, "overwrite", false, "replace the file if it exists")
	flags.IntVar(&to.Keep, "keep", 0, "in a folder, delete this cluster's backups beyond the newest `N`")
	_ = command.MarkFlagRequired("out")
	command.AddCommand(a.backupShowCommand())
	return command
}

// checkBackupOutput refuses a standard output that cannot be given over to the backup.
func (a *app) checkBackupOutput(location string) error {
	file, isFile := a.stdout.(*os.File)
	switch {
	case location != backupstore.Standard:
	case isFile && term.IsTerminal(int(file.Fd())):
		return fail.Invalid.Errorf("standard output is a terminal, and a backup is not text").Then("redirect it, or give --out a path")
	case strings.EqualFold(a.format, "json"):
		return fail.Invalid.Errorf("standard output cannot take both the backup and JSON").Then("leave -o json out, or give --out a path")
	}
	return nil
}

func (a *app) backUp(ctx context.Context, c *cluster.Cluster, to backupstore.Destination) (err error) {
	if to.Location == backupstore.Standard {
		// The plan and the outcome go to standard error.
		results := a.out
		a.out = a.progress
		defer func() { a.out = results }()
	}
	var result backupResult
	compose := func(ctx context.Context) (*plan.Plan, error) { return c.PlanBackup(ctx, to, &result.Backup) }
	result.runResult, err = a.run(ctx, compose, func(*plan.Plan) error { return nil })
	if err != nil {
		return err
	}
	if survivor := result.Backup.Survivor; survivor != "" {
		a.say("warning: this backup %s. No older backup was deleted", backup.DescribeSurvivor(survivor))
	}
	return a.report(result, func() {
		a.print("\nCluster %s is backed up in %.1f s, to %s", result.Cluster, result.Seconds, describeLocation(result.Backup.Location))
		for _, deleted := range result.Backup.Deleted {
			a.print("Deleted %s", deleted)
		}
	})
}

func describeLocation(location string) string {
	if location == backupstore.Standard {
		return "standard output"
	}
	return location
}

// backupSource refuses a standard input that cannot bring a backup.
func (a *app) backupSource(location string) (backupstore.Source, error) {
	from := backupstore.Source{Location: location, Stdin: a.stdin}
	_, isKeyboard := a.keyboard()
	switch {
	case location != backupstore.Standard:
	case a.file == "-":
		return from, fail.Invalid.Errorf("standard input cannot bring both the backup and the cluster file").Then("give one of them a path")
	case isKeyboard:
		return from, fail.Invalid.Errorf("standard input is a terminal, and brings no backup").Then("pipe the backup in, or give its path")
	}
	return from, nil
}
