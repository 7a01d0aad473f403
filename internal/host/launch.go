package host

import (
	"bytes"
	"io"
	"strings"
)

// launcher is the only text that the user's login shell ever parses, and it means the same to sh, fish
// and tcsh. The real command follows as the first line of standard input.
const launcher = `exec /bin/sh -c '` + evalLine + `'`

const evalLine = `IFS= read -r line && eval "$(printf %b "$line")"`

const searchPath = "/usr/local/sbin:/usr/local/bin:/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// marker is a line that divides what belongs to the login from what belongs to the command.
const marker = "slipway-command-starts-here"

// launchLine encodes argv for the launcher, in an environment that does not depend on the login's.
func launchLine(argv []string) string {
	command := "umask 022; echo " + marker + " >&2; echo " + marker + "; exec /usr/bin/env LC_ALL=C PATH=" + searchPath + " " + Quote(argv)
	return strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(command) + "\n"
}

// Quote joins argv so that a POSIX shell reads the same words back.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// afterMarker passes on a command's output, and holds back what start-up files and sudo print before it.
type afterMarker struct {
	out     io.Writer
	before  tail
	started bool
}

func (a *afterMarker) Write(p []byte) (int, error) {
	rest := p
	if !a.started {
		seen := append(a.before.kept, p...)
		a.before.kept = nil
		_, rest, a.started = bytes.Cut(seen, []byte(marker+"\n"))
		if !a.started {
			_, _ = a.before.Write(seen)
		}
	}
	if len(rest) > 0 && a.out != nil {
		if _, err := a.out.Write(rest); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
