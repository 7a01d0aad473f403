package distro

import "strings"

// EtcdPeer returns the host:port of EtcdPeerURL.
func EtcdPeer(address string) string { return strings.TrimPrefix(EtcdPeerURL(address), "https://") }
