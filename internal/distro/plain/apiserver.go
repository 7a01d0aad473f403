package plain

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

const frontProxyClient = "front-proxy-client"

func apiServer(c *distro.Cluster, n *distro.Node) node.Service {
	kubernetes, network := c.Config.Kubernetes, c.Config.Network
	client := func(name string, signer pki.Signer, commonName string) base.Identity {
		return base.NewIdentity(c, n, name, pki.Request{Signer: signer, CommonName: commonName, Client: true})
	}
	serving := base.NewIdentity(c, n, "apiserver", base.APIServerRequest(c))
	toEtcd := client("apiserver-etcd-client", pki.EtcdCA, "kube-apiserver-etcd-client")
	toKubelets := client("apiserver-kubelet-client", pki.ClusterCA, base.APIServerKubeletClient)
	toExtensions := client(frontProxyClient, pki.FrontProxyCA, frontProxyClient)
	flags := config.Args{
		"advertise-address":        n.PrivateAddress,
		"secure-port":              strconv.Itoa(kubernetes.API.Port),
		"service-cluster-ip-range": network.Services.String(),
		"tls-cert-file":            serving.Cert,
		"tls-private-key-file":     serving.Key,

		"client-ca-file":           base.CAPath(pki.ClusterCA),
		"authorization-mode":       "Node,RBAC",
		"enable-admission-plugins": "NodeRestriction",
		"allow-privileged":         "true",

		"etcd-servers":  strings.Join(base.EtcdServers(c, n), ","),
		"etcd-cafile":   base.CAPath(pki.EtcdCA),
		"etcd-certfile": toEtcd.Cert,
		"etcd-keyfile":  toEtcd.Key,

		"kubelet-client-certificate": toKubelets.Cert,
		"kubelet-client-key":         toKubelets.Key,

		"service-account-issuer":           "https://kubernetes.default.svc." + network.Domain,
		"service-account-key-file":         base.ServiceAccountPublicPath,
		"service-account-signing-key-file": base.ServiceAccountKeyPath,

		"proxy-client-cert-file":             toExtensions.Cert,
		"proxy-client-key-file":              toExtensions.Key,
		"requestheader-client-ca-file":       base.CAPath(pki.FrontProxyCA),
		"requestheader-allowed-names":        frontProxyClient,
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	}
	maps.Copy(flags, base.APIServerHardening())
	if _, given := kubernetes.ExtraArgs.APIServer["authorization-config"]; given {
		// The API server takes one or the other.
		delete(flags, "authorization-mode")
	}
	disruption := "clients move to the other API servers"
	if len(c.With(config.ControlPlane)) == 1 {
		disruption = "the API is away for a few seconds; pods keep running"
	}
	return component{
		name: distro.APIServer, version: c.Versions.Kubernetes, description: "Kubernetes API server",
		flags: base.WithGates(flags, kubernetes.FeatureGates), extra: base.APIServerExtraArgs(c),
		files: slices.Concat(serving.Files, toEtcd.Files, toKubelets.Files, toExtensions.Files, []node.File{
			base.CA(c, pki.ClusterCA), base.CA(c, pki.EtcdCA), base.CA(c, pki.FrontProxyCA),
			base.ServiceAccountKey(c), base.ServiceAccountPublic(c), base.Encryption(c),
		}),
		settings: []string{"OOMScoreAdjust=-997", "LimitNOFILE=65536", "TimeoutStopSec=30"},
	}.service(c, n, node.Service{Needs: []string{distro.Etcd}, Probe: "https://" + base.LocalAPI(c) + "/readyz", Disruption: disruption})
}
