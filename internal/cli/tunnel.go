package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/atomicfile"
	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/wait"
)

const (
	// tunnelTTL bounds the kubeconfig that a killed tunnel would leave behind.
	tunnelTTL = 24 * time.Hour
	// tunnelRenewal is the age at which a running tunnel writes its kubeconfig again.
	tunnelRenewal = time.Hour
)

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
			warn := func(err error) { a.say("warning: %v", err) }
			ctx, stop := context.WithCancel(ctx)
			var group wait.Group
			group.Go(func() error {
				defer stop()
				keepRenewing(ctx, time.Now, func() error { return opened.writeKubeconfig(c) }, warn)
				return nil
			})
			group.Go(func() error {
				defer stop()
				return tunnel.Serve(ctx, listener, warn)
			})
			return group.Wait()
		}
		if len(argv) > 0 {
			return a.runBeside(ctx, serve, opened, argv)
		}
		if err := a.report(opened, func() { a.print("export KUBECONFIG=%s", opened.Kubeconfig) }); err != nil {
			return err
		}
		// The command does not end by itself.
		if err := a.writeResult(nil); err != nil {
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
	return atomicfile.Write(t.Kubeconfig, text)
}

// keepRenewing calls renew every tunnelRenewal until the context ends, and after a failure every minute.
// It goes by the wall clock, as certificates do: timers stand still while a laptop sleeps.
func keepRenewing(ctx context.Context, now func() time.Time, renew func() error, failed func(error)) {
	wallClock := func() time.Time { return now().Round(0) }
	due := wallClock().Add(tunnelRenewal)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Second):
		}
		if wallClock().Before(due) {
			continue
		}
		due = wallClock().Add(tunnelRenewal)
		if err := renew(); err != nil {
			due = wallClock().Add(time.Minute)
			failed(fmt.Errorf("renewing the tunnel's kubeconfig: %w", err))
		}
	}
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
	child.Stdin, child.Stdout, child.Stderr = a.stdin, a.stdout, a.rawErr
	if err := child.Start(); err != nil {
		return fail.Invalid.Errorf("%w", err).Then("give a program that is on PATH")
	}
	a.lentStdout = true
	defer relaySignals(child.Process)()
	var served wait.Group
	served.Go(func() error {
		defer stop()
		return serve(serving)
	})
	err := child.Wait()
	stop()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		err = exitCode(exit.ExitCode())
	}
	return errors.Join(err, served.Wait())
}
