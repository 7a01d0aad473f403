package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/internal/wait"
)

// obstacleLimit allows for listing the pods of a large cluster.
const obstacleLimit = time.Minute

// CheckDrains refuses a plan with a drain that is certain to be blocked, and adds a warning of whatever else may hold one up.
// later are the nodes that the command drains beyond the plan's own steps.
func (e *Env) CheckDrains(ctx context.Context, inv *model.Inventory, p *plan.Plan, later ...string) error {
	nodes := slices.Compact(slices.Sorted(slices.Values(append(reconcile.DrainedBy(p.Steps), later...))))
	if len(nodes) == 0 || !inv.State.HoldsData() {
		return nil
	}
	obstacles, err := e.drainObstacles(ctx, inv, nodes)
	if err != nil {
		// The plan may be what repairs the API.
		p.Warnings = append(p.Warnings, "this plan cannot tell what would block its drains: "+fail.Headline(err))
		return context.Cause(ctx)
	}
	certain := slices.DeleteFunc(slices.Clone(obstacles), func(o kubeobj.DrainObstacle) bool { return !o.Certain })
	if len(certain) > 0 {
		if err := e.refuseDrains(ctx, inv, p, certain); err != nil {
			return err
		}
	}
	for _, o := range obstacles {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the drain of %s may be held up: %s; %s", strings.Join(o.Nodes, ", "), o.Cause, o.Remedy))
	}
	return nil
}

func (e *Env) drainObstacles(ctx context.Context, inv *model.Inventory, nodes []string) ([]kubeobj.DrainObstacle, error) {
	api, err := e.Observer().API(inv)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, obstacleLimit))
	defer cancel()
	return api.DrainObstacles(ctx, nodes...)
}

// refuseDrains returns the refusal for obstacles that are certain.
// While etcd is full it returns nil, since no obstacle can be removed until the plan has made room, and a drain that stops does no harm.
// A plan that begins an upgrade is refused even then, since it would leave that half done.
func (e *Env) refuseDrains(ctx context.Context, inv *model.Inventory, p *plan.Plan, obstacles []kubeobj.DrainObstacle) error {
	var list strings.Builder
	for _, o := range obstacles {
		fmt.Fprintf(&list, "\n  %s: %s\n    fix: %s", strings.Join(o.Nodes, ", "), o.Cause, o.Remedy)
	}
	refusal := fail.Refused.Errorf("a drain would be blocked, so nothing was changed:%s", list.String())
	switch beginsUpgrade := slices.Contains(plan.IDs(p.Steps), reconcile.BackupStep); {
	case !e.Observer().EtcdSpace(ctx, inv).Full():
		return refusal.Then("fix each of these, then run the command again")
	case beginsUpgrade:
		return refusal.Then("etcd is full, so first run slipway apply with the present versions in the file; then fix each of these")
	}
	return nil
}
