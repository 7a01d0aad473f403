package host

import "strings"

// launcher is the only text that the user's login shell ever parses, and it means the same to sh, fish
// and tcsh. The real command follows as the first line of standard input.
const launcher = `exec /bin/sh -c 'IFS= read -r line && eval "$(printf %b "$line")"'`

const searchPath = "/usr/local/sbin:/usr/local/bin:/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// launchLine encodes argv for the launcher, in an environment that does not depend on the login's.
func launchLine(argv []string) string {
	command := "umask 022; exec /usr/bin/env LC_ALL=C PATH=" + searchPath + " " + Quote(argv)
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
