package lifecycle

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/record"
)

// CheckPodRanges refuses a first stage that adds a node for which no pod range is free.
// Nodes that leave keep theirs until the new ones are up.
func CheckPodRanges(s *model.Snapshot, stage model.Stage) error {
	lacking := s.Draft.WithoutPodRange()
	if s.Spec.Config.Network.CNI != config.CNIBuiltin {
		lacking = beyondAllocation(s, stage)
	}
	if stage.Restore != nil {
		return RefuseNoPodRange(s.Spec.Config, lacking, "restore")
	}
	return RefuseNoPodRange(s.Spec.Config, lacking, "apply")
}

// RefuseNoPodRange returns the refusal for the nodes that lack a pod range, or nil if there are none.
// command names the command to run again.
func RefuseNoPodRange(cfg *config.Cluster, lacking []string, command string) error {
	if len(lacking) == 0 {
		return nil
	}
	names := strings.Join(lacking, ", ")
	const text = "network.pods (%s) has no free range for %s: each node holds one until it has been removed"
	return fail.Refused.Errorf(text, cfg.Network.Pods, names).
		Then("leave %s out of the file and %s, removing at least as many nodes; then add them with apply. "+
			"Only a new cluster can have a larger network.pods", names, command)
}

// beyondAllocation lists the new nodes for which the controller manager would have no range left.
func beyondAllocation(s *model.Snapshot, stage model.Stage) []string {
	bits, allocates := allocatedRangeBits(s.Spec.Config)
	if !allocates {
		return nil
	}
	holders := map[string]bool{}
	var added []string
	for _, n := range s.Draft.PodNodes() {
		if s.Before.HasNode(n.Name) {
			holders[n.Name] = true
		} else {
			added = append(added, n.Name)
		}
	}
	// Nodes that slipway does not manage hold ranges too. Without the API, the state is all there is.
	for name, live := range s.Inventory.APINodes {
		if live.Spec.PodCIDR != "" {
			holders[name] = true
		}
	}
	for _, name := range stage.RemoveDead.Names() {
		delete(holders, name)
	}
	added = slices.DeleteFunc(added, func(name string) bool { return holders[name] })
	free := max(0, model.RangesIn(s.Spec.Config.Network.Pods, bits)-len(holders))
	return added[min(free, len(added)):]
}

// allocatedRangeBits returns the length of the ranges that the controller manager gives to Nodes, if pods depend on those.
// Calico hands out addresses by itself.
func allocatedRangeBits(cfg *config.Cluster) (bits int, allocates bool) {
	flags := cfg.Kubernetes.ExtraArgs.ControllerManager
	if cfg.Network.CNI == "calico" || flags["allocate-node-cidrs"] == "false" {
		return 0, false
	}
	for _, flag := range []string{"node-cidr-mask-size-ipv4", "node-cidr-mask-size"} {
		if bits, err := strconv.Atoi(flags[flag]); err == nil && bits <= 32 {
			return bits, true
		}
	}
	return model.PodRangeBits, true
}

// StrayPodRanges describes each recorded node whose range is outside network.pods, with the way to repair it.
func StrayPodRanges(st *record.State) []string {
	var stray []string
	for _, name := range st.NodeNames() {
		if err := CheckPodRange(st, name); err != nil {
			stray = append(stray, name+" "+strings.Replace(err.Error(), fail.NextPrefix, "; ", 1))
		}
	}
	return stray
}

// CheckPodRange returns an error if the recorded node's range is outside network.pods.
func CheckPodRange(st *record.State, name string) error {
	n := st.Nodes[name]
	pods, err := netip.ParsePrefix(st.Fixed["network.pods"])
	if isKnown := err == nil && n.PodRange.IsValid(); !isKnown || pods.Contains(n.PodRange.Addr()) {
		return nil
	}
	stray := fail.Unhealthy.Errorf("has the pod range %s, outside network.pods (%s), so its pods cannot reach beyond the cluster",
		n.PodRange, pods)
	switch {
	case n.IsSelfJoined():
		return stray.Then("drain it, delete its machine and its Node, and apply")
	case len(model.FreePodRanges(nil, pods, st)) == 0:
		return stray.Then("none is free, so take it out of the file and run `slipway apply --allow-remove %s`", name)
	default:
		return stray.Then("run `slipway replace %s`, which gives it a free one", name)
	}
}
