package cli

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
)

// tunnelTTL bounds the kubeconfig that a killed tunnel would leave behind.
const tunnelTTL = 24 * time.Hour

func (a *app) tunnelCommand() *cobra.Command {
	var port uint16
	command := &cobra.Command{
		Use:   "tunnel [-- COMMAND...]",
		Short: "Reach the API over SSH, for kubectl and other tools",
		Long: "Listen on loopback and carry connections over SSH to a ready API server. With a command, run it with\n" +
			"KUBECONFIG set to an administrator's, and exit with its status. Without one, serve until interrupted.",
		Example: "  slipway tunnel -- kubectl get nodes\n  slipway tunnel --port 6443",
	}
	command.RunE = a.onCluster(cluster.Options{}, func(ctx context.Context, c *cluster.Cluster, argv []string) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
		if err != nil {
			return fail.Failed.Errorf("%w", err).Then("choose another --port, or leave it out")
		}
		defer func() { _ = listener.Close() }()
		tunnel, err := c.OpenTunnel(ctx)
		if err != nil {
			return err
		}
		dir, err := os.MkdirTemp("", "slipway-tunnel-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		opened := openTunnel{Server: "https://" + listener.Addr().String(), Kubeconfig: filepath.Join(dir, "kubeconfig")}
		if err := opened.writeKubeconfig(c); err != nil {
			return err
		}
		if !command.Flags().Changed("timeout") {
			ctx = command.Context()
		}
		serve := func(ctx context.Context) error {
			return tunnel.Serve(ctx, listener, func(err error) { a.say("warning: %v", err) })
		}
		if len(argv) > 0 {
			return a.runBeside(ctx, serve, opened, argv)
		}
		if err := a.report(opened, func() { a.print("export KUBECONFIG=%s", opened.Kubeconfig) }); err != nil {
			return err
		}
		a.say("The API is at %s until you press Ctrl-C.", opened.Server)
		return serve(ctx)
	})
	command.Flags().Uint16Var(&port, "port", 0, "the port to listen on (default: any free one)")
	return command
}

type openTunnel struct {
	Server     string `json:"server"`
	Kubeconfig string `json:"kubeconfig"`
}

func (t openTunnel) writeKubeconfig(c *cluster.Cluster) error {
	access, err := c.Kubeconfig("", nil, tunnelTTL)
	if err != nil {
		return err
	}
	access.Server = t.Server
	text, err := access.YAML()
	if err != nil {
		return err
	}
	return os.WriteFile(t.Kubeconfig, text, 0o600)
}

// runBeside serves for as long as the command runs. Ctrl-C is the command's to handle: it may be a shell.
func (a *app) runBeside(ctx context.Context, serve func(context.Context) error, tunnel openTunnel, argv []string) error {
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	if deadline, bounded := ctx.Deadline(); bounded {
		serving, stop = context.WithDeadline(serving, deadline)
		defer stop()
	}
	child := exec.CommandContext(serving, argv[0], argv[1:]...)
	child.Env = append(os.Environ(), "KUBECONFIG="+tunnel.Kubeconfig)
	child.Stdin, child.Stdout, child.Stderr = a.stdin, a.rawOut, a.rawErr
	if err := child.Start(); err != nil {
		return fail.Invalid.Errorf("%w", err).Then("give a program that is on PATH")
	}
	defer relaySignals(child.Process)()
	served := make(chan error, 1)
	go func() { served <- serve(serving) }()
	err := child.Wait()
	stop()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		err = exitCode(exit.ExitCode())
	}
	return errors.Join(err, <-served)
}

// relaySignals passes on those that a terminal does not already send to the whole process group.
func relaySignals(process *os.Process) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for received := range signals {
			if received != os.Interrupt {
				_ = process.Signal(received)
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
