package sim

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

// timeout is the default of slipway's --timeout.
const timeout = time.Hour

var (
	errKilled    = errors.New("slipway was killed")
	errPreviewed = errors.New("the plan is not to be run")
)

// Result is how a command ended.
type Result struct {
	// Plans are those that it showed, in order.
	Plans  []*Plan
	Err    error
	Killed bool
}

// Try runs a command that may fail or be killed. It fails the test only if an invariant is broken.
func (w *World) Try(command Command) Result {
	w.t.Helper()
	result := w.execute(&run{command: command})
	w.requireNoViolation()
	return result
}

// Do runs a command that must succeed, and returns its plans.
func (w *World) Do(command Command) []*Plan {
	w.t.Helper()
	result := w.Try(command)
	if result.Err != nil {
		w.fatalf("%s failed: %v", command, result.Err)
	}
	return result.Plans
}

// Preview returns the command's first plan without running it, or the command's refusal.
func (w *World) Preview(command Command) (*Plan, error) {
	w.t.Helper()
	result := w.execute(&run{command: command, onlyPlans: true})
	w.requireNoViolation()
	if len(result.Plans) == 0 {
		return nil, result.Err
	}
	return result.Plans[0], nil
}

// TryPlan runs slipway plan.
func (w *World) TryPlan() (*Plan, error) {
	w.t.Helper()
	return w.Preview(planCommand())
}

// Plan is TryPlan for a plan that must not be refused.
func (w *World) Plan() *Plan {
	w.t.Helper()
	p, err := w.TryPlan()
	if err != nil {
		w.fatalf("slipway plan failed: %v", err)
	}
	return p
}

// Apply runs slipway apply, which must succeed, and returns the plan that it ran.
func (w *World) Apply() *Plan {
	w.t.Helper()
	return w.Do(Apply())[0]
}

// Backup runs slipway backup, which must succeed, and returns the file's path.
func (w *World) Backup() string {
	w.t.Helper()
	path := filepath.Join(w.dir, fmt.Sprintf("%d.backup", w.newID()))
	w.Do(Backup(path))
	return path
}

// AssertSettled fails the test unless the plan is empty.
func (w *World) AssertSettled() {
	w.t.Helper()
	if p := w.Plan(); !p.Empty() {
		w.fatalf("the plan is not empty:\n%s", p.describeChanges())
	}
}

// killPoint says when a run is killed: at the write that follows so many others.
type killPoint struct {
	// from chooses the step of a plan from whose start the writes are counted, or returns "".
	// If it is nil, they are counted from the start of the command.
	from   func(*plan.Plan) string
	writes int
}

// KilledAfter returns the command, to be killed once it has made so many writes. Saves of the state are among those.
// From then on, nothing that the run does has any effect.
func (c Command) KilledAfter(writes int) Command {
	c.kill = &killPoint{writes: writes}
	return c
}

// KilledIn is KilledAfter for writes that are counted from the start of a step.
func (c Command) KilledIn(stepID string, writes int) Command {
	c.kill = &killPoint{from: func(*plan.Plan) string { return stepID }, writes: writes}
	return c
}

// run is one process of slipway. The world's mutex guards its fields.
type run struct {
	world     *World
	command   Command
	onlyPlans bool
	plans     []*Plan
	// planning is set until a plan has been approved, and again while the next is made.
	planning bool
	// step is the one whose operation is taking effect, or nil.
	step    *plan.Step
	running map[string]bool
	// madeBy holds the ID of the step that made a machine while it replaced another.
	madeBy map[*Machine]string
	// addresses says where each of the simulated providers' connections leads.
	addresses map[*host.SSH]string
	// rollouts holds the DaemonSet of each.
	rollouts map[*kube.Rollout]*object

	cancel context.CancelFunc
	killed bool
	// killStep starts the countdown, which is negative until then.
	killStep  string
	countdown int

	disruption disruption
}

// execute runs the command on a fake clock that starts at the world's time.
func (w *World) execute(r *run) (result Result) {
	w.t.Helper()
	cfg, err := w.readFile()
	if err != nil {
		return Result{Err: err}
	}
	w.config = cfg
	w.note("$ %s", r.command)
	r.begin(w)
	defer func() {
		w.run = nil
		// synctest panics if a goroutine can never go on.
		if value := recover(); value != nil {
			w.violate(noPanic, "%v", value)
		}
	}()
	synctest.Test(w.t, func(*testing.T) {
		time.Sleep(time.Until(w.now))
		result.Err = r.main(cfg)
		result.Killed = r.exit(result.Err)
		// A goroutine that outlives the command is given the time to notice.
		time.Sleep(time.Minute)
	})
	result.Plans = r.plans
	if result.Killed {
		result.Err = errKilled
	}
	return result
}

func (w *World) readFile() (*config.Cluster, error) {
	source := config.Source{Name: "slipway.yaml", Dir: w.dir}
	cfg, err := config.Parse([]byte(w.file), source)
	if err != nil {
		return nil, err
	}
	cfg.Text = []byte(w.file)
	cfg.Origin = source
	return cfg, nil
}

func (r *run) begin(w *World) {
	r.world = w
	r.planning = true
	r.running = map[string]bool{}
	r.madeBy = map[*Machine]string{}
	r.addresses = map[*host.SSH]string{}
	r.rollouts = map[*kube.Rollout]*object{}
	r.countdown = -1
	if kill := r.command.kill; kill != nil && kill.from == nil {
		r.countdown = kill.writes
	}
	r.disruption = w.newDisruption()
	w.run = r
}

func (r *run) main(cfg *config.Cluster) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	r.cancel = cancel
	defer func() {
		if value := recover(); value != nil {
			err = fail.Recovered(value)
		}
	}()
	return r.onCluster(ctx, cfg)
}

// exit ends the process, and so whatever its goroutines still do. It reports whether the run had been killed.
func (r *run) exit(err error) (killed bool) {
	w := r.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if panicked, ok := errors.AsType[*fail.Panic](err); ok {
		w.violate(noPanic, "%v", panicked)
	}
	if r.killed {
		return true
	}
	w.advance(time.Now())
	if err != nil && !errors.Is(err, errPreviewed) {
		w.note("it failed: %v", err)
	}
	r.killed = true
	return false
}

func (r *run) setPlanning(planning bool) {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	r.planning = planning
}

type stepKey struct{}

// show keeps the plan for the test, and has each step's operations carry that step in their context.
func (r *run) show(p *plan.Plan) {
	if r.command.tamper != nil {
		r.command.tamper(p)
	}
	r.plans = append(r.plans, &Plan{p, r.world.t})
	r.report("the plan has %d steps", len(p.Steps))
	for i := range p.Steps {
		step := &p.Steps[i]
		work := step.Run
		step.Run = func(ctx context.Context) error { return work(context.WithValue(ctx, stepKey{}, step)) }
	}
	if kill := r.command.kill; kill != nil && kill.from != nil {
		r.killStep = kill.from(p)
	}
}

func (r *run) watch(event plan.Event) {
	id := event.Step.ID
	switch event.Kind {
	case plan.Progressed, plan.Warned:
		r.report("  ...   %s: %s", id, event.Note)
		return
	case plan.Waiting:
		return
	case plan.Started:
		r.report("  start %s", id)
	case plan.Finished:
		r.report("  done  %s", id)
	default:
		r.report("  FAIL  %s: %v", id, event.Err)
	}
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	if panicked, ok := errors.AsType[*fail.Panic](event.Err); ok {
		r.world.violate(noPanic, "in step %s: %v", id, panicked)
	}
	r.running[id] = event.Kind == plan.Started
	if event.Kind == plan.Started && id == r.killStep && r.countdown < 0 {
		r.countdown = r.command.kill.writes
	}
}
