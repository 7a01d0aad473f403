package base

import (
	"fmt"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
)

// These are the kubelet's defaults that give way to the user's own settings.

// reservedFor returns what the scheduler must keep from pods for the node's etcd and control plane, where those are not pods.
// The CPU is what kubeadm's pods request. It is nil where nothing is reserved.
func reservedFor(c *distro.Cluster, n *distro.Node) map[string]string {
	// A kubelet that starts with less room than before rejects the running pods that no longer fit.
	installedWithoutReservation := n.Facts.HasKubelet && !n.Facts.KubeletReserves
	// The CPU and memory managers demand that the reservations add up to the user's own figures.
	usersChoice := usersKubeletHas(c, "systemReserved", "kubeReserved", "reservedSystemCPUs", "reservedMemory") ||
		usersKubeletFlagsHave(c, "system-reserved", "kube-reserved", "reserved-cpus", "reserved-memory", "config-dir")
	if !c.ControlPlaneInUnits || n.Facts.Container || installedWithoutReservation || usersChoice {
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

// verifiesImagePulls reports whether the kubelet checks that a pod could have pulled an image that the node already has.
func verifiesImagePulls(c *distro.Cluster) bool {
	if on, isSet := kubeletGate(c, "KubeletEnsureSecretPulledImages"); isSet {
		return on
	}
	return !artifact.Older(c.Versions.Kubernetes, "1.35.0")
}
