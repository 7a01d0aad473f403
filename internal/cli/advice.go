package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fail"
)

// The commands that slipway advises must work on the same cluster as the run that advises them.

// clusterFlags returns the flags with which another command gets this run's cluster, or "" if it needs none.
func (a *app) clusterFlags() string {
	var flags []string
	if a.file != defaultFile {
		flags = append(flags, "-f "+fail.Quote(a.file))
	}
	if a.workspace != os.Getenv("SLIPWAY_WORKSPACE") {
		flags = append(flags, "--workspace "+fail.Quote(a.workspace))
	}
	return strings.Join(flags, " ")
}

// commandLine returns a slipway command that works on this run's cluster.
func (a *app) commandLine(command string) string {
	name, rest, _ := strings.Cut(command, " ")
	parts := []string{"slipway", name, a.clusterFlags(), rest}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// advisedCommand matches the start of a slipway command between backquotes.
var advisedCommand = regexp.MustCompile("`slipway [a-z-]+")

// forThisCluster gives each command in the advice this run's file and workspace.
func (a *app) forThisCluster(advice string) string {
	return advisedCommand.ReplaceAllStringFunc(advice, func(start string) string {
		return "`" + a.commandLine(strings.TrimPrefix(start, "`slipway "))
	})
}

// completeAdvice adds to an error's advice the flags that name the cluster, and gives advice to a file's error that has none.
func (a *app) completeAdvice(err error) error {
	_, next := fail.Split(err.Error())
	if unusable, ok := errors.AsType[*fs.PathError](err); ok && next == "" {
		return fmt.Errorf("%w%scheck that the folder of %s exists, has room, and is yours to use", err, fail.NextPrefix, unusable.Path)
	}
	flags := a.clusterFlags()
	if flags != "" && a.namesClusterCommand(next) && !strings.Contains(next, flags) {
		return fmt.Errorf("%w%sadd %s to each slipway command above", err, fail.NextPrefix, flags)
	}
	return err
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
