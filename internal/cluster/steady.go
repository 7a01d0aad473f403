package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// A service that starts with nothing to roll back to is not watched by its own step, so that others need not wait.
// cluster/ready checks instead that all have stayed up.

const (
	// creationShare bounds what the watch adds to a new cluster's time: this fraction of it, at most.
	creationShare = 15
	// crashCheckPause spaces out the looks for a crash loop while the cluster is not ready.
	crashCheckPause = 15 * time.Second
)

// staying returns the members that are not on their way out.
func (p *planner) staying() []*member {
	return slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return m.Pool.Name == leavingPool })
}

// awaitSteady waits until every service has stayed up for a while, and fails on one that keeps exiting.
func (p *planner) awaitSteady(ctx context.Context) error {
	minAge := node.WatchTime
	if !p.before.holdsData() {
		if err := p.watchNewCluster(ctx); err != nil {
			return err
		}
		minAge = 0
	}
	members := p.staying()
	processes := make([]node.Processes, len(members))
	err := eachAt(members, func(i int, m *member) (err error) {
		processes[i], err = p.installer(m.Name).AwaitSteady(ctx, m.services, minAge)
		return m.named(err)
	})
	if err != nil {
		return err
	}
	var client api
	err = p.withAPI(ctx, "the API", func(_ context.Context, ready api) error {
		client = ready
		return nil
	})
	if err != nil {
		return err
	}
	return p.leadersLast(ctx, client, members, processes)
}

// watchNewCluster lets the first instance of each daemon reach node.WatchTime, as far as creationShare allows.
// Most have by now, and the later instances have the same settings.
func (p *planner) watchNewCluster(ctx context.Context) error {
	var mu sync.Mutex
	oldest := map[string]time.Duration{}
	// A machine that cannot be read now is reported by the check that follows.
	_ = each(p.staying(), func(m *member) error {
		processes, err := node.ReadProcesses(ctx, p.conn(m.Name), m.services...)
		mu.Lock()
		defer mu.Unlock()
		for name, process := range processes {
			if process.Running() {
				oldest[name] = max(oldest[name], process.Age)
			}
		}
		return err
	})
	if len(oldest) == 0 {
		return nil
	}
	ages := slices.Collect(maps.Values(oldest))
	select {
	case <-time.After(min(node.WatchTime-slices.Min(ages), slices.Max(ages)/creationShare)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// unlessCrashing ends a wait early if a service keeps exiting.
func (p *planner) unlessCrashing(ready func(context.Context, api) error) func(context.Context, api) error {
	nextCheck := time.Now().Add(crashCheckPause)
	return func(ctx context.Context, client api) error {
		unready := ready(ctx, client)
		if unready == nil || time.Now().Before(nextCheck) {
			return unready
		}
		if err := p.crashLoops(ctx); err != nil {
			return wait.Permanent(err)
		}
		nextCheck = time.Now().Add(crashCheckPause)
		return unready
	}
}

// crashLoops returns the failures of services that keep exiting, which would keep the cluster from ever being ready.
func (p *planner) crashLoops(ctx context.Context) error {
	return each(p.staying(), func(m *member) error {
		// A machine that cannot be read shows none.
		processes, _ := node.ReadProcesses(ctx, p.conn(m.Name), m.services...)
		// Only a service that has exited twice is watched, so that one late exit of a leader ends no run.
		maps.DeleteFunc(processes, func(_ string, process node.Process) bool { return process.Restarts < 2 || !process.Running() })
		return m.named(joinSorted(p.installer(m.Name).Crashing(ctx, m.services, processes)))
	})
}

func joinSorted(failures map[string]error) error {
	var sorted []error
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		sorted = append(sorted, failures[name])
	}
	return errors.Join(sorted...)
}

// kubeletsReport waits for each kubelet that the run has started in a cluster whose Nodes may have been Ready before.
func (p *planner) kubeletsReport(ctx context.Context, client api) error {
	return each(p.staying(), func(m *member) error {
		isNew := !p.before.holdsData() && !p.stage.restores
		if isNew || !m.changes(distro.Kubelet) {
			return nil
		}
		return m.named(p.kubeletReports(ctx, client, m))
	})
}

// restartReasons adds the services that keep exiting to those that the stage restarts, so that the plan shows them.
func (p *planner) restartReasons(m *member) map[string]string {
	reasons := map[string]string{}
	for name := range m.crashing {
		if m.service(name).Runs() {
			reasons[name] = "it keeps exiting"
		}
	}
	maps.Copy(reasons, p.stage.restarts)
	return reasons
}

// anyCrashing reports whether a service was seen to keep exiting.
func (p *planner) anyCrashing() bool {
	return slices.ContainsFunc(p.staying(), func(m *member) bool { return len(m.crashing) > 0 })
}
