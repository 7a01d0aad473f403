package reconcile

import (
	"slices"

	"slipway/internal/model"
	"slipway/internal/node"
)

// restartOrder returns the restarts on other nodes that this one waits for.
// Instances that are down come back first and together, since they may need each other for quorum.
// Those in use then restart batch by batch.
func (b *builder) restartOrder(w *model.Work, s *node.Service) []string {
	if !w.InUse(s.Name) || s.Disruption == "" || w.NeedsDrain(s.Name) {
		return nil
	}
	var down, inUse []*model.Work
	for _, other := range b.Work {
		switch theirs := other.Service(s.Name); {
		case theirs == nil || other.NeedsDrain(s.Name):
		case !slices.Equal(theirs.Needs, s.Needs):
			// One that starts at another point is already ordered by what it needs.
		case b.JoinsAtFirstBoot(other.Node):
			// It is made only once the API answers, which may take this very restart.
		case other.InUse(s.Name):
			inUse = append(inUse, other)
		default:
			down = append(down, other)
		}
	}
	previous := down
	for _, batch := range inBatches(inUse, b.Spec.Config.Updates.MaxUnavailable) {
		if slices.Contains(batch, w) {
			break
		}
		previous = batch
	}
	var ids []string
	for _, other := range previous {
		ids = append(ids, serviceID(other, s.Name)...)
	}
	return ids
}

// inBatches splits nodes into those that may be out of service together: a run of up to width workers, or any other node alone.
func inBatches[N interface{ IsWorkerOnly() bool }](nodes []N, width int) [][]N {
	var batches [][]N
	for i, n := range nodes {
		last := len(batches) - 1
		if i > 0 && n.IsWorkerOnly() && nodes[i-1].IsWorkerOnly() && len(batches[last]) < width {
			batches[last] = append(batches[last], n)
		} else {
			batches = append(batches, []N{n})
		}
	}
	return batches
}
