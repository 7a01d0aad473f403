package model

import (
	"maps"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/record"
)

// assignInitialClusters keeps each existing etcd member's --initial-cluster, and computes it for the others.
// Those join one by one, in this order. In a new cluster all start together, unless members join by themselves:
// then the first starts alone.
func assignInitialClusters(members []*distro.Node, st *record.State, joinByThemselves bool) {
	bootstrapped := func(n *distro.Node) bool {
		initial := st.Nodes[n.Name].InitialCluster
		return initial.Members != nil && !initial.Joins
	}
	isNew := !st.HoldsData()
	needsFirstMember := !slices.ContainsFunc(members, bootstrapped)

	addresses := map[string]string{}
	var joiners []*distro.Node
	for i, n := range members {
		bootstraps := isNew && (!joinByThemselves || i == 0 && needsFirstMember)
		if st.Nodes[n.Name].HoldsData || bootstrapped(n) || bootstraps {
			addresses[n.Name] = n.PrivateAddress
		} else {
			joiners = append(joiners, n)
		}
	}
	for _, n := range members {
		n.Etcd = st.Nodes[n.Name].InitialCluster
		if isNew {
			n.Etcd = distro.InitialCluster{Members: maps.Clone(addresses)}
		}
	}
	for _, n := range joiners {
		addresses[n.Name] = n.PrivateAddress
		n.Etcd = distro.InitialCluster{Members: maps.Clone(addresses), Joins: true}
	}
}
