package base

import (
	"maps"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// Etcd is a member under systemd.
func Etcd(c *distro.Cluster, n *distro.Node) node.Service {
	id := NewIdentity(c, n, "etcd/server", EtcdRequest(n))
	clientURL, peerURL := HTTPS(n.PrivateAddress, distro.EtcdClientPort), HTTPS(n.PrivateAddress, distro.EtcdPeerPort)
	flags := config.Args{
		"name":     n.Name,
		"data-dir": distro.EtcdDataDir,

		"listen-client-urls":    clientURL + "," + HTTPS("127.0.0.1", distro.EtcdClientPort),
		"advertise-client-urls": clientURL,
		"cert-file":             id.Cert,
		"key-file":              id.Key,
		"trusted-ca-file":       CAPath(pki.EtcdCA),
		"client-cert-auth":      "true",

		"listen-peer-urls":            peerURL,
		"initial-advertise-peer-urls": peerURL,
		"peer-cert-file":              id.Cert,
		"peer-key-file":               id.Key,
		"peer-trusted-ca-file":        CAPath(pki.EtcdCA),
		"peer-client-cert-auth":       "true",

		"listen-metrics-urls": EtcdMetricsURL,
		"snapshot-count":      "10000",
	}
	maps.Copy(flags, InitialClusterFlags(c, n))
	maps.Copy(flags, corruptionCheck(c))
	return Component{
		Name: distro.Etcd, Version: c.Versions.Etcd, Description: "etcd",
		Flags: flags, Extra: c.Config.Kubernetes.ExtraArgs.Etcd,
		Files:    append(id.Files, CA(c, pki.EtcdCA), EtcdGuard()),
		Settings: []string{Exec("ExecStartPre=", CheckEtcdData(EtcdWAL)...), "OOMScoreAdjust=-999", "LimitNOFILE=65536"},
	}.Service(c, n, EtcdRole(c))
}

// corruptionCheck returns the flag with which a starting member compares its data with its peers', before it serves any.
// etcd 3.6 refuses to be given both forms.
func corruptionCheck(c *distro.Cluster) config.Args {
	const before36 = "experimental-initial-corrupt-check"
	if _, usersOwn := c.Config.Kubernetes.ExtraArgs.Etcd[before36]; usersOwn || artifact.Older(c.Versions.Etcd, "3.6.0") {
		return config.Args{before36: "true"}
	}
	return config.Args{"feature-gates": "InitialCorruptCheck=true"}
}
