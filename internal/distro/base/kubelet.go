package base

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/kubeobj"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// Where the kubelet's files live.
const (
	KubeletUnit       = "kubelet.service"
	KubeletConfigPath = "/var/lib/kubelet/config.yaml"
	KubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	StaticPodDir      = "/etc/kubernetes/manifests"
	containerHostPath = "/etc/slipway/container-host.sh"
)

//go:embed container-host.sh
var containerHostScript string

type toggle struct {
	Enabled bool `json:"enabled"`
}

// kubeletSettings are the fields of a KubeletConfiguration that slipway sets. Upstream's type cannot
// serve here: it writes every duration that was left out as 0s.
type kubeletSettings struct {
	Authentication struct {
		Anonymous toggle `json:"anonymous"`
		Webhook   toggle `json:"webhook"`
		X509      struct {
			ClientCAFile string `json:"clientCAFile"`
		} `json:"x509"`
	} `json:"authentication"`
	Authorization struct {
		Mode string `json:"mode"`
	} `json:"authorization"`
	TLSCertFile              string   `json:"tlsCertFile,omitempty"`
	TLSPrivateKeyFile        string   `json:"tlsPrivateKeyFile,omitempty"`
	CgroupDriver             string   `json:"cgroupDriver"`
	ContainerRuntimeEndpoint string   `json:"containerRuntimeEndpoint"`
	ClusterDNS               []string `json:"clusterDNS"`
	ClusterDomain            string   `json:"clusterDomain"`
	StaticPodPath            string   `json:"staticPodPath"`
	ResolvConf               string   `json:"resolvConf,omitempty"`

	SystemReserved map[string]string `json:"systemReserved,omitempty"`
	hostSettings
}

// hostSettings are those that do not depend on how the kubelet is run.
type hostSettings struct {
	APIVersion                  string            `json:"apiVersion"`
	Kind                        string            `json:"kind"`
	FeatureGates                map[string]bool   `json:"featureGates,omitempty"`
	VolumePluginDir             string            `json:"volumePluginDir,omitempty"`
	FailSwapOn                  bool              `json:"failSwapOn"`
	FailCgroupV1                *bool             `json:"failCgroupV1,omitempty"`
	ImageGCHighThresholdPercent int               `json:"imageGCHighThresholdPercent,omitempty"`
	EvictionHard                map[string]string `json:"evictionHard,omitempty"`

	VerifyImagePull             string `json:"imagePullCredentialsVerificationPolicy,omitempty"`
	ShutdownGracePeriod         string `json:"shutdownGracePeriod,omitempty"`
	CriticalShutdownGracePeriod string `json:"shutdownGracePeriodCriticalPods,omitempty"`
}

// KubeletChoices are the user's settings for the kubelet that the host must be made to agree with.
type KubeletChoices struct {
	CgroupDriver string `json:"cgroupDriver"`
	FailSwapOn   bool   `json:"failSwapOn"`
	// ResolvConf is nil if the user leaves it to slipway.
	ResolvConf *string `json:"resolvConf"`
}

// Choices reads them from the file. A flag wins over the configuration, as it does in the kubelet.
func Choices(cfg *config.Cluster) KubeletChoices {
	var choices KubeletChoices
	// The section is either absent or has been checked against the schema.
	_ = json.Unmarshal(cfg.Kubernetes.Kubelet, &choices)
	flags := cfg.Kubernetes.ExtraArgs.Kubelet
	choices.CgroupDriver = cmp.Or(flags["cgroup-driver"], choices.CgroupDriver)
	if on, err := strconv.ParseBool(flags["fail-swap-on"]); err == nil {
		choices.FailSwapOn = on
	}
	if path, given := flags["resolv-conf"]; given {
		choices.ResolvConf = &path
	}
	return choices
}

func (k KubeletChoices) systemdCgroups() bool { return k.CgroupDriver != "cgroupfs" }

func hostSettingsOf(c *distro.Cluster, n *distro.Node) hostSettings {
	s := hostSettings{
		APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration",
		FeatureGates: c.Config.Kubernetes.FeatureGates, VolumePluginDir: VolumePluginDir(n),
		// Swap that returns with a reboot must not stop the kubelet. By default it gives pods none.
		FailSwapOn: false,
	}
	if n.Facts.CgroupV1 {
		s.FailCgroupV1 = new(false)
	}
	if n.Facts.Container {
		// The disk belongs to the container's host; evicting pods would not free it.
		s.ImageGCHighThresholdPercent = 100
		s.EvictionHard = map[string]string{"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}
	}
	if c.Offline && verifiesImagePulls(c) {
		// After one pod's failed pull of a bundled image, the kubelet would ask the registry before any other may use it.
		s.VerifyImagePull = "NeverVerify"
	}
	if stopsPodsAtShutdown(c, n) {
		// unattended-upgrades limits the delay to 30 s, and with more than the limit the kubelet gives pods none.
		s.ShutdownGracePeriod, s.CriticalShutdownGracePeriod = "30s", "10s"
	}
	return s
}

// KubeletDropIn is KubeletConfig for a kubelet that has the rest of its settings from elsewhere.
func KubeletDropIn(c *distro.Cluster, n *distro.Node) ([]byte, error) {
	return withUsersSettings(c, hostSettingsOf(c, n))
}

// KubeletConfig renders slipway's settings with the user's laid over them.
// An empty identity is for a kubelet that joins by itself, and has none of slipway's network yet.
func KubeletConfig(c *distro.Cluster, n *distro.Node, identity Identity) ([]byte, error) {
	s := kubeletSettings{
		TLSCertFile: identity.Cert, TLSPrivateKeyFile: identity.Key,
		CgroupDriver: "systemd", ContainerRuntimeEndpoint: RuntimeEndpoint, StaticPodPath: StaticPodDir,
		ClusterDNS: []string{c.Config.Network.DNSAddress.String()}, ClusterDomain: c.Config.Network.Domain,
		SystemReserved: reservedFor(c, n),
		hostSettings:   hostSettingsOf(c, n),
	}
	s.Authentication.Webhook.Enabled = true
	s.Authentication.X509.ClientCAFile = CAPath(pki.ClusterCA)
	s.Authorization.Mode = "Webhook"
	switch joinsByItself := identity.Cert == ""; {
	case c.Config.Network.CNI == config.CNIBuiltin && !joinsByItself:
		s.ResolvConf = podResolvConf
	case n.Facts.Resolved:
		s.ResolvConf = "/run/systemd/resolve/resolv.conf"
	}
	return withUsersSettings(c, s)
}

func withUsersSettings[S kubeletSettings | hostSettings](c *distro.Cluster, s S) ([]byte, error) {
	merged, err := json.Marshal(s)
	if users := c.Config.Kubernetes.Kubelet; err == nil && len(users) > 0 {
		merged, err = jsonpatch.MergePatch(merged, users)
	}
	if err != nil {
		return nil, fmt.Errorf("kubernetes.kubelet: %w", err)
	}
	return yaml.JSONToYAML(merged)
}

// Kubelet runs the node's pods, under a certificate of its own that it both presents and serves.
func Kubelet(c *distro.Cluster, n *distro.Node) (node.Service, error) {
	identity := NewIdentity(c, n, "kubelet", pki.Request{
		Signer: pki.ClusterCA, CommonName: "system:node:" + n.Name, Groups: []string{"system:nodes"},
		Names: []string{n.Name, n.PrivateAddress, n.Address}, Server: true, Client: true,
	})
	flags := config.Args{"hostname-override": n.Name, "node-ip": n.PrivateAddress}
	// This counts only where the kubelet finds no Node, as when it comes back after it was removed.
	flags["register-with-taints"] = kubeobj.UnregisteredTaint + "=:NoSchedule"
	if c.Config.HasPreset(config.PresetCCM) {
		flags["cloud-provider"] = "external"
	}
	s, err := kubeletService(c, n, identity, flags, "")
	s.Files = slices.Concat(identity.Files, []node.File{CA(c, pki.ClusterCA), identity.Kubeconfig(KubeletKubeconfig, c.Endpoint)}, s.Files)
	return s, err
}

// BeforeKubelet returns the lines that a unit needs before it starts a kubelet, and the files that those run.
func BeforeKubelet(c *distro.Cluster, n *distro.Node) ([]node.File, []string) {
	switch {
	case n.Facts.Container:
		return []node.File{node.Text(containerHostPath, Header+containerHostScript)}, []string{Exec("ExecStartPre=", "/bin/sh", containerHostPath)}
	case Choices(c.Config).FailSwapOn:
		return nil, []string{Exec("ExecStartPre=", "swapoff", "-a")}
	}
	return nil, nil
}

func kubeletService(c *distro.Cluster, n *distro.Node, identity Identity, flags config.Args, expanded string) (node.Service, error) {
	settings, err := KubeletConfig(c, n, identity)
	if err != nil {
		return node.Service{}, err
	}
	files, before := BeforeKubelet(c, n)
	files = slices.Insert(files, 0, node.Text(KubeletConfigPath, Header+string(settings)))
	before = slices.Insert(before, 0, Exec("ExecStartPre=", "mkdir", "-p", StaticPodDir))
	flags["config"], flags["kubeconfig"] = KubeletConfigPath, KubeletKubeconfig
	argv := Argv(Bin(n, "kubelet"), flags, c.Config.Kubernetes.ExtraArgs.Kubelet)
	unit := Unit{Name: KubeletUnit, Description: "Kubernetes node agent", After: []string{RuntimeUnit, NetworkUnit}, Settings: Expand(Daemon("exec", argv, before...), expanded)}
	after := BeforePods(c)
	if c.Config.Network.CNI == config.CNIBuiltin {
		after = append(after, distro.NetworkService)
	}
	return node.Service{
		Name: distro.Kubelet, Title: "kubelet " + c.Versions.Kubernetes, Unit: KubeletUnit,
		After: after,
		// A client that starts before the API backs off, and loses more time than it gains.
		Needs:      []string{distro.APIServer},
		Probe:      "http://127.0.0.1:10248/healthz",
		Disruption: "pods keep running; the node reports nothing for a few seconds",
		Programs:   Programs(c, n, "kubelet"),
		Files:      append(files, unit.File()),
	}, nil
}
