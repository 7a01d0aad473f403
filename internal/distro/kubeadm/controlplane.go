package kubeadm

import (
	"errors"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// staticPod is one component whose manifest kubeadm writes. Each gets a configuration with only its own
// settings, so that a change restarts only what it affects.
type staticPod struct {
	name, version string
	phase         []string
	config        clusterConfiguration
	files         []node.File
	role          node.Service
}

func controlPlane(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	services := []node.Service{tool(c, n)}
	var failures []error
	for _, pod := range staticPods(c, n) {
		file, err := configFile(c, n, pod.name, pod.config)
		failures = append(failures, err)
		s := pod.role
		s.Name, s.Title, s.Pod = pod.name, pod.name+" "+pod.version, base.StaticPodDir+"/"+pod.name+".yaml"
		s.After = slices.Concat(s.After, []string{toolService}, base.BeforePods(c), []string{distro.Kubelet})
		s.Files = append(pod.files, file)
		s.Pulls = base.Pulls(c, n, "image/"+pod.name)
		s.Commands = append(s.Commands, phase(n, file, pod.phase...))
		services = append(services, s)
	}
	if n.Name == c.With(config.ControlPlane)[0].Name {
		s, err := publish(c, n)
		services, failures = append(services, s), append(failures, err)
	}
	return services, errors.Join(failures...)
}

func phase(n *distro.Node, config node.File, words ...string) []string {
	return slices.Concat([]string{base.Bin(n, "kubeadm"), "init", "phase"}, words, []string{"--config", config.Path})
}

func staticPods(c *distro.Cluster, n *distro.Node) []staticPod {
	all, version := whole(c, n), c.Versions.Kubernetes
	api := staticPod{
		distro.APIServer, version, []string{"control-plane", "apiserver"}, outline(c), base.NewAPIServerKeys(c, n).Files, base.APIServerRole(c),
	}
	api.config.APIServer, api.config.Etcd.External = all.APIServer, all.Etcd.External
	controllers := staticPod{
		distro.ControllerManager, version, []string{"control-plane", "controller-manager"}, outline(c),
		append(base.Signing(c),
			kubeconfig(c, n, ownAPI(c, n), "controller-manager", "system:kube-controller-manager"),
			base.CA(c, pki.ClusterCA), base.ServiceAccountKey(c),
		),
		base.LeaderElectedRole(base.ControllerManagerPort),
	}
	controllers.config.ControllerManager = all.ControllerManager
	scheduler := staticPod{
		distro.Scheduler, version, []string{"control-plane", "scheduler"}, outline(c),
		[]node.File{kubeconfig(c, n, ownAPI(c, n), "scheduler", "system:kube-scheduler")}, base.LeaderElectedRole(base.SchedulerPort),
	}
	scheduler.config.Scheduler = all.Scheduler
	if !stacked(n) {
		return []staticPod{api, controllers, scheduler}
	}
	member := staticPod{
		distro.Etcd, c.Versions.Etcd, []string{"etcd", "local"}, outline(c),
		slices.Concat(
			base.NewIdentity(c, n, "etcd/server", base.EtcdRequest(n)).Files,
			base.NewIdentity(c, n, "etcd/peer", base.EtcdRequest(n)).Files,
			[]node.File{base.CA(c, pki.EtcdCA), base.EtcdGuard(), etcdGuardPatch()},
		),
		base.EtcdRole(c),
	}
	member.role.Commands = [][]string{base.CheckEtcdData(base.EtcdWAL)}
	member.config.Etcd.Local = localEtcd(c, base.InitialClusterFlags(c, n))
	return []staticPod{member, api, controllers, scheduler}
}

// publish stores the configuration and the rules for joining in the cluster, as `kubeadm init` does.
func publish(c *distro.Cluster, n *distro.Node) (node.Service, error) {
	// A node that joins with kubeadm has no certificate from slipway to serve.
	kubelet, kubeletErr := base.KubeletConfig(c, n, base.Identity{})
	file, err := configFile(c, n, "cluster", whole(c, n), string(kubelet))
	return node.Service{
		Name: "kubeadm-config", Title: "kubeadm's records in the cluster",
		// An API server that does not change is still down while its only etcd member restarts.
		After: []string{toolService, distro.Kubelet}, Needs: []string{distro.Etcd, distro.APIServer},
		// cluster-info holds the CA, so it is published again when that changes.
		Files:    []node.File{file, base.CA(c, pki.ClusterCA)},
		Commands: [][]string{phase(n, file, "upload-config", "all"), phase(n, file, "bootstrap-token")},
	}, errors.Join(kubeletErr, err)
}
