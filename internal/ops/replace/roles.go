package replace

import (
	"slices"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/model"
)

// inService holds the roles of the nodes that serve, by name.
type inService map[string][]config.Role

// nodesInService returns the nodes that serve: all but the half removed ones, and the workers that are known not to be Ready.
func nodesInService(spec *model.Spec, inv *model.Inventory) inService {
	nodes := inService{}
	for name, n := range inv.State.Nodes {
		unreadyWorker := inv.APINodes != nil && n.Has(config.Worker) && spec.NodeReady(inv.APINodes[name]) != nil
		if !n.HalfRemoved && !unreadyWorker {
			nodes[name] = n.Roles
		}
	}
	return nodes
}

// isLast reports whether the node is the only one with the role.
func (nodes inService) isLast(name string, role config.Role) bool {
	for other, roles := range nodes {
		if other != name && slices.Contains(roles, role) {
			return false
		}
	}
	return slices.Contains(nodes[name], role)
}

// checkRoles goes through the rounds, and refuses one that would take the last control plane, or the last worker while
// the file has another that could be brought up first. The file's only worker can be replaced, with a warning.
func (r *Replacement) checkRoles(listed *infra.Layout, recorded *model.Inventory, first model.Removals) (warnings []string, _ error) {
	serving := nodesInService(r.env.Spec, recorded)
	rounds := [][]string{first.Names()}
	for _, name := range r.waiting {
		rounds = append(rounds, []string{name})
	}
	for i, round := range rounds {
		// The first round's control planes have been checked live, and its dead nodes serve nobody.
		if removesLiveNode(i, first) {
			name := round[0]
			if i > 0 && serving.isLast(name, config.ControlPlane) {
				return nil, fail.Refused.Errorf("%s would be the only control plane when its turn came", name).
					Then("add another control plane first, or name a node that becomes one before %s", name)
			}
			if serving.isLast(name, config.Worker) {
				if err := r.checkLastWorker(listed, name); err != nil {
					return nil, err
				}
				warnings = append(warnings, name+" is the only worker, so its pods have nowhere to run while it is out")
			}
		}
		// The return brings up every node of the file, but for those that wait.
		for _, n := range listed.Nodes {
			if !slices.Contains(r.waiting[i:], n.Name) {
				serving[n.Name] = n.Pool.Roles
			}
		}
	}
	return warnings, nil
}

func (r *Replacement) checkLastWorker(listed *infra.Layout, last string) error {
	i := slices.IndexFunc(listed.Nodes, func(n config.Node) bool { return n.Name != last && n.Has(config.Worker) })
	if i < 0 {
		return nil
	}
	other := listed.Nodes[i].Name
	rest := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return name == other })
	return fail.Refused.Errorf("%s is the last worker in service, since %s is not, so nothing was removed", last, other).
		Then("bring %s into service first, or have it made anew first with %s", other, command(append([]string{other}, rest...)...))
}
