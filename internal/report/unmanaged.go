package report

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
)

// noteUnmanaged adds the Nodes that are not in the state.
func (s *Status) noteUnmanaged(nodes map[string]*kubeobj.Node, cni string) {
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == name }) {
			continue
		}
		live := nodes[name]
		status := NodeStatus{Name: name, Roles: []config.Role{config.Worker}, Address: kubeobj.InternalAddress(live), Machine: "unmanaged"}
		status.describeNode(live)
		if model.Published(live).Pool != "" {
			status.Machine = "joined"
			s.warn(name + " has joined by itself; apply adopts it")
		} else if err := checkStray(live, cni); err != nil {
			s.note(name, err)
		} else {
			s.warn(name + " is a Node that slipway does not manage")
		}
		s.Nodes = append(s.Nodes, status)
	}
}

// checkStray returns an error for a Node outside the state that cannot work, as when a removed node's kubelet has registered again.
func checkStray(live *kubeobj.Node, cni string) error {
	repels := func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	takesPods := !live.Spec.Unschedulable && !slices.ContainsFunc(live.Spec.Taints, repels)
	switch {
	case kubeobj.Tainted(live, kubeobj.UnregisteredTaint):
		return fail.Unhealthy.Errorf("it was removed from the cluster, and its kubelet has registered again; a taint keeps pods off it").
			Then("power off or reinstall the machine at %s, then run `kubectl delete node %s`", kubeobj.InternalAddress(live), live.Name)
	case cni == config.CNIBuiltin && takesPods:
		return fail.Unhealthy.Errorf("slipway does not manage it, so the builtin network does not reach the pods that are scheduled there").
			Then("move them off it with `kubectl drain %s --ignore-daemonsets`", live.Name)
	}
	return nil
}
