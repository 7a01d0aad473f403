package cluster

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/node"
)

// A state may be so old that its control planes have all been replaced, or no longer take its login key.
// None of them can then be compared with it, so other signs of a later run must do.

// refuseRetiredLogin refuses the state if a machine that slipway made has proved its host key and rejected slipway's login key.
// The user's own hosts take the user's key, which says nothing about the state.
func (c *Cluster) refuseRetiredLogin(recorded []*remoteCopy) error {
	i := slices.IndexFunc(recorded, func(rc *remoteCopy) bool { return rc.rejected.Load() })
	if i < 0 || c.sketch().UserOwned {
		return nil
	}
	return fail.Refused.Errorf("%s %w: its login key is rejected by %s, or by the bastion", c.StateLocation(), errOutOfDate, recorded[i].name).
		Then("fetch the state and the cluster file of the last run; if this is that state, stop each machine that rejects the key")
}

// refuseUnseenRuns refuses the state if any of its machines was last changed by a run that it does not know.
func (c *Cluster) refuseUnseenRuns(ctx context.Context) error {
	ctx, stop := c.limitUnlessPrompting(ctx, copyReadLimit)
	defer stop()
	r := c.ledger.read()
	names := slices.Sorted(maps.Keys(r.Infra.Machines))
	held := make([]node.CopyInfo, len(names))
	// A machine that does not answer shows nothing.
	_ = eachAt(names, func(i int, name string) (err error) {
		if r.Infra.Machines[name].HostKey != "" {
			held[i], err = c.copyOn(name).store.read(ctx)
		}
		return err
	})
	for i, info := range held {
		if info.LastRun == "" || c.foreign(info) || r.Supersedes {
			continue
		}
		if !r.knowsRun(info.LastRun) && !c.latestRecord().knowsRun(info.LastRun) {
			return c.outOfDate(names[i] + " was changed by a run that it has not seen")
		}
	}
	return nil
}
