package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/redact"
	"slipway/internal/ui"
)

func (a *app) renderCommand() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use:     "render --out DIR",
		Short:   "Write every file that each node would get, and the add-ons, with secrets masked",
		Example: "  slipway render --out rendered && less rendered/cp-1/etc/systemd/system/etcd.service",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			inBucket := cfg.State.S3 != nil
			if inBucket {
				a.say("Rendering as for a new cluster, because the state is in a bucket and render contacts nothing.")
			}
			c, err := a.open(ctx, cfg, cluster.Options{WithoutState: inBucket, AnyCluster: true})
			if err != nil {
				a.say("warning: rendering as for a new cluster, because the state cannot be read: %v", err)
				if c, err = a.open(ctx, cfg, cluster.Options{WithoutState: true, AnyCluster: true}); err != nil {
					return err
				}
			}
			defer c.Close()
			files, err := c.Render(ctx)
			if err != nil {
				return err
			}
			var written []string
			for _, file := range files {
				path := filepath.Join(dir, file.Node, filepath.FromSlash(file.Path))
				if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
					return err
				}
				if err := os.WriteFile(path, []byte(redact.Text(c.Secrets().Hide(string(file.Content)))), 0o644); err != nil {
					return err
				}
				written = append(written, path)
			}
			return a.reportFiles(dir, written)
		}),
	}
	requireOut(command, &dir, "the folder to write to")
	return command
}

type filesResult struct {
	Files []string `json:"files"`
}

func (a *app) reportFiles(dir string, written []string) error {
	return a.report(filesResult{written}, func() { a.print("Wrote %s to %s.", ui.Count(len(written), "file"), dir) })
}
