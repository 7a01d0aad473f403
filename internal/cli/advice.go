package cli

import (
	"regexp"
	"strings"
)

// advisedCommand matches the start of a slipway command between backquotes.
var advisedCommand = regexp.MustCompile("`slipway [a-z-]+")

// forThisCluster gives each command in the advice this run's file and workspace. Without them it would work on another cluster.
func (a *app) forThisCluster(advice string) string {
	return advisedCommand.ReplaceAllStringFunc(advice, func(start string) string {
		return "`" + a.commandLine(strings.TrimPrefix(start, "`slipway "))
	})
}
