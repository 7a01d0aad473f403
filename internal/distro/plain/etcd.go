package plain

import (
	"maps"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

func etcd(c *distro.Cluster, n *distro.Node) node.Service {
	id := base.NewIdentity(c, n, "etcd/server", base.EtcdRequest(n))
	clientURL, peerURL := base.HTTPS(n.PrivateAddress, base.EtcdClientPort), base.HTTPS(n.PrivateAddress, base.EtcdPeerPort)
	flags := config.Args{
		"name":     n.Name,
		"data-dir": base.EtcdDataDir,

		"listen-client-urls":    clientURL + "," + base.HTTPS("127.0.0.1", base.EtcdClientPort),
		"advertise-client-urls": clientURL,
		"cert-file":             id.Cert,
		"key-file":              id.Key,
		"trusted-ca-file":       base.CAPath(pki.EtcdCA),
		"client-cert-auth":      "true",

		"listen-peer-urls":            peerURL,
		"initial-advertise-peer-urls": peerURL,
		"peer-cert-file":              id.Cert,
		"peer-key-file":               id.Key,
		"peer-trusted-ca-file":        base.CAPath(pki.EtcdCA),
		"peer-client-cert-auth":       "true",

		"listen-metrics-urls": base.EtcdMetricsURL,
		"snapshot-count":      "10000",
	}
	maps.Copy(flags, base.EtcdFounding(c))
	disruption := "one etcd member is away for a few seconds; the others keep quorum"
	if len(c.With(config.Etcd)) < 3 {
		disruption = "etcd loses quorum, so the API is away for a few seconds"
	}
	return component{
		name: distro.Etcd, version: c.Versions.Etcd, description: "etcd",
		flags: flags, extra: c.Config.Kubernetes.ExtraArgs.Etcd,
		files:    append(id.Files, base.CA(c, pki.EtcdCA)),
		settings: []string{"OOMScoreAdjust=-999", "LimitNOFILE=65536"},
	}.service(c, n, node.Service{Probe: base.EtcdMetricsURL + "/health", Data: base.EtcdDataDir + "/member/wal", Disruption: disruption})
}
