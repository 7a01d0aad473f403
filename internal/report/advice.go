package report

import (
	"regexp"

	"slipway/internal/host"
)

const (
	runApply       = "run `slipway apply`"
	correctLogLine = "correct what the log line names, on the host or in the cluster file, and " + runApply
)

var (
	plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	plainLine = regexp.MustCompile(`^[\w@%+=:,./ -]+$`)
)

// onNode returns, between backquotes, the command that runs a shell's command line on the node.
func onNode(name, line string) string {
	if !plainLine.MatchString(line) {
		line = host.Quote([]string{line})
	}
	return "`slipway ssh " + name + " -- " + line + "`"
}

// shellWord quotes a path only if a shell needs that.
func shellWord(path string) string {
	if plainWord.MatchString(path) {
		return path
	}
	return host.Quote([]string{path})
}

// openPort is the advice for traffic that does not get through.
func openPort(node, traffic string) string {
	return "let " + traffic + " through, in the hosts' firewalls and in the network's; " + onNode(node, "nft list ruleset") + " shows this host's"
}
