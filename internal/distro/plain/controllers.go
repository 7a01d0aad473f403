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

func controllerManager(c *distro.Cluster, n *distro.Node) node.Service {
	flags := config.Args{
		"cluster-name":                     c.Config.Name,
		"controllers":                      "*,tokencleaner",
		"cluster-cidr":                     c.Config.Network.Pods.String(),
		"service-cluster-ip-range":         c.Config.Network.Services.String(),
		"allocate-node-cidrs":              strconv.FormatBool(c.Config.Network.CNI != config.CNIBuiltin),
		"root-ca-file":                     base.CAPath(pki.ClusterCA),
		"cluster-signing-cert-file":        base.SigningCAPath,
		"cluster-signing-key-file":         base.CAKeyPath(pki.ClusterCA),
		"service-account-private-key-file": base.ServiceAccountKeyPath,
		"use-service-account-credentials":  "true",
		// At the default of 20, making each controller's account holds up the first pods for seconds.
		"kube-api-qps": "100", "kube-api-burst": "200",
	}
	return leaderElected(c, n, distro.ControllerManager, base.ControllerManagerPort, base.Component{
		Description: "Kubernetes controller manager", Flags: base.WithVolumePluginDir(n, flags), Extra: c.Config.Kubernetes.ExtraArgs.ControllerManager,
		Files: append(base.Signing(c), base.ServiceAccountKey(c)),
	})
}

func scheduler(c *distro.Cluster, n *distro.Node) node.Service {
	return leaderElected(c, n, distro.Scheduler, base.SchedulerPort, base.Component{
		Description: "Kubernetes scheduler", Flags: config.Args{}, Extra: c.Config.Kubernetes.ExtraArgs.Scheduler,
	})
}

// leaderElected completes a component that talks to its own node's API server and serves only on loopback.
func leaderElected(c *distro.Cluster, n *distro.Node, name string, port int, p base.Component) node.Service {
	p.Name = name
	p.Version = c.Versions.Kubernetes
	// This is the score of a critical pod, so the kernel ends workloads first when memory runs out.
	p.Settings = []string{"OOMScoreAdjust=-997"}
	short := strings.TrimPrefix(name, "kube-")
	id := base.NewIdentity(c, n, short, pki.Request{
		Signer: pki.ClusterCA, CommonName: "system:" + p.Name, Names: []string{"localhost", "127.0.0.1"}, Server: true, Client: true,
	})
	kubeconfig := id.Kubeconfig("/etc/kubernetes/"+short+".conf", base.LocalAPI(c))
	p.Files = append(append(id.Files, p.Files...), base.CA(c, pki.ClusterCA), kubeconfig)
	maps.Copy(p.Flags, base.WithGates(config.Args{
		"bind-address":              "127.0.0.1",
		"tls-cert-file":             id.Cert,
		"tls-private-key-file":      id.Key,
		"kubeconfig":                kubeconfig.Path,
		"authentication-kubeconfig": kubeconfig.Path,
		"authorization-kubeconfig":  kubeconfig.Path,
		"profiling":                 "false",
	}, c.Config.Kubernetes.FeatureGates))
	return p.Service(c, n, base.LeaderElectedRole(port))
}
