package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/host"
	"slipway/internal/wait"
)

// A health port opens early in a program's start, so an answer does not show that the program will stay up.
// These watch its process.

const (
	// WatchTime is how long a changed service must stay up after it first answers.
	WatchTime = 10 * time.Second
	// recoveryTime is how long a process that was started again must run before it no longer counts as crashing.
	recoveryTime = 15 * time.Second

	watchPause = 500 * time.Millisecond
)

// errDied marks the failure of a service that exited soon after it had started.
var errDied = errors.New("does not stay up")

// DeathError is a daemon that does not stay up.
type DeathError struct {
	// Daemon is one of the names that Service.Daemons gives.
	Daemon string
}

func (e *DeathError) Error() string { return e.Daemon + " " + errDied.Error() }

func (e *DeathError) Unwrap() error { return errDied }

// Died reports whether the error is that of a service which was seen to exit.
func Died(err error) bool { return errors.Is(err, errDied) || errors.Is(err, errExited) }

// tracker follows one daemon from look to look.
type tracker struct {
	name string
	// tolerated is the number of exits that are no failure.
	tolerated int
	now       Process
	// last is the latest process that was seen running, and dead the latest that was seen to end.
	last, dead Process
	ended      int
	// fewest is the lowest count of restarts seen. A pod's first count may still be that of the one which it replaces.
	fewest int
}

func newTracker(name string, tolerated int) *tracker {
	return &tracker{name: name, tolerated: tolerated, fewest: -1}
}

func (t *tracker) note(p Process) {
	if t.now.Running() && !p.same(t.now) {
		t.ended++
		t.dead = t.now
	}
	if p.Running() {
		t.last = p
	}
	if p.Restarts >= 0 && (t.fewest < 0 || p.Restarts < t.fewest) {
		t.fewest = p.Restarts
	}
	t.now = p
}

// exits counts the service's exits, including those of processes that came and went between two looks.
func (t *tracker) exits() int {
	if t.fewest < 0 {
		return t.ended
	}
	return max(t.ended, t.now.Restarts-t.fewest)
}

// missing reports whether the daemon has run, and does not now. One that has never run may be turned off.
func (t *tracker) missing() bool { return !t.now.Running() && (t.last.Running() || t.now.Restarts > 0) }

// death describes the daemon's exit, with the end of the log of the process that died.
func (in Installer) death(ctx context.Context, t *tracker) error {
	var cause error = &DeathError{t.name}
	switch {
	case t.dead.Running():
		cause = fmt.Errorf("%w: it exited about %s after it started", cause, max(t.dead.Age.Round(time.Second), time.Second))
	case t.now.Restarts > 0:
		cause = fmt.Errorf("%w: it is not running, after %d restarts", cause, t.now.Restarts)
	}
	return withLog(ctx, t.name, cause, func(ctx context.Context) (string, error) { return lastWords(ctx, in.Conn, t) })
}

// The process that follows a dead one has often begun to log by the time that the death is seen.
const (
	deadUnitLogScript = `{ [ "$2" != 0 ] && journalctl --boot "_PID=$2" --lines "$3" --output cat --no-pager --quiet | grep .; } ||
	journalctl --unit "$1" --lines "$3" --output cat --no-pager`
	deadPodLogScript = `logs="$(echo "$logs" | grep -F "/$3.log" || :) $logs"
`
)

func lastWords(ctx context.Context, conn host.Conn, t *tracker) (string, error) {
	lines := fmt.Sprint(journalLines)
	if strings.HasSuffix(t.name, ".service") {
		return host.Output(ctx, conn, host.Script("unit-log", deadUnitLogScript, t.name, fmt.Sprint(t.dead.PID), lines))
	}
	attempt := t.now.Restarts
	if t.dead.Running() {
		attempt = t.dead.Restarts
	}
	return host.Output(ctx, conn, host.Script("pod-log", listLogsScript+deadPodLogScript+podLogScript, t.name, lines, fmt.Sprint(attempt)))
}

// failed reports whether the daemon has exited more often than is tolerated.
func (t *tracker) failed() bool {
	if t.tolerated == 0 && !t.now.Running() {
		return true
	}
	return t.exits() > t.tolerated
}

// requiredAge is minAge, or longer for a process that follows one which exited.
func (t *tracker) requiredAge(minAge time.Duration) time.Duration {
	if t.now.Restarts > 0 || t.exits() > 0 {
		return max(minAge, recoveryTime)
	}
	return minAge
}

// follow looks at the daemons until done returns nil. It fails once one has exited more often than its tracker allows.
func (in Installer) follow(ctx context.Context, what string, trackers []*tracker, done func(context.Context) error) error {
	var names []string
	for _, t := range trackers {
		names = append(names, t.name)
	}
	var failed *tracker
	err := wait.Paced(ctx, what, wait.Stretched(ctx, healthLimit), watchPause, func(ctx context.Context) error {
		processes, err := readProcesses(ctx, in.Conn, names)
		if err != nil {
			return err
		}
		for _, t := range trackers {
			if t.now.boot != "" && t.now.boot != processes[t.name].boot {
				return wait.Permanent(fmt.Errorf("the machine has rebooted: %w", host.ErrBroken))
			}
			t.note(processes[t.name])
			if t.failed() {
				failed = t
				return wait.Permanent(errDied)
			}
		}
		return done(ctx)
	})
	if failed != nil {
		return in.death(ctx, failed)
	}
	if i := slices.IndexFunc(trackers, (*tracker).missing); err != nil && i >= 0 && !errors.Is(err, host.ErrBroken) {
		return errors.Join(err, in.death(ctx, trackers[i]))
	}
	return err
}

// Watch fails if a service that has just answered its probe exits within the period. It ends once works, which may be nil,
// returns nil too, and the probe still answers.
func (in Installer) Watch(ctx context.Context, s *Service, period time.Duration, works func(context.Context) error) error {
	var trackers []*tracker
	for _, name := range s.Daemons() {
		// A unit may replace one of its parts after it has reported ready.
		tolerated := 1
		if name == s.ownDaemon() {
			tolerated = 0
		}
		trackers = append(trackers, newTracker(name, tolerated))
	}
	if len(trackers) == 0 {
		return nil
	}
	began := time.Now()
	return in.follow(ctx, s.Name+" to stay up and do its work", trackers, func(ctx context.Context) error {
		if time.Since(began) < period {
			return errors.New("it has only just started")
		}
		for _, t := range trackers {
			if t.missing() || t.now.Running() && t.now.Age < period {
				return fmt.Errorf("%s has not stayed up for %s yet", t.name, period)
			}
		}
		if err := in.Probe(ctx, s); err != nil || works == nil {
			return err
		}
		return works(ctx)
	})
}

// WatchDaemon calls works until that returns nil, and fails if the daemon exits meanwhile.
func (in Installer) WatchDaemon(ctx context.Context, name string, works func(context.Context) error) error {
	return in.follow(ctx, name+" to stay up and do its work", []*tracker{newTracker(name, 0)}, works)
}

// recovering reports whether the process follows one that exited, and has yet to show that it will do better.
func (p Process) recovering() bool { return p.Restarts > 0 && p.Age < recoveryTime }

// Crashing returns an error, for each service by name, if one of its daemons keeps exiting. seen is a first look at them.
// One look cannot tell a crash loop from a single exit, so a daemon that has just been started again is watched. No other costs a command.
func (in Installer) Crashing(ctx context.Context, services []Service, seen Processes) map[string]error {
	crashing := map[string]error{}
	for _, s := range services {
		var trackers []*tracker
		for _, name := range s.Daemons() {
			p := seen[name]
			// Nothing counts the restarts of a part that is no pod.
			part, isPart := s.Parts[name]
			uncounted := isPart && !part.Pod && p.Restarts < 0 && p.Running() && p.Age < recoveryTime
			if p.recovering() || uncounted {
				t := newTracker(name, 0)
				t.note(p)
				trackers = append(trackers, t)
			}
		}
		if len(trackers) == 0 {
			continue
		}
		err := in.follow(ctx, s.Name+" to stay up", trackers, func(context.Context) error {
			if slices.ContainsFunc(trackers, func(t *tracker) bool { return t.now.Age < recoveryTime }) {
				return errors.New("it has only just been started again")
			}
			return nil
		})
		if Died(err) {
			crashing[s.Name] = err
		}
	}
	return crashing
}

// AwaitSteady waits until each of the services' daemons has run for minAge, or for longer if it follows one that exited.
// One exit is no failure: a leader exits when it loses its API server, and does so late. It returns its last look.
func (in Installer) AwaitSteady(ctx context.Context, services []Service, minAge time.Duration) (Processes, error) {
	var trackers []*tracker
	for _, name := range daemonsOf(services) {
		trackers = append(trackers, newTracker(name, 1))
	}
	processes := Processes{}
	if len(trackers) == 0 {
		return processes, nil
	}
	return processes, in.follow(ctx, "the services to stay up", trackers, func(context.Context) error {
		for _, t := range trackers {
			processes[t.name] = t.now
			switch {
			case t.missing():
				return fmt.Errorf("%s is not running", t.name)
			case t.now.Running() && t.now.Age < t.requiredAge(minAge):
				return fmt.Errorf("%s has only just started", t.name)
			}
		}
		return nil
	})
}
