package kubeadm

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

const (
	apiVersion = "kubeadm.k8s.io/v1beta4"
	configDir  = "/etc/kubernetes/kubeadm"
)

// These are the fields of kubeadm's configuration that slipway sets. Upstream's types cannot be imported.

type initConfiguration struct {
	APIVersion       string           `json:"apiVersion"`
	Kind             string           `json:"kind"`
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens"`
	LocalAPIEndpoint struct {
		AdvertiseAddress string `json:"advertiseAddress"`
		BindPort         int    `json:"bindPort"`
	} `json:"localAPIEndpoint"`
	NodeRegistration struct {
		Name      string `json:"name"`
		CRISocket string `json:"criSocket"`
	} `json:"nodeRegistration"`
	Patches struct {
		Directory string `json:"directory"`
	} `json:"patches,omitzero"`
}

type bootstrapToken struct {
	TTL string `json:"ttl"`
}

type clusterConfiguration struct {
	APIVersion           string     `json:"apiVersion"`
	Kind                 string     `json:"kind"`
	ClusterName          string     `json:"clusterName"`
	KubernetesVersion    string     `json:"kubernetesVersion"`
	ControlPlaneEndpoint string     `json:"controlPlaneEndpoint,omitempty"`
	Networking           networking `json:"networking"`
	APIServer            component  `json:"apiServer,omitzero"`
	ControllerManager    component  `json:"controllerManager,omitzero"`
	Scheduler            component  `json:"scheduler,omitzero"`
	Etcd                 etcd       `json:"etcd,omitzero"`
	DNS                  addon      `json:"dns"`
	Proxy                addon      `json:"proxy"`
}

type networking struct {
	PodSubnet     string `json:"podSubnet"`
	ServiceSubnet string `json:"serviceSubnet"`
	DNSDomain     string `json:"dnsDomain"`
}

type component struct {
	CertSANs     []string `json:"certSANs,omitempty"`
	ImageTag     string   `json:"imageTag,omitempty"`
	ExtraArgs    []arg    `json:"extraArgs,omitempty"`
	ExtraVolumes []volume `json:"extraVolumes,omitempty"`
}

type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type etcd struct {
	Local    *component    `json:"local,omitempty"`
	External *externalEtcd `json:"external,omitempty"`
}

type externalEtcd struct {
	Endpoints []string `json:"endpoints"`
	CAFile    string   `json:"caFile"`
	CertFile  string   `json:"certFile"`
	KeyFile   string   `json:"keyFile"`
}

type addon struct {
	Disabled bool `json:"disabled"`
}

// literal keeps the kubelet from expanding $(NAME) and $$ in a container's arguments.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// args lays the user's flags over slipway's.
func args(ours, users config.Args) []arg {
	flags := config.Args{}
	maps.Copy(flags, ours)
	maps.Copy(flags, users)
	var list []arg
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		list = append(list, arg{name, literal(flags[name])})
	}
	return list
}

// outline is the configuration without any component's settings.
func outline(c *distro.Cluster) clusterConfiguration {
	network := c.Config.Network
	return clusterConfiguration{
		APIVersion: apiVersion, Kind: "ClusterConfiguration",
		ClusterName: c.Config.Name, KubernetesVersion: "v" + c.Versions.Kubernetes,
		Networking: networking{network.Pods.String(), network.Services.String(), network.Domain},
		// slipway applies both add-ons itself, under kubeadm's names, so that their drift shows in the plan.
		DNS: addon{Disabled: true}, Proxy: addon{Disabled: true},
	}
}

// whole is the configuration that the cluster publishes, for kubeadm's own commands to read.
func whole(c *distro.Cluster, n *distro.Node) clusterConfiguration {
	kubernetes := c.Config.Kubernetes
	gated := func(flags config.Args) config.Args {
		flags["profiling"] = "false"
		return base.WithGates(flags, kubernetes.FeatureGates)
	}
	cfg := outline(c)
	cfg.ControlPlaneEndpoint = c.JoinEndpoints()[0]
	cfg.APIServer.CertSANs = slices.Compact(slices.Sorted(slices.Values(base.APIServerRequest(c).Names)))
	cfg.APIServer.ExtraArgs = args(gated(base.APIServerHardening()), base.APIServerExtraArgs(c))
	cfg.ControllerManager.ExtraArgs = args(gated(base.WithVolumePluginDir(n, config.Args{
		"allocate-node-cidrs":       strconv.FormatBool(c.Config.Network.CNI != config.CNIBuiltin),
		"cluster-signing-cert-file": base.SigningCAPath,
	})), kubernetes.ExtraArgs.ControllerManager)
	cfg.Scheduler.ExtraArgs = args(gated(config.Args{}), kubernetes.ExtraArgs.Scheduler)
	cfg.APIServer.ExtraVolumes = mounted(c.Config, n.Pool, kubernetes.ExtraArgs.APIServer)
	cfg.ControllerManager.ExtraVolumes = mounted(c.Config, n.Pool, kubernetes.ExtraArgs.ControllerManager)
	cfg.Scheduler.ExtraVolumes = mounted(c.Config, n.Pool, kubernetes.ExtraArgs.Scheduler)
	if stacked(n) {
		cfg.Etcd.Local = localEtcd(c, nil)
		return cfg
	}
	const client = base.PKIDir + "/apiserver-etcd-client"
	cfg.Etcd.External = &externalEtcd{base.EtcdMembers(c), base.CAPath(pki.EtcdCA), client + ".crt", client + ".key"}
	return cfg
}

func localEtcd(c *distro.Cluster, flags config.Args) *component {
	return &component{ImageTag: c.Versions.Etcd + "-0", ExtraArgs: args(flags, c.Config.Kubernetes.ExtraArgs.Etcd)}
}

// configFile renders what one of kubeadm's phases reads on the node, followed by any further documents.
func configFile(c *distro.Cluster, n *distro.Node, name string, cfg clusterConfiguration, more ...string) (node.File, error) {
	// kubeadm insists on making a first token. This one has expired before anyone could use it.
	init := initConfiguration{APIVersion: apiVersion, Kind: "InitConfiguration", BootstrapTokens: []bootstrapToken{{TTL: "1s"}}}
	init.LocalAPIEndpoint.AdvertiseAddress, init.LocalAPIEndpoint.BindPort = n.PrivateAddress, c.Config.Kubernetes.API.Port
	init.NodeRegistration.Name, init.NodeRegistration.CRISocket = n.Name, base.RuntimeEndpoint
	if name == distro.Etcd {
		init.Patches.Directory = patchesDir
	}
	first, err := yaml.Marshal(init)
	if err != nil {
		return node.File{}, err
	}
	second, err := yaml.Marshal(cfg)
	return node.Text(configDir+"/"+name+".yaml", base.Header+strings.Join(append([]string{string(first), string(second)}, more...), "---\n")), err
}
