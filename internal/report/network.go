package report

import (
	"slipway/internal/fail"
	"slipway/internal/model"
)

// liveFaults returns what is wrong with the network as the node's kernel has it, whatever its files say.
func liveFaults(n *model.Node) []error {
	if n.Seen == nil {
		return nil
	}
	var faults []error
	for i := range n.Services {
		for _, fault := range n.Seen.Faults(&n.Services[i]) {
			faults = append(faults, fail.Unhealthy.Errorf("%s", fault).Then(runApply))
		}
	}
	return faults
}
