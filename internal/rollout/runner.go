// Package rollout carries out the steps that package reconcile plans. It acts on the cluster only through remote.Access.
//
// A plan's values never change. What a run learns as it goes is kept here: in the Runner if it holds for all stages,
// and otherwise in the Stage.
package rollout

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/backup"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/replica"
	"slipway/internal/supply"
	"slipway/internal/wait"
)

// Runner carries out the steps of one plan. Those that need no stage are its own methods.
type Runner struct {
	Spec    *model.Spec
	Store   *record.Store
	Remote  *remote.Cluster
	Supply  *supply.Supply
	Copies  *replica.Copies
	Backups *backup.Taker
	Log     *slog.Logger
	Now     func() time.Time

	// alarmCleared is set once the run has let a full etcd take writes again.
	alarmCleared atomic.Bool

	mu sync.Mutex
	// facts holds the facts that the run has read, of machines that could not be read for the plan.
	facts map[string]hostinfo.Facts
	// joins holds what each machine that joins by itself needs, from when its token is made.
	joins map[string]infra.JoinConfig
}

// Stage carries out the steps of one stage. It implements reconcile.Runner.
type Stage struct {
	*Runner
	t          *model.Transition
	apiServers []string
	// nodes has an entry for each of the stage's nodes, by name.
	nodes map[string]*nodeRun
	// webhookBlocked is set once a restore has left out a write that a webhook blocks.
	webhookBlocked atomic.Bool
}

// nodeRun is what a stage has learnt of one node, and has under way there.
type nodeRun struct {
	// comparing guards seen and deltas.
	comparing wait.Mutex
	// seen is what the machine held when the plan was made, or when it was inspected.
	seen *node.Observed
	// deltas are the plan's deltas, computed again once nothing is unknown, and nil until then. They never exceed the plan's.
	deltas []node.Delta

	uploader node.Uploader
	// linkBroke is set once the connection has broken during the stage. The machine may have lost what was sent to it.
	linkBroke atomic.Bool
	// suspension is nil unless some of its services are stopped for another's restart.
	suspension atomic.Pointer[suspension]
}

// Stage returns the runner of one transition.
func (r *Runner) Stage(t *model.Transition) *Stage {
	s := &Stage{Runner: r, t: t, apiServers: t.APIServers(), nodes: map[string]*nodeRun{}}
	for _, n := range t.Nodes {
		s.nodes[n.Name] = &nodeRun{comparing: wait.NewMutex(), seen: n.Seen}
	}
	return s
}

// final returns the stage's cluster, and one node of it, as they are known by now.
func (s *Stage) final(name string) (*distro.Cluster, *distro.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cluster := s.t.Draft.Final(s.Store.Read(), s.facts)
	return cluster, model.NodeIn(cluster, name)
}

func (r *Runner) noteFacts(machine string, facts hostinfo.Facts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.facts == nil {
		r.facts = map[string]hostinfo.Facts{}
	}
	r.facts[machine] = facts
}

// installer returns a machine's installer, set up to fetch programs and to leave this run's ID with each stamp.
func (r *Runner) installer(machine string) node.Installer {
	installer := r.Remote.Installer(machine)
	installer.Fetch = r.Supply.FetchOne
	installer.RunID = r.Store.Read().Revision().ID
	return installer
}

// WithAPI repeats work against whichever of the stage's API servers is ready.
func (s *Stage) WithAPI(ctx context.Context, what string, work func(context.Context, remote.Server) error) error {
	return s.Remote.WithAPI(ctx, s.apiServers, what, work)
}
