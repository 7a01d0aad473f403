package ui

import "slipway/internal/plan"

// group is the steps of one node, or with no node those of the whole cluster.
type group struct {
	node  string
	title string
	steps []*plan.Step
}

// groupByNode keeps plan order, both of the groups and within each.
func groupByNode(p *plan.Plan) []*group {
	var groups []*group
	byNode := map[string]*group{}
	for i := range p.Steps {
		s := &p.Steps[i]
		g := byNode[s.Node]
		if g == nil {
			g = &group{node: s.Node, title: cleanLine(s.Node)}
			if s.Node == "" {
				g.title = cleanLine(p.Cluster)
			}
			byNode[s.Node] = g
			groups = append(groups, g)
		}
		g.steps = append(g.steps, s)
	}
	return groups
}

// stages splits a plan where its steps' stage changes.
func stages(p *plan.Plan) []*plan.Plan {
	var parts []*plan.Plan
	for i, s := range p.Steps {
		if i == 0 || s.Stage != p.Steps[i-1].Stage {
			parts = append(parts, &plan.Plan{Cluster: p.Cluster})
		}
		parts[len(parts)-1].Add(s)
	}
	return parts
}
