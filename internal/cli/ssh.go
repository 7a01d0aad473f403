package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/host"
)

func (a *app) sshCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "ssh NODE [-- COMMAND...]",
		Short: "Open a shell on a node, or run a command there",
		Long: "Open a shell on a node, or run a command there and exit with its status. A single argument is\n" +
			"a shell command line; several are passed on word for word.",
		Example: "  slipway ssh cp-1\n  slipway ssh work-2 -- journalctl -u kubelet -n 50",
		Args:    cobra.MinimumNArgs(1),
	}
	command.RunE = a.onCluster(cluster.Options{}, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		line := strings.Join(args[1:], " ")
		if len(args) > 2 {
			line = host.Quote(args[1:])
		}
		if !command.Flags().Changed("timeout") {
			ctx = command.Context()
		}
		status, err := c.Shell(ctx, strings.ToLower(args[0]), line, a.stdin, a.rawOut, a.rawErr)
		if err == nil && status != 0 {
			return exitCode(status)
		}
		return err
	})
	return command
}
