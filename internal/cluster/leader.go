package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// A standby scheduler or controller manager does no work, so some bad settings end it only once it leads.
// A roll would pass them to every node before one did. So the first node to change is made to lead.

const (
	// takeOverLimit is the time that a lone candidate has to take a free lease, beyond its own pauses between tries.
	takeOverLimit = 20 * time.Second
	// takeOverAttempts allows for a candidate elsewhere that starts just then.
	takeOverAttempts = 3
	// successionLimit allows for three leases to run out.
	successionLimit = 90 * time.Second
)

// errNotLeading is the failure of a candidate that had a free lease to itself.
var errNotLeading = errors.New("it does not take the lead")

// election is a leader-elected component, and its lease.
type election struct {
	component        string
	namespace, lease string
	limit            time.Duration
}

// elections returns those in which the service stands.
func (c *Cluster) elections(s *node.Service) []election {
	kubernetes := c.config.Kubernetes
	if kubernetes.FeatureGates["CoordinatedLeaderElection"] {
		// The API server then chooses the leader.
		return nil
	}
	var elections []election
	add := func(component string, flags config.Args) {
		elects, err := strconv.ParseBool(flags["leader-elect"])
		if !s.Is(component) || err == nil && !elects {
			return
		}
		retryPeriod, _ := time.ParseDuration(flags["leader-elect-retry-period"])
		elections = append(elections, election{
			component: component,
			namespace: cmp.Or(flags["leader-elect-resource-namespace"], "kube-system"),
			lease:     cmp.Or(flags["leader-elect-resource-name"], component),
			limit:     takeOverLimit + 3*retryPeriod,
		})
	}
	add(distro.ControllerManager, kubernetes.ExtraArgs.ControllerManager)
	add(distro.Scheduler, kubernetes.ExtraArgs.Scheduler)
	return elections
}

// daemon is the name of the component's process on the node.
func (e election) daemon(m *member) string {
	if s := m.service(e.component); s.Name == e.component && s.Unit != "" {
		return s.Unit
	}
	return e.component
}

// verifyAsLeader gives the member's instance the lease, and fails unless it then stays up.
func (p *planner) verifyAsLeader(ctx context.Context, m *member, e election) error {
	var since time.Time
	attempts := 0
	return p.installer(m.Name).WatchDaemon(ctx, e.daemon(m), func(ctx context.Context) error {
		if !since.IsZero() && time.Since(since) >= node.WatchTime {
			return nil
		}
		if since.IsZero() {
			attempts++
			switch err := p.takeOver(ctx, m, e); {
			case err == nil:
				since = time.Now()
			case errors.Is(err, errNotLeading):
				return wait.Permanent(err)
			case attempts < takeOverAttempts || ctx.Err() != nil:
				return err
			default:
				// The fault lies with the API or another node, and must not undo this one's change.
				p.options.Log.Warn(e.component+" was watched only as a standby", "node", m.Name, "after", err)
				since = time.Now()
			}
		}
		return errors.New("it has only just begun to lead")
	})
}

// takeOver pauses the other candidates, frees the lease and waits for the member's instance to take it.
// The old leader is then started afresh, since it would go on as if it still led. The standbys just continue,
// unless it is not known which instance led. Then they are all started afresh.
func (p *planner) takeOver(ctx context.Context, m *member, e election) error {
	client, err := p.readyAPI(ctx, p.apiServers)
	if err != nil {
		return err
	}
	holder, _, err := client.Tenure(ctx, e.namespace, e.lease)
	if err != nil {
		return err
	}
	// A machine that did not run when the plan was made has no instance to pause.
	candidates := slices.DeleteFunc(slices.Clone(p.members), func(other *member) bool {
		hasInstance := other.service(e.component) != nil && other.status == infra.Running
		return other != m && !hasInstance
	})
	// A candidate's identity is its host's name and a random part.
	prefixes := make([]string, len(candidates))
	err = eachAt(candidates, func(i int, candidate *member) error {
		name, err := node.Hostname(ctx, p.conn(candidate.Name))
		prefixes[i] = name + "_"
		return candidate.named(err)
	})
	if err != nil {
		return err
	}
	holds := func(prefix string) bool { return strings.HasPrefix(holder, prefix) }
	// If a host has been renamed since its instance started, any of the others may be the leader.
	leaderUnknown := holder != "" && !slices.ContainsFunc(prefixes, holds)
	defer p.unpause(ctx, m, e, candidates)
	err = eachAt(candidates, func(i int, other *member) error {
		if other == m {
			return nil
		}
		mayLead := leaderUnknown || holds(prefixes[i])
		return other.named(node.Pause(ctx, p.conn(other.Name), e.daemon(other), e.limit+takeOverLimit, mayLead))
	})
	if err != nil {
		return err
	}
	if err := client.ReleaseLease(ctx, e.namespace, e.lease, holder); err != nil {
		return err
	}
	err = wait.Until(ctx, "a new leader", e.limit, func(ctx context.Context) (err error) {
		holder, _, err = client.Tenure(ctx, e.namespace, e.lease)
		if err == nil && holder == "" {
			return errNotLeading
		}
		return err
	})
	if err == nil && !holds(prefixes[slices.Index(candidates, m)]) {
		return fmt.Errorf("%s took the lease first", holder)
	}
	return err
}

// answers reports whether the service passes its probe, or fails it only because a run that was killed had paused it.
func (p *planner) answers(ctx context.Context, m *member, s *node.Service) bool {
	paused := func(e election) bool { return node.Paused(ctx, p.conn(m.Name), e.daemon(m)) }
	// A pause may end during the probe, so it is looked for first.
	return slices.ContainsFunc(p.elections(s), paused) || p.installer(m.Name).Probe(ctx, s) == nil
}

// unpause only logs a failure, since each pause ends by itself.
func (p *planner) unpause(ctx context.Context, m *member, e election, candidates []*member) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), takeOverLimit)
	defer cancel()
	err := each(candidates, func(other *member) error {
		if other == m {
			return nil
		}
		return other.named(node.Unpause(ctx, p.conn(other.Name), e.daemon(other)))
	})
	if err != nil {
		p.options.Log.Warn("a standby "+e.component+" stays paused for up to a minute", "after", err)
	}
}

// leadersLast fails if each leader of a component exits soon after it begins. Every instance then spends most of its time
// as a sound standby, so no look at one node shows it. The lease is read only where some instance has exited.
func (c *Cluster) leadersLast(ctx context.Context, client api, members []*member, processes []node.Processes) error {
	var suspects []election
	for i, m := range members {
		for _, s := range m.services {
			for _, e := range c.elections(&s) {
				if processes[i][e.daemon(m)].Restarts > 0 && !slices.Contains(suspects, e) {
					suspects = append(suspects, e)
				}
			}
		}
	}
	return each(suspects, func(e election) error {
		var brief []string
		return wait.Paced(ctx, "a "+e.component+" to stay up as the leader", successionLimit, time.Second, func(ctx context.Context) error {
			holder, tenure, err := client.Tenure(ctx, e.namespace, e.lease)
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
	})
}

// leadersLastAsSeen is leadersLast for the processes that the survey saw.
func (s *survey) leadersLastAsSeen(ctx context.Context, client api) error {
	processes := make([]node.Processes, len(s.members))
	for i, m := range s.members {
		if m.seen != nil {
			processes[i] = m.seen.Processes
		}
	}
	return s.leadersLast(ctx, client, s.members, processes)
}
