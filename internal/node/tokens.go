package node

import (
	"context"
	"strings"

	"slipway/internal/host"
)

// The search stays on the node, and prints nothing that it has read.
const podsWithTokenScript = `cd -- "$1/pods"
for pod in *; do
	volumes=$pod/volumes/kubernetes.io~projected
	[ -d "$volumes" ] || continue
	if grep -rqF -e "$2" -- "$volumes"; then echo "pod $pod"; else [ $? = 1 ]; fi
done`

// PodsWithToken returns the UIDs of the pods whose projected volumes hold a token with that header.
func PodsWithToken(ctx context.Context, conn host.Conn, kubeletRoot, header string) (uids []string, _ error) {
	out, err := host.Output(ctx, conn, host.Script("pod-tokens", podsWithTokenScript, kubeletRoot, header))
	for line := range strings.Lines(out) {
		if uid, found := strings.CutPrefix(strings.TrimSpace(line), "pod "); found {
			uids = append(uids, uid)
		}
	}
	return uids, err
}
