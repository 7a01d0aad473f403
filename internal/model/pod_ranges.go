package model

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/record"
)

// PodRangeBits is the length of a node's pod range, under the builtin network and by the controller manager's default.
const PodRangeBits = 24

// assignPodRanges gives each node that has none the first /24 of pods that no recorded node holds.
// A node for which none is left stays without, and WithoutPodRange reports that.
func assignPodRanges(nodes []*distro.Node, pods netip.Prefix, st *record.State) {
	lacking := slices.DeleteFunc(slices.Clone(nodes), func(n *distro.Node) bool { return n.PodRange.IsValid() })
	if len(lacking) == 0 {
		return
	}
	free := FreePodRanges(nodes, pods, st)
	for i, n := range lacking[:min(len(lacking), len(free))] {
		n.PodRange = free[i]
	}
}

// FreePodRanges lists the /24s of pods that neither the nodes nor the recorded ones hold.
func FreePodRanges(nodes []*distro.Node, pods netip.Prefix, st *record.State) []netip.Prefix {
	taken := map[netip.Prefix]bool{}
	for _, n := range st.Nodes {
		taken[n.PodRange] = true
	}
	for _, n := range nodes {
		taken[n.PodRange] = true
	}
	var free []netip.Prefix
	first := binary.BigEndian.Uint32(pods.Addr().AsSlice())
	for i := range uint32(RangesIn(pods, PodRangeBits)) {
		start := first + i<<(32-PodRangeBits)
		address, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, start))
		if candidate := netip.PrefixFrom(address, PodRangeBits); !taken[candidate] {
			free = append(free, candidate)
		}
	}
	return free
}

// RangesIn counts the ranges of that length in pods.
func RangesIn(pods netip.Prefix, bits int) int {
	if bits < pods.Bits() {
		return 0
	}
	return 1 << (bits - pods.Bits())
}

// WithoutPodRange lists the nodes for which the builtin network has no range left.
func (d *Draft) WithoutPodRange() []string {
	var lacking []string
	for _, n := range d.PodNodes() {
		if d.Config.Network.CNI == config.CNIBuiltin && !n.PodRange.IsValid() {
			lacking = append(lacking, n.Name)
		}
	}
	return lacking
}
