// Package cli is slipway's command line: flags, prompts, output and exit codes.
package cli

import (
	"cmp"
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
	return a.finish(ctx, a.executeCommand(wait.WithWatcher(ctx, a.progress.Waits()), root, args))
}

// executeCommand runs the command that args name. A panic in it unwinds, which releases the state's lock, and becomes an error.
func (a *app) executeCommand(ctx context.Context, root *cobra.Command, args []string) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fail.Recovered(value).Failure()
		}
	}()
	a.root = root
	a.failsInJSON = asksForJSON(root, args)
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
	end := a.endingOf(ctx, err)
	failed := a.describe(end)
	lost := cmp.Or(a.writeResult(failed), a.out.Err())
	switch {
	case end.err == nil:
	case lost != nil && errors.Is(err, lost):
		// The lost output is the only failure, and is reported below.
	case end.code == exitInterrupted:
		a.say("%v", end.err)
	default:
		a.say("error: %v", end.err)
	}
	if lost == nil {
		a.writeFailure(failed)
		return end.code
	}
	a.say("error: %v", fail.Failed.Errorf("the output is incomplete: %w", lost).
		Then("give standard output somewhere that takes all of it, then run the command again"))
	if end.code == exitInterrupted {
		return exitInterrupted
	}
	// Any other code would tell a script that it has the command's result.
	return exitFailed
}
