package node

import (
	_ "embed"

	"slipway/internal/host"
)

var (
	//go:embed redirect.sh
	redirectScript string
	//go:embed clear-pods.sh
	clearPodsScript string
)

// Redirect sends a machine's own TCP connections for one host:port to another.
type Redirect struct{ From, To string }

// SetRedirects returns the command that makes these the machine's only redirects, until it restarts.
// Their connections come from the source address.
func SetRedirects(source string, redirects []Redirect) host.Cmd {
	args := []string{source}
	for _, r := range redirects {
		args = append(args, r.From, r.To)
	}
	return script("redirect", redirectScript, args...)
}

// ClearPods returns the command that removes a node's static pods, even if its kubelet would not stop them.
// It restarts the kubelet. The next Install of each starts it again.
func ClearPods(manifestDir, node string, pods []*Service) host.Cmd {
	args := []string{manifestDir, node}
	for _, pod := range pods {
		args = append(args, pod.Name)
	}
	return script("clear-pods", clearPodsScript, args...)
}
