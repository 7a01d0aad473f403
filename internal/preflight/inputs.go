package preflight

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/node"
)

// inputs refuses settings that name a file which the node will not have. The component would exit at its next start.
func (e *examiner) inputs() {
	for _, input := range e.Lacks {
		e.refuse(
			fmt.Sprintf("%s names %s, which is neither among the files of pool %s nor on the host", input.Setting, input.Path, e.Pool.Name),
			"add it to that pool's files, or correct the setting")
	}
}

// inLocalImage starts the paths at which the local provider's image may have something for a component to read.
var inLocalImage = []string{"/dev/", "/proc/", "/run/", "/usr/", "/bin", "/etc/ssl/", "/etc/hosts", "/etc/resolv.conf"}

// LocalLacks returns the services' inputs that a machine of the local provider is sure to lack, before it exists.
func LocalLacks(services []node.Service) []node.Input {
	return slices.DeleteFunc((&node.Observed{}).Lacks(services), func(input node.Input) bool {
		return slices.ContainsFunc(inLocalImage, func(prefix string) bool { return strings.HasPrefix(input.Path, prefix) })
	})
}

// Unmade judges machines that do not exist yet, of which only the inputs that they will lack are known.
func (r *Report) Unmade(hosts []Host) {
	for _, h := range hosts {
		(&examiner{Host: h, report: r}).inputs()
	}
}
