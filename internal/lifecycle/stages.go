package lifecycle

import (
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/record"
)

// Stages returns the stages that take the cluster to the file's nodes and versions. The first one saves patch to the state.
//
// The first stage adds and repairs, and removes what is dead. Nodes that work stay through it, so that their pods and
// etcd's votes have somewhere to go, and leave in a stage "shrink". If etcd must go through a patch release,
// those stages use that release, and a stage "upgrade" follows.
func Stages(spec *model.Spec, survey *model.Survey, patch record.Patch) ([]model.Stage, error) {
	st := survey.State
	goal := model.Stage{
		Layout:   Without(survey.Layout(spec), survey.Replacements.Dead),
		Versions: survey.Versions,
		Leaving:  survey.Waiting,
		Partial:  len(survey.Waiting) > 0,
	}
	if err := CheckMoves(spec, survey.Inventory); err != nil {
		return nil, err
	}
	if err := CheckQuorum(st, survey.Removals); err != nil {
		return nil, err
	}
	if err := checkSkew(spec, survey.Inventory, goal.Layout, goal.Versions.Kubernetes); err != nil {
		return nil, err
	}

	var stages []model.Stage
	if survey.Waypoint == nil {
		stages = growThenShrink(goal, survey.Removals)
	} else {
		waypoint, upgrade := goal, goal
		waypoint.Versions = *survey.Waypoint
		upgrade.Name = "upgrade"
		stages = append(growThenShrink(waypoint, survey.Removals), upgrade)
	}
	stages[0].Patch = patch
	// An upgrade that is under way has its backup, and etcd may be in no state to give another.
	stages[0].BacksUp = st.HoldsData() && goal.Versions != st.Versions && !st.Upgrading()
	return afterMoves(stages, survey.Inventory), nil
}

func growThenShrink(goal model.Stage, removals model.Removals) []model.Stage {
	working := removals.Where(func(r *model.Removal) bool { return r.Works })

	grow := goal
	grow.FinishesDrains = true
	grow.RemoveDead = removals.Where(func(r *model.Removal) bool { return !r.Works })
	if len(working.Nodes) == 0 {
		return []model.Stage{grow}
	}
	grow.Leaving = slices.Concat(goal.Leaving, working.Names())
	grow.Layout = goal.Layout.Clone()
	for _, r := range working.Nodes {
		grow.Layout.Nodes = append(grow.Layout.Nodes, r.Node)
	}

	shrink := goal
	shrink.Name = "shrink"
	shrink.RemoveFirst = working
	return []model.Stage{grow, shrink}
}

// Without returns a copy of the layout that lacks the nodes. It keeps their machines.
func Without(layout *infra.Layout, names []string) *infra.Layout {
	smaller := layout.Clone()
	smaller.Nodes = slices.DeleteFunc(smaller.Nodes, func(n config.Node) bool { return slices.Contains(names, n.Name) })
	return smaller
}

// Removed lists the recorded nodes that the layout lacks. A worker that joined by itself is never removed by slipway.
func Removed(st *record.State, layout *infra.Layout) []string {
	return slices.DeleteFunc(st.NodeNames(), func(name string) bool { return st.Nodes[name].IsSelfJoined() || layout.Has(name) })
}

// CheckQuorum refuses to remove dead etcd members if the others are no majority, since etcd could not agree to that.
// It takes each member that stays to be alive or reparable, since the plan refuses any that is not.
func CheckQuorum(st *record.State, removals model.Removals) error {
	voters := st.EtcdVoters()
	dead := removals.Where(func(r *model.Removal) bool {
		return r.Unreachable != nil && slices.Contains(voters, r.Name) && !st.Nodes[r.Name].HalfRemoved
	}).Names()
	if len(dead) == 0 || spareMembers(st, dead) >= 0 {
		return nil
	}
	const text = "without %s, etcd has %d of its %d members, which is no quorum, so it cannot change them"
	return fail.Refused.Errorf(text, strings.Join(dead, " and "), len(voters)-len(dead), len(voters)).
		Then("put a member back in the file and bring it up; if they are lost, run slipway restore BACKUP --allow-remove %s",
			strings.Join(dead, ","))
}
