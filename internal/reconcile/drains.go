package reconcile

import (
	"slices"
	"strings"

	"slipway/internal/plan"
)

// IsDrain reports whether the step, of any stage, evicts its node's pods.
func IsDrain(step plan.Step) bool { return strings.HasSuffix(step.ID, NodeStep(step.Node, "drain")) }

// DrainedBy lists the nodes that the steps drain, each once.
func DrainedBy(steps []plan.Step) []string {
	var nodes []string
	for _, step := range steps {
		if IsDrain(step) && !slices.Contains(nodes, step.Node) {
			nodes = append(nodes, step.Node)
		}
	}
	return nodes
}
