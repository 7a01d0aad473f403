package model

import (
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// Claims are the PersistentVolumeClaims whose data is on the nodes that a plan removes or replaces.
type Claims struct {
	ByNode map[string][]kubeobj.LocalClaim
	// Warnings is set if the API could not be asked. Each removal looks again before it deletes.
	Warnings []string
}

// NewClaims makes Claims from those that the API found on each node.
// A volume that could be on any node is counted only on workers.
func NewClaims(st *record.State, found map[string][]kubeobj.LocalClaim) Claims {
	claims := Claims{ByNode: map[string][]kubeobj.LocalClaim{}}
	for name, onNode := range found {
		isWorker := st.Nodes[name].Has(config.Worker)
		isElsewhere := func(claim kubeobj.LocalClaim) bool { return claim.Unsure && !isWorker }
		claims.ByNode[name] = slices.DeleteFunc(slices.Clone(onNode), isElsewhere)
	}
	return claims
}

// Names lists the claims, in the form that --allow-remove accepts.
func (c Claims) Names() []string {
	var names []string
	for _, claims := range c.ByNode {
		for _, claim := range claims {
			names = append(names, claim.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Changes describe the data that is lost with the node.
func (c Claims) Changes(node string) []plan.Change {
	var changes []plan.Change
	for _, claim := range c.ByNode[node] {
		detail := fmt.Sprintf("its volume %s is on %s, and cannot move", claim.Volume, node)
		if claim.Unsure {
			detail = fmt.Sprintf("its volume %s may be on %s, and no pod shows where it is", claim.Volume, node)
		}
		changes = append(changes, plan.Change{Action: plan.Delete, Subject: "data of " + claim.String(), Detail: detail})
	}
	return changes
}
