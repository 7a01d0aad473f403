package artifact

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"strings"
)

// scripts/bundle reads the same list.
//
//go:embed node-packages.txt
var nodePackages string

// Host keys and the machine ID are removed so that no two machines share them.
const nodeContainerfile = `FROM docker.io/library/debian:trixie-slim
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends %s \
 && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* /var/lib/dbus/machine-id \
 && : >/etc/machine-id
CMD []
`

// NodeContainerfile defines the local provider's machine: Debian with systemd and sshd, and nothing of Kubernetes.
func NodeContainerfile() []byte {
	return fmt.Appendf(nil, nodeContainerfile, strings.Join(strings.Fields(nodePackages), " "))
}

// nodeVersion changes with the definition, so that an engine never reuses an outdated image.
func nodeVersion() string {
	sum := sha256.Sum256(NodeContainerfile())
	return hex.EncodeToString(sum[:6])
}
