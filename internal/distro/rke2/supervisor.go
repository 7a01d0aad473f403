package rke2

import (
	_ "embed"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

var (
	//go:embed seed.sh
	seedScript string
	//go:embed end.sh
	endScript string
	//go:embed remove-pods.sh
	removePodsScript string
)

const (
	seedScriptPath = "/etc/slipway/rke2/seed.sh"
	endScriptPath  = "/etc/slipway/rke2/end.sh"
	etcdWAL        = dataDir + "/server/db/etcd/member/wal"
	// endPods takes the names of components. A machine without the script has run none.
	endPods = "[ ! -e " + endScriptPath + " ] || sh " + endScriptPath + " pods "
)

func mode(n *distro.Node) string {
	if isServer(n) {
		return "server"
	}
	return "agent"
}

func unitName(n *distro.Node) string { return "rke2-" + mode(n) + ".service" }

// supervisor is RKE2 itself. A worker that joins by itself has no name yet, and writes the files that need one.
func supervisor(c *distro.Cluster, n *distro.Node) (node.Service, error) {
	kubelet, err := base.KubeletDropIn(c, n)
	if err != nil {
		return node.Service{}, err
	}
	registries, err := registryFiles(c)
	s := outline(c, n)
	s.Name, s.Title, s.Unit = "rke2-"+mode(n), "RKE2 "+mode(n)+" "+c.Versions.Kubernetes, unitName(n)
	s.Programs = []node.Program{{Path: binary(n), Ref: c.Versions.Ref(program, n.Facts.Arch)}}
	s.Files = slices.Concat([]node.File{
		settingsOf(c, n).file(settingsPath), node.Text(dataDir+"/agent/etc/kubelet.conf.d/50-slipway.conf", base.Header+string(kubelet)),
	}, registries, unitFiles(c, n))
	if n.Name != "" {
		s.Files = append(s.Files, settings{NodeName: n.Name, NodeIP: n.PrivateAddress}.file(nodePath))
	}
	return s, err
}

// outline returns the supervisor's parts, what it waits for and what its restart costs.
func outline(c *distro.Cluster, n *distro.Node) node.Service {
	s := node.Service{
		Parts:        map[string]node.Part{distro.Kubelet: {Probe: "http://127.0.0.1:10248/healthz"}},
		StartTimeout: startTimeout,
		MustBeActive: true,
		Watches:      []string{distro.RuntimeService, distro.Proxy},
		Reads:        []string{configDir + "/config.yaml.d", dataDir + "/agent/etc/kubelet.conf.d"},
		Makes:        []string{dataDir, configDir + "/rke2.yaml", configDir + "/rke2-pss.yaml", configDir + "/audit-policy.yaml"},
		Disruption:   "pods keep running; the node reports nothing for a few seconds",
	}
	if !isServer(n) {
		s.Needs = []string{distro.APIServer}
		return s
	}
	if n.Has(config.Etcd) {
		role := base.EtcdRole(c)
		s.Parts[distro.Etcd] = staticPod(role)
		s.Data = etcdWAL
		s.Disruption = role.Disruption
	} else {
		s.Needs = []string{distro.Etcd}
	}
	if !n.Has(config.ControlPlane) {
		// Its kubelet may wait for an API server, which waits for it.
		s.Parts[distro.Kubelet] = node.Part{}
		s.ActiveLate = true
		return s
	}
	role := base.APIServerRole(c)
	s.Parts[distro.APIServer] = staticPod(role)
	s.Parts[distro.ControllerManager] = staticPod(base.LeaderElectedRole(base.ControllerManagerPort))
	s.Parts[distro.Scheduler] = staticPod(base.LeaderElectedRole(base.SchedulerPort))
	s.Halt = []string{"/bin/sh", "-c", endPods + distro.APIServer}
	if !n.Has(config.Etcd) || len(c.With(config.Etcd)) > 2 {
		s.Disruption = role.Disruption
	}
	return s
}

func staticPod(role node.Service) node.Part { return node.Part{Probe: role.Probe, Pod: true} }

// isSupervisor reports whether the service is RKE2 itself, and not one that prepares the host for it.
func isSupervisor(s *node.Service) bool { return s.Is(distro.Kubelet) }

// BeforeRestart implements distro.Distribution. It ends the controller manager and the scheduler, which would answer
// probes for their successors. RKE2 writes their manifests again, but may report ready before it does.
func (Distribution) BeforeRestart(n *distro.Node, s *node.Service) *distro.Hook {
	if !isSupervisor(s) || !n.Has(config.ControlPlane) {
		return nil
	}
	return &distro.Hook{
		Change: plan.Change{Action: plan.Restart, Subject: "the controller manager and the scheduler"},
		Command: host.Script("end-controllers", `systemctl stop -- "$1"
rm -f -- "$2/kube-controller-manager.yaml" "$2/kube-scheduler.yaml"
`+endPods+"kube-controller-manager kube-scheduler", unitName(n), dataDir+"/agent/pod-manifests"),
	}
}

// unitFiles has the settings of the unit in RKE2's tarball.
func unitFiles(c *distro.Cluster, n *distro.Node) []node.File {
	files, before := base.BeforeKubelet(c, n)
	if n.Has(config.Etcd) {
		files = append(files, base.EtcdGuard())
		before = append(before, base.Exec("ExecStartPre=", base.CheckEtcdData(etcdWAL)...))
	}
	lines := slices.Concat([]string{"Type=notify", "EnvironmentFile=-/etc/default/%N", "EnvironmentFile=-/etc/sysconfig/%N"}, before, []string{
		base.Exec("ExecStartPre=", "/bin/sh", seedScriptPath),
	}, relabelling(n), []string{
		base.Exec("ExecStart=", binary(n), mode(n)), base.Exec("ExecStopPost=-", "/bin/sh", endScriptPath, "unit"),
		"Restart=always", "RestartSec=5", "TimeoutStartSec=0", "KillMode=process", "Delegate=yes",
		"LimitNOFILE=1048576", "LimitNPROC=infinity", "LimitCORE=infinity", "TasksMax=infinity",
	})
	if c.Config.Proxy != nil {
		// With this prefix only containerd gets them, so no node dials another through the proxy.
		proxy := base.ProxyFile(c, "CONTAINERD_")
		files, lines = append(files, proxy), append(lines, "EnvironmentFile="+proxy.Path)
	}
	return append(files, base.Unit{Name: unitName(n), Description: "RKE2 " + mode(n), After: []string{base.HostUnit}, Settings: lines}.File())
}

// scripts are those that the unit and an uninstall run. The CA is how slipway knows a machine of this cluster.
func scripts(c *distro.Cluster) []node.File {
	return []node.File{
		node.Text(seedScriptPath, base.Header+seedScript), node.Text(endScriptPath, base.Header+endScript),
		node.Text(node.RemovePodsScript, base.Header+removePodsScript), base.CA(c, pki.ClusterCA),
	}
}
