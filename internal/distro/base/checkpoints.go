package base

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"slipway/internal/distro"
	"slipway/internal/node"
)

// managerSettings are the fields of a KubeletConfiguration on which the CPU and memory managers' checkpoints depend.
type managerSettings struct {
	CPUPolicy      string                             `json:"cpuManagerPolicy"`
	CPUOptions     map[string]string                  `json:"cpuManagerPolicyOptions"`
	ReservedCPUs   string                             `json:"reservedSystemCPUs"`
	KubeReserved   map[string]string                  `json:"kubeReserved"`
	SystemReserved map[string]string                  `json:"systemReserved"`
	MemoryPolicy   string                             `json:"memoryManagerPolicy"`
	ReservedMemory []kubeletv1beta1.MemoryReservation `json:"reservedMemory"`
}

// kubeletCheckpoints describes the checkpoints that the service's kubelet will accept. It reads the settings in the
// kubelet's order: the configuration, then any drop-ins among the service's files, then the flags.
func kubeletCheckpoints(c *distro.Cluster, s *node.Service) []node.Checkpoint {
	flags := c.Config.Kubernetes.ExtraArgs.Kubelet
	var settings managerSettings
	// The section is either absent or has been checked against the schema.
	_ = json.Unmarshal(c.Config.Kubernetes.Kubelet, &settings)
	for _, f := range kubeletDropIns(s, flags["config-dir"]) {
		// The kubelet will report a drop-in that is not valid.
		_ = yaml.Unmarshal(f.Content, &settings)
	}
	root := cmp.Or(flags["root-dir"], "/var/lib/kubelet")

	cpu := node.Checkpoint{Path: path.Join(root, "cpu_manager_state"), Policy: cmp.Or(flags["cpu-manager-policy"], settings.CPUPolicy, "none")}
	if cpu.Policy != "none" {
		cpu.Settings = fmt.Sprintf("options %q, reserved CPUs %q, for Kubernetes %q, for the system %q",
			cmp.Or(flags["cpu-manager-policy-options"], fmt.Sprint(settings.CPUOptions)),
			cmp.Or(flags["reserved-cpus"], settings.ReservedCPUs),
			cmp.Or(cpuOf(flags["kube-reserved"]), settings.KubeReserved["cpu"]),
			cmp.Or(cpuOf(flags["system-reserved"]), settings.SystemReserved["cpu"]))
	}
	memory := node.Checkpoint{Path: path.Join(root, "memory_manager_state"), Policy: cmp.Or(flags["memory-manager-policy"], settings.MemoryPolicy, "None")}
	if memory.Policy != "None" {
		// A struct of plain fields always encodes.
		reserved, _ := json.Marshal(settings.ReservedMemory)
		memory.Settings = fmt.Sprintf("reserved memory %q", cmp.Or(flags["reserved-memory"], string(reserved)))
	}
	return []node.Checkpoint{cpu, memory}
}

// kubeletDropIns returns the service's files in the folder of --config-dir, or in a supervisor's own, in the order of their paths.
func kubeletDropIns(s *node.Service, configDir string) []node.File {
	dropIns := slices.DeleteFunc(slices.Clone(s.Files), func(f node.File) bool {
		return path.Ext(f.Path) != ".conf" || !covers(configDir, f.Path) && path.Base(path.Dir(f.Path)) != "kubelet.conf.d"
	})
	slices.SortFunc(dropIns, func(a, b node.File) int { return cmp.Compare(a.Path, b.Path) })
	return dropIns
}

// cpuOf picks the CPUs from a flag such as cpu=1,memory=1Gi.
func cpuOf(reserved string) string {
	for pair := range strings.SplitSeq(reserved, ",") {
		if amount, found := strings.CutPrefix(strings.TrimSpace(pair), "cpu="); found {
			return amount
		}
	}
	return ""
}
