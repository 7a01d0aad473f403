// Package cli is slipway's command line: flags, prompts, output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"slipway/internal/fail"
	"slipway/internal/ui"
	"slipway/internal/wait"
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
	abortOnCrash()
	ctx, stop := handleSignals()
	defer stop()
	// client-go and Helm would otherwise write to standard error behind the redactor's back.
	klog.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.DiscardHandler))

	a := &app{stdin: stdin, stdout: stdout, rawErr: stderr, out: ui.NewTerminal(stdout), progress: ui.NewTerminal(stderr)}
	a.rawOut = a.out.Raw()
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(a.rawOut)
	root.SetErr(a.progress)
	addCompletion(root)
	err := a.executeCommand(wait.WithWatcher(ctx, a.progress.Waits()), root, args)

	lost := a.out.Err()
	if lost == nil {
		return a.finish(ctx, err)
	}
	// Any other code would tell a script that it has the command's result.
	code := exitFailed
	if !errors.Is(err, lost) && a.finish(ctx, err) == exitInterrupted {
		code = exitInterrupted
	}
	a.say("error: %v", fail.Failed.Errorf("the output is incomplete: %w", lost).
		Then("give standard output somewhere that takes all of it, then run the command again"))
	return code
}

// executeCommand runs the command that args name. A panic in it unwinds, which releases the state's lock, and becomes an error.
func (a *app) executeCommand(ctx context.Context, root *cobra.Command, args []string) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fail.Recovered(value).Failure()
		}
	}()
	if err := refuseRepeatedFlags(root, args); err != nil {
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started && !fail.HasNext(err) {
		return fail.Invalid.Errorf("%w", err).Then("see `%s --help`", command.CommandPath())
	}
	return err
}

// finish reports how the command ended, and returns the exit code for that.
func (a *app) finish(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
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
