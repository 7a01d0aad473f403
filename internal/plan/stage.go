package plan

import "slices"

// AddStage appends steps that start only once all those already in the plan have finished. They name each other
// as if they were alone: a stage with a name puts it before each ID, as in "switch:node/cp-1/etcd".
func (p *Plan) AddStage(name string, steps ...Step) {
	followed := map[string]bool{}
	for _, s := range p.Steps {
		for _, id := range s.After {
			followed[id] = true
		}
	}
	var last []string
	for _, s := range p.Steps {
		if !followed[s.ID] {
			last = append(last, s.ID)
		}
	}
	prefix := ""
	if name != "" {
		prefix = name + ":"
	}
	for _, s := range steps {
		after := slices.Clone(last)
		for _, id := range s.After {
			after = append(after, prefix+id)
		}
		s.ID, s.Stage, s.After = prefix+s.ID, name, after
		p.Add(s)
	}
}
