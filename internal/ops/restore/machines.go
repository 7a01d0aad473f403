package restore

import (
	"context"
	"errors"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// observeWithout leaves out the adopted workers that are given up, and takes such a host that cannot be used for a new one.
func observeWithout(ctx context.Context, env *ops.Env, givenUp []string) (_ observe.Look, dropped []string, _ error) {
	observer := env.Observer()
	look, err := observer.Machines(ctx, observe.Query{})
	if err != nil {
		return look, nil, err
	}
	for _, n := range look.Provided.Nodes {
		_, pinned := look.State.Infra.Machines[n.Name]
		if pinned && slices.Contains(givenUp, n.Name) && look.Provided.Machines[n.Name].Status == infra.Unusable {
			dropped = append(dropped, n.Name)
		}
	}
	if len(dropped) > 0 {
		env.Store.Seed(func(st *record.State) {
			for _, name := range dropped {
				delete(st.Infra.Machines, name)
			}
		})
		look, err = observer.Machines(ctx, observe.Query{})
		if err != nil {
			return look, nil, err
		}
	}
	for _, name := range givenUp {
		if look.IsSelfJoined(name) {
			delete(look.SelfJoined, name)
			dropped = append(dropped, name)
		}
	}
	observer.Route(look)
	return look, dropped, nil
}

// offerToGiveUp adds the way past recorded machines that cannot be used, whose own advice is to bring them back.
func offerToGiveUp(err error, s *model.Snapshot) error {
	var lost []string
	for _, n := range s.Nodes {
		if _, pinned := s.Before.Infra.Machines[n.Name]; n.Trouble != nil && (pinned || n.SelfJoined) {
			lost = append(lost, n.Name)
		}
	}
	refusal, ok := errors.AsType[*fail.Error](err)
	if !ok || len(lost) == 0 {
		return err
	}
	return refusal.Then("%s; if a node's machine is gone for good, "+
		"give the node a new one or take it out of the file, and pass --allow-remove %s",
		refusal.Next, strings.Join(lost, ","))
}

// abandoned looks at the recorded nodes that the file lacks.
func abandoned(ctx context.Context, env *ops.Env, s *model.Snapshot, layout *infra.Layout) []*model.Removal {
	removals, _ := wait.Map(lifecycle.Removed(s.Before, layout), func(name string) (*model.Removal, error) {
		r := &model.Removal{Node: s.Before.AsRecorded(name), UserOwned: layout.UserOwned, DeleteMachine: layout.Machines[name].Removal}
		if r.UserOwned {
			r.Unreachable = env.Observer().WhyUnreachable(ctx, name, layout.Machines[name])
		}
		return r, nil
	})
	return removals
}

func uncleanedWarnings(removed model.Removals, dropped []string) (warnings []string) {
	for _, name := range removed.Where(func(r *model.Removal) bool { return r.Unreachable != nil }).Names() {
		warnings = append(warnings, name+" cannot be cleaned, so it keeps its keys and the old data; make sure that it stays off")
	}
	for _, name := range dropped {
		warnings = append(warnings, "the machine that was "+name+" is not cleaned; if it still exists, make sure that it stays off")
	}
	return warnings
}
