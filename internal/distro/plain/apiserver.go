package plain

import (
	"maps"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

func apiServer(c *distro.Cluster, n *distro.Node) node.Service {
	kubernetes, network := c.Config.Kubernetes, c.Config.Network
	keys := base.NewAPIServerKeys(c, n)
	flags := config.Args{
		"advertise-address":        n.PrivateAddress,
		"secure-port":              strconv.Itoa(kubernetes.API.Port),
		"service-cluster-ip-range": network.Services.String(),
		"tls-cert-file":            keys.Serving.Cert,
		"tls-private-key-file":     keys.Serving.Key,

		"client-ca-file":           base.CAPath(pki.ClusterCA),
		"authorization-mode":       "Node,RBAC",
		"enable-admission-plugins": "NodeRestriction",
		"allow-privileged":         "true",

		"enable-bootstrap-token-auth": "true",

		"etcd-servers":  strings.Join(base.EtcdServers(c, n), ","),
		"etcd-cafile":   base.CAPath(pki.EtcdCA),
		"etcd-certfile": keys.ToEtcd.Cert,
		"etcd-keyfile":  keys.ToEtcd.Key,

		"kubelet-client-certificate": keys.ToKubelets.Cert,
		"kubelet-client-key":         keys.ToKubelets.Key,

		"service-account-issuer":           "https://kubernetes.default.svc." + network.Domain,
		"service-account-key-file":         base.ServiceAccountPublicPath,
		"service-account-signing-key-file": base.ServiceAccountKeyPath,

		"proxy-client-cert-file":             keys.ToExtensions.Cert,
		"proxy-client-key-file":              keys.ToExtensions.Key,
		"requestheader-client-ca-file":       base.CAPath(pki.FrontProxyCA),
		"requestheader-allowed-names":        base.FrontProxyClient,
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	}
	maps.Copy(flags, base.APIServerHardening())
	if _, given := kubernetes.ExtraArgs.APIServer["authorization-config"]; given {
		// The API server takes one or the other.
		delete(flags, "authorization-mode")
	}
	return base.Component{
		Name: distro.APIServer, Version: c.Versions.Kubernetes, Description: "Kubernetes API server",
		Flags: base.WithGates(flags, kubernetes.FeatureGates), Extra: base.APIServerExtraArgs(c),
		Files:    keys.Files,
		Settings: []string{"OOMScoreAdjust=-997", "LimitNOFILE=65536", "TimeoutStopSec=30"},
	}.Service(c, n, base.APIServerRole(c))
}
