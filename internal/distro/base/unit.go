// Package base renders the parts of a node that distributions share.
package base

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/node"
)

// Header opens every file whose format has comments.
const Header = "# Written by slipway. The next apply undoes changes made here.\n"

// Unit is a systemd service.
type Unit struct {
	Name, Description string
	// After orders units at boot. Nothing is ever required, so stopping one of slipway's units stops no other.
	After []string
	// Settings are lines of the [Service] section.
	Settings []string
}

// Daemon returns the settings of a service that runs for good, retrying while its peers start.
func Daemon(kind string, argv []string, more ...string) []string {
	return append([]string{"Type=" + kind, Exec("ExecStart=", argv...), "Restart=always", "RestartSec=1"}, more...)
}

// Once returns the settings of a service that runs its lines once each boot.
func Once(lines ...string) []string {
	return append([]string{"Type=oneshot", "RemainAfterExit=yes", "TimeoutStartSec=60"}, lines...)
}

// File renders the unit.
func (u Unit) File() node.File {
	after := strings.Join(append([]string{"network-online.target"}, u.After...), " ")
	return node.Text("/etc/systemd/system/"+u.Name, fmt.Sprintf(`%s[Unit]
Description=%s
Wants=network-online.target
After=%s
StartLimitIntervalSec=0

[Service]
%s

[Install]
WantedBy=multi-user.target
`, Header, u.Description, after, strings.Join(u.Settings, "\n")))
}

var (
	plainWord        = regexp.MustCompile(`^[\w@%$+=:,./\[\]-]+$`)
	quotedEscapes    = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
	specifierEscapes = strings.NewReplacer("%", "%%", "$", "$$")
)

// Exec renders a command line that systemd reads back word for word, expanding nothing.
// Each flag gets a line of its own, so that a diff shows just the one that changed.
func Exec(prefix string, argv ...string) string {
	var b strings.Builder
	b.WriteString(prefix)
	for i, word := range argv {
		switch {
		case i > 0 && strings.HasPrefix(word, "--"):
			b.WriteString(" \\\n  ")
		case i > 0:
			b.WriteString(" ")
		}
		if !plainWord.MatchString(word) {
			word = `"` + quotedEscapes.Replace(word) + `"`
		}
		b.WriteString(specifierEscapes.Replace(word))
	}
	return b.String()
}

// Argv returns the program with slipway's flags, sorted, and the user's laid over them.
func Argv(program string, ours, users config.Args) []string {
	flags := config.Args{}
	maps.Copy(flags, ours)
	maps.Copy(flags, users)
	argv := []string{program}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		argv = append(argv, "--"+name+"="+flags[name])
	}
	return argv
}

// WithGates adds the feature-gates flag, if there are gates.
func WithGates(flags config.Args, gates map[string]bool) config.Args {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		list = append(list, fmt.Sprintf("%s=%t", name, gates[name]))
	}
	if len(list) > 0 {
		flags["feature-gates"] = strings.Join(list, ",")
	}
	return flags
}
