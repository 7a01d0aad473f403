package cli

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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
	command.RunE = a.onCluster(cluster.Options{StateCheck: cluster.WarnOfOldState}, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		line := strings.Join(args[1:], " ")
		if len(args) > 2 {
			line = host.Quote(args[1:])
		}
		if !command.Flags().Changed("timeout") {
			ctx = command.Context()
		}
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		stdout := a.stdout
		if !isTerminal(stdout) {
			stdout = stopOnFailure{a.rawOut, stop}
		}
		status, err := c.Shell(ctx, strings.ToLower(args[0]), line, a.stdin, stdout, a.rawErr)
		if err == nil && status != 0 {
			return exitCode(status)
		}
		return err
	})
	return command
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// stopOnFailure ends the session once a write fails. A command whose output is no longer read would block on the node for good.
type stopOnFailure struct {
	to   io.Writer
	stop context.CancelCauseFunc
}

func (w stopOnFailure) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if err != nil {
		w.stop(err)
	}
	return n, err
}
