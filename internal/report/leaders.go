package report

import (
	"context"

	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/model"
	"slipway/internal/node"
)

// noteLeaders reports a controller manager or scheduler whose every leader exits.
// It may have to watch for a while, so it does nothing where the cause of trouble is likely to be known.
func (s *Status) noteLeaders(ctx context.Context, in *inspection) {
	if len(s.Causes) > 0 {
		return
	}
	nodes := in.snapshot.Nodes
	processes := make([]node.Processes, len(nodes))
	for i, n := range nodes {
		if n.Seen != nil {
			processes[i] = n.Seen.Processes
		}
	}
	err := health.LeadersStayUp(ctx, in.env.Config, in.api, nodes, processes)
	if err == nil {
		return
	}
	n, daemon := in.mostRestartedCandidate()
	problem := fail.Unhealthy.Errorf("%s", fail.Headline(err)).Then(correctLogLine)
	s.note(n.Name, withLogLine(problem, node.WhyEnded(ctx, in.env.Remote.Host(n.Name), daemon)))
}

// mostRestartedCandidate returns the instance of a leader-elected component that has exited most often.
// There is one whenever LeadersStayUp fails.
func (in *inspection) mostRestartedCandidate() (worst *model.Node, daemon string) {
	most := 0
	for _, n := range in.snapshot.Nodes {
		if n.Seen == nil {
			continue
		}
		for i := range n.Services {
			for _, election := range health.Elections(in.env.Config, &n.Services[i]) {
				name := election.Daemon(n)
				if restarts := n.Seen.Processes[name].Restarts; restarts > most {
					worst, daemon, most = n, name, restarts
				}
			}
		}
	}
	return worst, daemon
}
