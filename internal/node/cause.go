package node

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/host"
	"slipway/internal/redact"
)

// searchedLines reaches past the usage text or the stack trace with which a program may end.
const searchedLines = 300

// lastTwoPodLogsScript prints the older first, since the newest may be that of a container which has yet to fail.
const lastTwoPodLogsScript = `if [ -z "$logs" ]; then
	journalctl --unit kubelet --lines 2000 --output cat --no-pager | grep -F -- "$1" | tail -n "$2"
else
	for log in $(echo "$logs" | head -n 2 | tac); do tail -n "$2" "$log" | cut -d' ' -f4-; done
fi`

var (
	// tellingLines are the kinds of line that may say why a program ended, the most telling first.
	tellingLines = []*regexp.Regexp{
		// What klog, zap, logrus, Go's runtime and flags, containerd, HAProxy and systemd write as a program gives up.
		regexp.MustCompile(`"command failed"|^F\d{4} |"level":"(fatal|panic)"|level=fatal|^(panic|fatal error|Error|containerd): |` +
			`^flag provided but not defined|\[ALERT\]|: Failed at step |address already in use`),
		regexp.MustCompile(`OOM killer|: Main process exited, code=(killed|dumped)`),
		regexp.MustCompile(`^E\d{4} |"level":"error"|level=error`),
	}
	// runEnded is systemd's last word on one run of a unit.
	runEnded = regexp.MustCompile(`\.service: (Failed with result|Deactivated successfully|Succeeded)`)
	// fromSystemd matches systemd's own account of a unit, which says that it ended and not why.
	fromSystemd = regexp.MustCompile(`^\S+\.service: |^(Start|Stopp)(ed|ing) |^Failed to start `)
)

// WhyEnded returns the line of a daemon's log that tells the most about its last exit, or "" if the log cannot be read.
// daemon is a unit, or the name of a static pod.
func WhyEnded(ctx context.Context, conn host.Conn, daemon string) string {
	lines := strconv.Itoa(searchedLines)
	cmd := host.Script("pod-log", listLogsScript+lastTwoPodLogsScript, daemon, lines)
	if strings.HasSuffix(daemon, ".service") {
		cmd = host.Command("journalctl", "--unit", daemon, "--lines", lines, "--output", "cat", "--no-pager", "--quiet")
	}
	log, _ := host.Output(ctx, conn, cmd)
	return TellingLine(log)
}

// TellingLine picks the line that best says why a program ended, and takes any credentials out of it.
func TellingLine(log string) string {
	var lines []string
	for line := range strings.Lines(redact.Log(log)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	lines = lastEndedRun(lines)
	for _, kind := range tellingLines {
		if line := lastThat(lines, kind.MatchString); line != "" {
			return shorten(line)
		}
	}
	own := lastThat(lines, func(line string) bool { return !fromSystemd.MatchString(line) })
	return shorten(cmp.Or(own, lastThat(lines, runEnded.MatchString)))
}

// lastEndedRun leaves out a unit's earlier runs, which may have failed for other reasons, and one that is still going.
func lastEndedRun(lines []string) []string {
	run, start := lines, 0
	for i, line := range lines {
		if runEnded.MatchString(line) {
			run = lines[start : i+1]
			start = i + 1
		}
	}
	return run
}

func lastThat(lines []string, matches func(string) bool) string {
	for _, line := range slices.Backward(lines) {
		if matches(line) {
			return line
		}
	}
	return ""
}
