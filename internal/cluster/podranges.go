package cluster

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
)

// podRangeBits is the length of a node's pod range, under the builtin network and by the controller manager's default.
const podRangeBits = 24

// assignPodRanges gives each node that has none the first /24 of pods that no recorded node holds.
// A node for which none is left stays without, and refuseFullPodNetwork reports that.
func assignPodRanges(nodes []*distro.Node, pods netip.Prefix, recorded map[string]nodeRecord) {
	if !slices.ContainsFunc(nodes, func(n *distro.Node) bool { return !n.PodRange.IsValid() }) {
		return
	}
	free := freePodRanges(nodes, pods, recorded)
	for _, n := range nodes {
		if !n.PodRange.IsValid() && len(free) > 0 {
			n.PodRange, free = free[0], free[1:]
		}
	}
}

// freePodRanges lists the /24s of pods that neither the nodes nor the recorded ones hold.
func freePodRanges(nodes []*distro.Node, pods netip.Prefix, recorded map[string]nodeRecord) []netip.Prefix {
	taken := map[netip.Prefix]bool{}
	for _, n := range recorded {
		taken[n.PodRange] = true
	}
	for _, n := range nodes {
		taken[n.PodRange] = true
	}
	var free []netip.Prefix
	first := binary.BigEndian.Uint32(pods.Addr().AsSlice())
	for i := range uint32(rangesIn(pods, podRangeBits)) {
		address, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, first+i<<(32-podRangeBits)))
		if candidate := netip.PrefixFrom(address, podRangeBits); !taken[candidate] {
			free = append(free, candidate)
		}
	}
	return free
}

// rangesIn counts the ranges of that length in pods.
func rangesIn(pods netip.Prefix, bits int) int {
	if bits < pods.Bits() {
		return 0
	}
	return 1 << (bits - pods.Bits())
}

// refuseFullPodNetwork refuses a stage that adds a node for which no pod range is free.
// Nodes that leave keep theirs until the new ones are up.
func (p *planner) refuseFullPodNetwork(ctx context.Context) error {
	lacking, command := p.draft.withoutPodRange(), "apply"
	if p.config.Network.CNI != config.CNIBuiltin {
		lacking = p.beyondAllocation(ctx)
	}
	if p.stage.restores {
		command = "restore"
	}
	return refuseNoPodRange(p.config, lacking, command)
}

// withoutPodRange lists the nodes for which the builtin network has no range left.
func (d *draft) withoutPodRange() []string {
	var lacking []string
	for _, n := range d.PodNodes() {
		if d.Config.Network.CNI == config.CNIBuiltin && !n.PodRange.IsValid() {
			lacking = append(lacking, n.Name)
		}
	}
	return lacking
}

func refuseNoPodRange(cfg *config.Cluster, lacking []string, command string) error {
	if len(lacking) == 0 {
		return nil
	}
	return fail.Refused.Errorf("network.pods (%s) has no free range for %s: each node holds one until it has been removed",
		cfg.Network.Pods, strings.Join(lacking, ", ")).
		Then("leave %s out of the file and %s, removing at least as many nodes; then add them with apply. "+
			"Only a new cluster can have a larger network.pods", strings.Join(lacking, ", "), command)
}

// beyondAllocation lists the new nodes for which the controller manager would have no range left.
func (p *planner) beyondAllocation(ctx context.Context) []string {
	bits, allocates := allocatedRangeBits(p.config)
	if !allocates {
		return nil
	}
	holders := map[string]bool{}
	var added []string
	for _, n := range p.draft.PodNodes() {
		if _, recorded := p.before.Nodes[n.Name]; recorded {
			holders[n.Name] = true
		} else {
			added = append(added, n.Name)
		}
	}
	if len(added) > 0 && p.before.holdsData() && !p.stage.restores {
		// Nodes that slipway does not manage hold ranges too. Without the API, the record is all there is.
		live, _ := p.listNodes(ctx)
		for name, node := range live {
			if node.Spec.PodCIDR != "" {
				holders[name] = true
			}
		}
	}
	for _, l := range p.stage.evicted {
		delete(holders, l.Name)
	}
	added = slices.DeleteFunc(added, func(name string) bool { return holders[name] })
	free := max(0, rangesIn(p.config.Network.Pods, bits)-len(holders))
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
	return podRangeBits, true
}

// strayPodRanges describes each recorded node whose range is outside network.pods, with the way to repair it.
func (r *record) strayPodRanges() []string {
	pods, err := netip.ParsePrefix(r.Fixed["network.pods"])
	if err != nil {
		return nil
	}
	var stray []string
	for _, name := range slices.Sorted(maps.Keys(r.Nodes)) {
		n := r.Nodes[name]
		if !n.PodRange.IsValid() || pods.Contains(n.PodRange.Addr()) {
			continue
		}
		remedy := "run slipway replace " + name + ", which gives it a free one"
		if n.Joined != (joinedRecord{}) {
			remedy = "drain it, delete its machine and its Node, and apply"
		} else if len(freePodRanges(nil, pods, r.Nodes)) == 0 {
			remedy = "none is free, so take it out of the file and run slipway apply --allow-remove " + name
		}
		stray = append(stray, fmt.Sprintf("%s has the pod range %s, outside network.pods (%s), so its pods cannot reach beyond the cluster; %s",
			name, n.PodRange, pods, remedy))
	}
	return stray
}
