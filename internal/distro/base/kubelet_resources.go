package base

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
)

// reservedFor returns what the scheduler must keep from pods for the node's etcd and control plane, where those are not pods.
// The CPU is what kubeadm's pods request. It is nil where nothing is reserved.
func reservedFor(c *distro.Cluster, n *distro.Node) map[string]string {
	// A kubelet that starts with less room than before rejects the running pods that no longer fit.
	keepsItsRoom := n.Facts.KubeletReservesNothing
	// The CPU and memory managers demand that the reservations add up to the user's own figures.
	usersChoice := usersKubeletHas(c, "systemReserved", "kubeReserved", "reservedSystemCPUs", "reservedMemory") ||
		usersKubeletFlagsHave(c, "system-reserved", "kube-reserved", "reserved-cpus", "reserved-memory", "config-dir")
	if !c.ControlPlaneInUnits || n.Facts.Container || keepsItsRoom || usersChoice {
		return nil
	}
	var milliCPU, memoryMiB int
	if n.Has(config.ControlPlane) {
		milliCPU, memoryMiB = 550, 512
	}
	if n.Has(config.Etcd) {
		milliCPU, memoryMiB = milliCPU+100, memoryMiB+128
	}
	if milliCPU == 0 {
		return nil
	}
	return map[string]string{"cpu": fmt.Sprintf("%dm", milliCPU), "memory": fmt.Sprintf("%dMi", memoryMiB)}
}

// stopsPodsAtShutdown reports whether slipway has the kubelet delay a shutdown until its pods have stopped.
// The kubelet refuses a mixture of slipway's periods and the user's, and any period without the feature gate.
func stopsPodsAtShutdown(c *distro.Cluster, n *distro.Node) bool {
	gateOn, gateSet := kubeletGate(c, "GracefulNodeShutdown")
	usersChoice := usersKubeletHas(c, "shutdownGracePeriod", "shutdownGracePeriodCriticalPods", "shutdownGracePeriodByPodPriority") ||
		usersKubeletFlagsHave(c, "config-dir") || gateSet && !gateOn
	return !n.Facts.Container && !usersChoice
}

// kubeletGate returns what the file says of one of the kubelet's feature gates. Its own section wins over the cluster's.
func kubeletGate(c *distro.Cluster, name string) (on, isSet bool) {
	settings := struct {
		FeatureGates map[string]bool `json:"featureGates"`
	}{maps.Clone(c.Config.Kubernetes.FeatureGates)}
	_ = json.Unmarshal(c.Config.Kubernetes.Kubelet, &settings)
	on, isSet = settings.FeatureGates[name]
	return on, isSet
}

// usersKubeletHas reports whether kubernetes.kubelet has any of the keys.
func usersKubeletHas(c *distro.Cluster, keys ...string) bool {
	var settings map[string]json.RawMessage
	// The section is either absent or has been checked against the schema.
	_ = json.Unmarshal(c.Config.Kubernetes.Kubelet, &settings)
	return hasAnyKey(settings, keys)
}

func usersKubeletFlagsHave(c *distro.Cluster, flags ...string) bool {
	return hasAnyKey(c.Config.Kubernetes.ExtraArgs.Kubelet, flags)
}

func hasAnyKey[V any](m map[string]V, keys []string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(m)), func(key string) bool { return slices.Contains(keys, key) })
}
