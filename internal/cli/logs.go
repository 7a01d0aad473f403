package cli

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/report"
)

// pathResult is the JSON form of a command that writes one file.
type pathResult struct {
	Path string `json:"path"`
}

func (a *app) logsCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:     "logs",
		Short:   "Write a support archive of the cluster's status and logs, without keys or credentials",
		Example: "  slipway logs --out support.tar.gz",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{StateCheck: cluster.WarnOfOldState}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			now := time.Now()
			folder := c.Name() + "-logs-" + now.UTC().Format("20060102-150405")
			if path == "" {
				path = folder + ".tar.gz"
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if errors.Is(err, fs.ErrExist) {
				return fail.Refused.Errorf("%s already exists", path).Then("name another file with --out")
			}
			if err != nil {
				return err
			}
			compressed := gzip.NewWriter(file)
			archive := tar.NewWriter(compressed)
			err = c.Logs(ctx, func(entry report.LogFile) error {
				err := archive.WriteHeader(&tar.Header{Name: folder + "/" + entry.Path, Mode: 0o600, Size: int64(len(entry.Text)), ModTime: now})
				if err == nil {
					_, err = io.WriteString(archive, entry.Text)
				}
				return err
			})
			if err = errors.Join(err, archive.Close(), compressed.Close(), file.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			return a.report(pathResult{path}, func() { a.print("Wrote %s.", path) })
		}),
	}
	command.Flags().StringVar(&path, "out", "", "the archive to write (default NAME-logs-TIME.tar.gz)")
	return command
}
