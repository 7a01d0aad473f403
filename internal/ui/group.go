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
