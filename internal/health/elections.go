package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// successionLimit allows for three leases to run out.
const successionLimit = 90 * time.Second

// Election is a leader-elected component, and its lease.
type Election struct {
	Component        string
	Namespace, Lease string
	// RetryPeriod is the candidates' pause between tries, if the file sets one.
	RetryPeriod time.Duration
}

// Elections returns those in which the service is a candidate.
func Elections(cfg *config.Cluster, s *node.Service) []Election {
	if cfg.Kubernetes.FeatureGates["CoordinatedLeaderElection"] {
		// The API server then chooses the leader.
		return nil
	}
	var elections []Election
	add := func(component string, flags config.Args) {
		elects, err := strconv.ParseBool(flags["leader-elect"])
		turnedOff := err == nil && !elects
		if !s.Is(component) || turnedOff {
			return
		}
		retryPeriod, _ := time.ParseDuration(flags["leader-elect-retry-period"])
		elections = append(elections, Election{
			Component:   component,
			Namespace:   cmp.Or(flags["leader-elect-resource-namespace"], "kube-system"),
			Lease:       cmp.Or(flags["leader-elect-resource-name"], component),
			RetryPeriod: retryPeriod,
		})
	}
	add(distro.ControllerManager, cfg.Kubernetes.ExtraArgs.ControllerManager)
	add(distro.Scheduler, cfg.Kubernetes.ExtraArgs.Scheduler)
	return elections
}

// Daemon is the name of the component's process on the node.
func (e Election) Daemon(n *model.Node) string {
	if s := n.Service(e.Component); s.Name == e.Component && s.Unit != "" {
		return s.Unit
	}
	return e.Component
}

// LeadersStayUp fails if each leader of a component exits soon after it begins. Every instance then spends most of its time
// as a healthy standby, so no look at one node shows it. processes has an entry for each node.
// A lease is read only where some instance has exited.
func LeadersStayUp(ctx context.Context, cfg *config.Cluster, api remote.API, nodes []*model.Node, processes []node.Processes) error {
	var suspects []Election
	for i, n := range nodes {
		for _, s := range n.Services {
			for _, e := range Elections(cfg, &s) {
				if processes[i][e.Daemon(n)].Restarts > 0 && !slices.Contains(suspects, e) {
					suspects = append(suspects, e)
				}
			}
		}
	}
	return wait.All(suspects, func(e Election) error { return leaderStaysUp(ctx, api, e) })
}

func leaderStaysUp(ctx context.Context, api remote.API, e Election) error {
	var brief []string
	return wait.Paced(ctx, "a "+e.Component+" to stay up as the leader", successionLimit, time.Second, func(ctx context.Context) error {
		holder, tenure, err := api.Tenure(ctx, e.Namespace, e.Lease)
		switch {
		case err != nil:
			return err
		case holder == "":
			return errors.New("none leads")
		case tenure >= node.WatchTime:
			return nil
		case !slices.Contains(brief, holder):
			brief = append(brief, holder)
		}
		// The first may be one that slipway stopped, and the latest may yet last.
		if len(brief) > 2 {
			return wait.Permanent(errors.New("each exits soon after it begins to lead; slipway logs has the cause"))
		}
		return errors.New("the leader has only just begun")
	})
}
