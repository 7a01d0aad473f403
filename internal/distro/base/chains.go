package base

import (
	_ "embed"

	"slipway/internal/node"
)

//go:embed empty-chains.sh
var emptyChainsScript string

// SetAsideEmptyChains returns a script that must run before kube-proxy restarts, and its command. An API server's
// endpoint goes and comes back at just such times.
func SetAsideEmptyChains() (node.File, []string) {
	const path = "/etc/slipway/empty-chains.sh"
	return node.Text(path, Header+proxyToolsScript+"\n"+emptyChainsScript), []string{"/bin/sh", path}
}
