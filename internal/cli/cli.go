// Package cli is slipway's command line: flags, prompts, output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"slipway/internal/fail"
	"slipway/internal/ui"
)

const (
	exitFailed      = 1
	exitChanges     = 2
	exitUsage       = 3
	exitLocked      = 4
	exitRefused     = 5
	exitUnhealthy   = 6
	exitInterrupted = 130
)

// exitCode ends the program with that code and no message.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs one command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second Ctrl-C ends the program at once, which is always safe.
	context.AfterFunc(ctx, stop)
	// client-go and Helm would otherwise write to standard error behind the redactor's back.
	klog.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.DiscardHandler))

	a := &app{stdin: stdin, rawOut: stdout, rawErr: stderr, out: ui.NewTerminal(stdout), progress: ui.NewTerminal(stderr)}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(a.progress)
	addCompletion(root)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if !a.started && !fail.HasNext(err) {
		err = fail.Invalid.Errorf("%w", err).Then("see `%s --help`", command.CommandPath())
	}
	if ctx.Err() != nil {
		if !errors.Is(err, context.Canceled) || !fail.HasNext(err) {
			err = errors.New("interrupted")
		}
		a.say("%v", err)
		return exitInterrupted
	}
	a.say("error: %v", err)
	return map[fail.Kind]int{
		fail.Failed: exitFailed, fail.Invalid: exitUsage, fail.Locked: exitLocked, fail.Refused: exitRefused, fail.Unhealthy: exitUnhealthy,
	}[fail.KindOf(err)]
}
