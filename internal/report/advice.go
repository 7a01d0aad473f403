package report

import (
	"regexp"

	"slipway/internal/fail"
)

const (
	runApply       = "run `slipway apply`"
	correctLogLine = "correct what the log line names, on the host or in the cluster file, and " + runApply
)

// plainLine matches a command line that a shell would pass on as it is.
var plainLine = regexp.MustCompile(`^[\w@%+=:,./ -]+$`)

// onNode returns, between backquotes, the command that runs a shell's command line on the node.
func onNode(name, line string) string {
	if !plainLine.MatchString(line) {
		line = fail.Quote(line)
	}
	return "`slipway ssh " + name + " -- " + line + "`"
}

// openPort is the advice for traffic that does not get through.
func openPort(node, traffic string) string {
	return "let " + traffic + " through, in the hosts' firewalls and in the network's; " + onNode(node, "nft list ruleset") + " shows this host's"
}

// repairNetworkPod is the advice for a node on which another pod network than the builtin one fails.
func repairNetworkPod(node string) string {
	return "repair the pod network's own pod there, which `kubectl get pods -A --field-selector spec.nodeName=" + node + "` shows"
}
