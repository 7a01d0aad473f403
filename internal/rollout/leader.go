package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// A standby scheduler or controller manager does no work, so some bad settings end it only once it leads.
// They would reach every node before one did. So the first node to change is made to lead.

const (
	// takeOverLimit is the time that a lone candidate has to take a free lease, beyond its own pauses between tries.
	takeOverLimit = 20 * time.Second
	// takeOverAttempts allows for a candidate elsewhere that starts just then.
	takeOverAttempts = 3
)

// errNotLeading is the failure of a candidate that had a free lease to itself.
var errNotLeading = errors.New("it does not take the lead")

// verifyAsLeader gives the node's instance the lease, and fails unless it then stays up.
func (s *Stage) verifyAsLeader(ctx context.Context, w *model.Work, e health.Election) error {
	var since time.Time
	attempts := 0
	return s.installer(w.Name).WatchDaemon(ctx, e.Daemon(w.Node), func(ctx context.Context) error {
		if since.IsZero() {
			attempts++
			switch err := s.takeOver(ctx, w, e); {
			case err == nil:
			case errors.Is(err, errNotLeading):
				return wait.Permanent(err)
			case attempts < takeOverAttempts || ctx.Err() != nil:
				return err
			default:
				// The fault lies with the API or another node, and must not undo this one's change.
				s.Log.Warn(e.Component+" was watched only as a standby", "node", w.Name, "after", err)
			}
			since = time.Now()
		}
		if time.Since(since) < node.WatchTime {
			return errors.New("it has only just begun to lead")
		}
		return nil
	})
}

// candidate is one instance of a leader-elected component.
type candidate struct {
	*model.Work
	// hostname starts its identity in the lease, which ends in a random part.
	hostname string
}

func (c candidate) is(holder string) bool { return strings.HasPrefix(holder, c.hostname+"_") }

// takeOver pauses the other candidates, frees the lease and waits for the node's instance to take it.
// The old leader is then started afresh, since it would go on as if it still led. The standbys just continue,
// unless it is not known which instance led. Then they are all started afresh.
func (s *Stage) takeOver(ctx context.Context, w *model.Work, e health.Election) error {
	server, err := s.Remote.ReadyAPI(ctx, s.apiServers)
	if err != nil {
		return err
	}
	holder, _, err := server.Tenure(ctx, e.Namespace, e.Lease)
	if err != nil {
		return err
	}
	own, others, err := s.candidates(ctx, w, e)
	if err != nil {
		return err
	}
	// If a host has been renamed since its instance started, any of the others may be the leader.
	leaderUnknown := holder != "" && !own.is(holder) && !slices.ContainsFunc(others, func(c candidate) bool { return c.is(holder) })
	limit := takeOverLimit + 3*e.RetryPeriod

	defer s.unpause(ctx, e, others)
	err = wait.All(others, func(c candidate) error {
		mayLead := leaderUnknown || c.is(holder)
		return fail.About(c.Name, node.Pause(ctx, s.Remote.Host(c.Name), e.Daemon(c.Node), limit+takeOverLimit, mayLead))
	})
	if err != nil {
		return err
	}
	if err := server.ReleaseLease(ctx, e.Namespace, e.Lease, holder); err != nil {
		return err
	}
	err = wait.Until(ctx, "a new leader", limit, func(ctx context.Context) (err error) {
		holder, _, err = server.Tenure(ctx, e.Namespace, e.Lease)
		if err == nil && holder == "" {
			return errNotLeading
		}
		return err
	})
	if err == nil && !own.is(holder) {
		return fmt.Errorf("%s took the lease first", holder)
	}
	return err
}

// candidates returns the node's instance, and those on the other machines that were running when the plan was made.
func (s *Stage) candidates(ctx context.Context, w *model.Work, e health.Election) (own candidate, others []candidate, _ error) {
	nodes := []*model.Work{w}
	for _, other := range s.t.Work {
		if other != w && other.Service(e.Component) != nil && other.Status == infra.Running {
			nodes = append(nodes, other)
		}
	}
	all, failures := wait.Map(nodes, func(n *model.Work) (candidate, error) {
		hostname, err := node.Hostname(ctx, s.Remote.Host(n.Name))
		return candidate{n, hostname}, fail.About(n.Name, err)
	})
	return all[0], all[1:], errors.Join(failures...)
}

// unpause lets the paused candidates continue. It only logs a failure, since each pause ends by itself.
func (s *Stage) unpause(ctx context.Context, e health.Election, paused []candidate) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), takeOverLimit)
	defer cancel()
	err := wait.All(paused, func(c candidate) error {
		return fail.About(c.Name, node.Unpause(ctx, s.Remote.Host(c.Name), e.Daemon(c.Node)))
	})
	if err != nil {
		s.Log.Warn("a standby "+e.Component+" stays paused for up to a minute", "after", err)
	}
}
