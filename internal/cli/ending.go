package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"slipway/internal/fail"
)

// ending is how a command has ended.
type ending struct {
	code int
	// err is nil after a success, and where the exit code says it all.
	err error
	// kind is the code's name in JSON, and usualNext the advice there for an error that has none.
	kind, usualNext string
}

// endingOf classifies the error with which a command has returned.
func (a *app) endingOf(ctx context.Context, err error) ending {
	if err == nil {
		return ending{}
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return ending{code: int(code)}
	}
	if ctx.Err() != nil {
		if !errors.Is(err, context.Canceled) || !fail.HasNext(err) {
			err = errors.New("interrupted")
		}
		return ending{code: exitInterrupted, err: a.completeAdvice(err), kind: "interrupted", usualNext: "run the same command again"}
	}
	end := map[fail.Kind]ending{
		fail.Failed:    {code: exitFailed, kind: "failed", usualNext: "fix the cause, then run the same command again"},
		fail.Invalid:   {code: exitUsage, kind: "invalid", usualNext: "correct the file or the command line"},
		fail.Locked:    {code: exitLocked, kind: "locked", usualNext: "wait for the other run to end"},
		fail.Refused:   {code: exitRefused, kind: "refused", usualNext: "fix the cause, then run the same command again"},
		fail.Unhealthy: {code: exitUnhealthy, kind: "unhealthy", usualNext: "see `slipway status`"},
	}[fail.KindOf(err)]
	end.err = a.completeAdvice(err)
	return end
}

// completeAdvice adds what only the command line knows.
func (a *app) completeAdvice(err error) error {
	_, next := fail.Split(err.Error())
	if unusable, ok := errors.AsType[*fs.PathError](err); ok && next == "" {
		return fmt.Errorf("%w%scheck that the folder of %s exists, has room, and is yours to use", err, fail.NextPrefix, unusable.Path)
	}
	// Without these flags, a command in the advice would work on another cluster.
	flags := a.clusterFlags()
	if flags != "" && a.namesClusterCommand(next) && !strings.Contains(next, flags) {
		return fmt.Errorf("%w%sadd %s to each slipway command above", err, fail.NextPrefix, flags)
	}
	return err
}

// clusterFlags returns those of the command line's flags that chose the cluster.
func (a *app) clusterFlags() string {
	var words []string
	if a.file != defaultFile {
		words = append(words, "-f "+fail.Quote(a.file))
	}
	if a.root.PersistentFlags().Changed("workspace") {
		words = append(words, "--workspace "+fail.Quote(a.workspace))
	}
	return strings.Join(words, " ")
}

// namesClusterCommand reports whether the advice names a command that reads the cluster file, and gives it none.
func (a *app) namesClusterCommand(advice string) bool {
	for _, command := range a.root.Commands() {
		readsFile := !slices.Contains([]string{"identity", "schema", "version", "completion", "help"}, command.Name())
		hasOwnFile := strings.Contains(advice, command.CommandPath()+" -f ")
		if a.started && readsFile && !hasOwnFile && strings.Contains(advice, command.CommandPath()) {
			return true
		}
	}
	return false
}
