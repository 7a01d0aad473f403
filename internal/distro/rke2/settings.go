package rke2

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

// settings are the keys of RKE2's configuration that slipway sets. node-external-ip is never one: RKE2 would advertise
// the API there, and dies of it beside a cloud provider.
type settings struct {
	Server     string `json:"server,omitempty"`
	Token      string `json:"token,omitempty"`
	AgentToken string `json:"agent-token,omitempty"`

	NodeName      string   `json:"node-name,omitempty"`
	NodeIP        string   `json:"node-ip,omitempty"`
	Labels        []string `json:"node-label,omitempty"`
	Taints        []string `json:"node-taint,omitempty"`
	SELinux       bool     `json:"selinux,omitempty"`
	CloudProvider string   `json:"cloud-provider-name,omitempty"`
	KubeletArgs   []string `json:"kubelet-arg,omitempty"`
	ProxyArgs     []string `json:"kube-proxy-arg,omitempty"`

	AdvertiseAddress string   `json:"advertise-address,omitempty"`
	Names            []string `json:"tls-san,omitempty"`
	Pods             string   `json:"cluster-cidr,omitempty"`
	Services         string   `json:"service-cidr,omitempty"`
	DNS              string   `json:"cluster-dns,omitempty"`
	Domain           string   `json:"cluster-domain,omitempty"`
	CNI              string   `json:"cni,omitempty"`
	Ingress          string   `json:"ingress-controller,omitempty"`
	Disabled         []string `json:"disable,omitempty"`

	NoCloudController   bool `json:"disable-cloud-controller,omitempty"`
	NoEtcd              bool `json:"disable-etcd,omitempty"`
	NoAPIServer         bool `json:"disable-apiserver,omitempty"`
	NoControllerManager bool `json:"disable-controller-manager,omitempty"`
	NoScheduler         bool `json:"disable-scheduler,omitempty"`

	APIServerArgs         []string `json:"kube-apiserver-arg,omitempty"`
	ControllerManagerArgs []string `json:"kube-controller-manager-arg,omitempty"`
	SchedulerArgs         []string `json:"kube-scheduler-arg,omitempty"`
	EtcdArgs              []string `json:"etcd-arg,omitempty"`

	APIServerMounts         []string `json:"kube-apiserver-extra-mount,omitempty"`
	ControllerManagerMounts []string `json:"kube-controller-manager-extra-mount,omitempty"`
	SchedulerMounts         []string `json:"kube-scheduler-extra-mount,omitempty"`

	NoSnapshots  bool     `json:"etcd-disable-snapshots,omitempty"`
	APIServerEnv []string `json:"kube-apiserver-extra-env,omitempty"`

	SnapshotSchedule string `json:"etcd-snapshot-schedule-cron,omitempty"`
	SnapshotsKept    int    `json:"etcd-snapshot-retention,omitempty"`
}

// The parts of the configuration. RKE2 reads them in this order.
const (
	settingsPath     = configDir + "/config.yaml"
	nodePath         = configDir + "/config.yaml.d/40-slipway-node.yaml"
	registrationPath = configDir + "/config.yaml.d/40-slipway-registration.yaml"
	serverPath       = configDir + "/config.yaml.d/40-slipway-server.yaml"
	tokenPath        = configDir + "/config.yaml.d/40-slipway-token.yaml"
)

func (s settings) text() string {
	// A struct of plain fields always encodes.
	text, _ := yaml.Marshal(s)
	return base.Header + string(text)
}

func (s settings) file(path string) node.File { return node.Text(path, s.text()) }

// args lays the user's flags over slipway's, as NAME=VALUE.
func args(ours, users config.Args) (list []string) {
	for _, word := range base.Argv("", ours, users)[1:] {
		list = append(list, strings.TrimPrefix(word, "--"))
	}
	return list
}

// settingsOf has all whose change takes a restart, but for the node's name and address.
func settingsOf(c *distro.Cluster, n *distro.Node) settings {
	kubernetes, network := c.Config.Kubernetes, c.Config.Network
	extra := kubernetes.ExtraArgs
	gated := func(flags config.Args) config.Args { return base.WithGates(flags, kubernetes.FeatureGates) }
	s := settings{
		SELinux:     n.Facts.SELinux && !n.Facts.Container,
		KubeletArgs: args(nil, extra.Kubelet), ProxyArgs: args(gated(base.ProxyInContainer(n)), extra.KubeProxy),
	}
	if c.Config.HasPreset(config.PresetCCM) {
		s.CloudProvider = "external"
	}
	if !isServer(n) {
		return s
	}
	s.AdvertiseAddress, s.Names = n.PrivateAddress, slices.Compact(slices.Sorted(slices.Values(append([]string{n.Address}, c.APINames...))))
	s.Pods, s.Services, s.DNS, s.Domain, s.CNI = network.Pods.String(), network.Services.String(), network.DNSAddress.String(), network.Domain, network.CNI
	s.Ingress = ingressOf(c)
	// RKE2's own would give each Node a provider ID, which a cloud's controller could never replace.
	s.NoCloudController = true
	for _, name := range slices.Sorted(maps.Keys(kubernetes.Bundled)) {
		if kubernetes.Bundled[name].Disabled {
			s.Disabled = append(s.Disabled, name)
		}
	}
	if s.NoEtcd = !n.Has(config.Etcd); !s.NoEtcd {
		s.EtcdArgs = args(nil, extra.Etcd)
		snapshots := c.Config.Snapshots
		s.NoSnapshots = snapshots.Disabled
		s.SnapshotSchedule, s.SnapshotsKept = "@every "+snapshots.Every.Duration.String(), snapshots.Keep
	}
	if !n.Has(config.ControlPlane) {
		s.NoAPIServer, s.NoControllerManager, s.NoScheduler = true, true, true
		return s
	}
	s.APIServerArgs, s.APIServerMounts = args(gated(base.GracefulStop()), base.APIServerExtraArgs(c)), mounts(n.Pool, extra.APIServer)
	if len(s.APIServerMounts) > 0 {
		s.APIServerEnv = []string{"SLIPWAY_FILES=" + filesDigest(c, n.Pool)}
	}
	s.ControllerManagerArgs, s.ControllerManagerMounts = args(gated(config.Args{}), extra.ControllerManager), mounts(n.Pool, extra.ControllerManager)
	s.SchedulerArgs, s.SchedulerMounts = args(gated(config.Args{}), extra.Scheduler), mounts(n.Pool, extra.Scheduler)
	return s
}

// filesDigest changes with the pool's files. RKE2 replaces the API server's pod only when its manifest changes, and that
// covers no extra mount's content. The digest is keyed, since anyone on the node may read it and a file may be a secret.
func filesDigest(c *distro.Cluster, pool *config.Pool) string {
	digest := hmac.New(sha256.New, []byte(c.Secrets.ServerToken))
	for _, f := range base.PoolFiles(c, pool) {
		_, _ = fmt.Fprintf(digest, "%q %q\n", f.Path, f.Content)
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// mounts gives a pod the pool's other files once its flags name one or its folder, since that may name them.
// RKE2 itself mounts a file whose path is the whole of a flag.
func mounts(pool *config.Pool, flags config.Args) (list []string) {
	if !base.FlagsName(flags, pool) {
		return nil
	}
	values := slices.Collect(maps.Values(flags))
	for _, f := range pool.Files {
		if !slices.Contains(values, f.Path) {
			list = append(list, f.Path+":"+f.Path+":ro")
		}
	}
	return list
}
