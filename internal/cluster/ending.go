package cluster

import "slipway/internal/plan"

// ending is the last save of a command that would do all its work again if repeated, such as "replace cp-1".
type ending struct {
	Command string `json:"command"`
	Serial  uint64 `json:"serial"`
}

// end is part of the command's last save.
func (r *record) end(command string) { r.Ended = ending{command, r.Serial + 1} }

func (r *record) justEnded(command string) bool { return r.Ended == ending{command, r.Serial} }

// finishing returns the step that the command had left, if it was cut short between its last save and the copies.
func (p *planner) finishing(command string) (*plan.Plan, error) {
	drift, err := p.copyDrift()
	if err != nil || len(drift) == 0 || !p.before.justEnded(command) {
		return nil, err
	}
	result := &plan.Plan{Cluster: p.Name(), Warnings: []string{"this only finishes an earlier " + command + "; to start another, run it again afterwards"}}
	result.Add(p.finalCopy(drift...))
	return result, result.Seal()
}
