// Package replace plans slipway replace, and carries out the step with which apply replaces an outdated machine.
package replace

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/apply"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// Replacement is one replace command. It goes in rounds, each a removal and then a return, until Done.
// The nodes that are dead go in the first round, together. Each of the others has a round of its own.
//
// A return is planned only after its removal, because the new host cannot be compared until the old one is gone.
type Replacement struct {
	env   *ops.Env
	names []string
	// waiting are the nodes for later rounds, in order. They stay in the cluster as they are recorded.
	waiting []string
	// begun is set once a removal has been planned.
	begun bool
	// anew are the nodes that the last return made.
	anew []string
	// approved, if set, are the claims that apply's plan has named. No others may be lost.
	approved *model.Claims
}

// New starts a replacement of the nodes. It contacts nothing.
func New(env *ops.Env, names ...string) *Replacement {
	r := &Replacement{env: env}
	for _, name := range names {
		if !slices.Contains(r.names, name) {
			r.names = append(r.names, name)
		}
	}
	return r
}

// Done reports whether no node is left for another round.
func (r *Replacement) Done() bool { return len(r.waiting) == 0 }

// Out lists the nodes that the last return set out to make.
func (r *Replacement) Out() []string { return r.anew }

// Command is what the user typed, and what finishes a replacement that was cut short.
func (r *Replacement) Command() string { return command(r.names...) }

func command(names ...string) string { return "slipway replace " + strings.Join(names, " ") }

// PlanReturn plans the return of the removed nodes. It applies the file to all but the nodes that wait for their round.
// It leaves out the add-ons, none of which may keep a node from coming back.
func (r *Replacement) PlanReturn(ctx context.Context) (*plan.Plan, error) {
	r.env.HangUp()
	before := r.env.Store.Read()
	r.anew = slices.DeleteFunc(slices.Clone(r.names), before.HasNode)

	request := apply.Request{Query: observe.Query{Waiting: r.waiting, ReviewWorkers: true}}
	if len(r.anew) > 0 {
		returning := append(r.own(before.ReturningNodes()), r.anew...)
		request.Patch.Edit = func(st *record.State) { st.SetReturningNodes(returning) }
	}
	if r.Done() {
		// Machines that are outdated and not named are left for the last round.
		request.Replace = Outdated(r.env)
	}
	result, err := apply.Plan(ctx, r.env, request)
	if err != nil {
		return nil, err
	}
	return result.Plan, nil
}

// own keeps only the nodes that this command names.
func (r *Replacement) own(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return !slices.Contains(r.names, name) })
}

// AbandonReturn has the next replacement start over with the last round's nodes, since a new machine may be what failed.
func (r *Replacement) AbandonReturn(ctx context.Context) error {
	return r.env.Store.Update(ctx, func(st *record.State) {
		st.SetReturningNodes(slices.DeleteFunc(st.ReturningNodes(), func(name string) bool {
			return len(r.names) == 1 || slices.Contains(r.anew, name)
		}))
	})
}
