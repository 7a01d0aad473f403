package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/backup"
	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/state"
)

// shownBackup is the JSON form of backup show.
type shownBackup struct {
	backupfile.Manifest
	Location string `json:"location"`
}

func (a *app) backupShowCommand() *cobra.Command {
	var clusterFile bool
	command := &cobra.Command{
		Use:   "show BACKUP",
		Short: "Verify a backup and say what it is of",
		Long: "Verify a backup and say what it is of. It needs no cluster file and no state.\n" +
			"BACKUP is a file, s3://BUCKET/PATH, or - for standard input. A folder means its newest backup.",
		Example: "  slipway backup show monday.backup\n  slipway backup show s3://example-backups/nightly/ --cluster-file >slipway.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			file, err := a.openBackup(ctx, args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if clusterFile {
				a.say("This is the cluster file of %s in %s", file.Header.Manifest.Cluster, file.Path)
				_, err := a.rawOut.Write(file.Header.ClusterFile)
				return err
			}
			if err := backup.Verify(file); err != nil {
				return err
			}
			return a.report(shownBackup{file.Header.Manifest, file.Path}, func() { a.printBackup(file) })
		}),
	}
	command.Flags().BoolVar(&clusterFile, "cluster-file", false, "print the cluster file that it holds")
	return command
}

// openBackup opens a backup, and refuses a bare snapshot or a data file.
// The cluster file, if there is a usable one, says whose newest is meant and how its bucket is reached.
func (a *app) openBackup(ctx context.Context, location string) (*backupfile.File, error) {
	from, err := a.backupSource(location)
	if err != nil {
		return nil, err
	}
	store := &backupstore.Store{Keys: state.Open(config.State{}, "").WithKeyring(a.keyring)}
	var owner backupstore.Owner
	if cfg, err := a.load(); err == nil {
		store.StateBucket, owner.Cluster = cfg.State.S3, cfg.Name
	}
	file, err := store.Open(ctx, from, owner)
	if err != nil || file.Header != nil {
		return file, err
	}
	file.Close()
	what := "a whole etcd snapshot"
	if file.IsDataFile {
		what = "an etcd member's data file"
	}
	return nil, fail.Invalid.Errorf("%s is %s, but no backup: it has no keys and no cluster file", file.Path, what).
		Then("slipway restore takes it while the cluster's state exists")
}

func (a *app) printBackup(file *backupfile.File) {
	m := file.Header.Manifest
	a.print("Cluster %s (UID %s), taken %s", m.Cluster, m.UID, m.Taken.Format(time.RFC3339))
	a.print("Kubernetes %s, etcd %s, a snapshot of %d bytes", m.Versions.Kubernetes, m.Versions.Etcd, file.Size)
	a.print("Read from %s", file.Path)
	if m.Survivor != "" {
		a.print("It %s.", backup.DescribeSurvivor(m.Survivor))
	}
}
