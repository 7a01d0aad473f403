package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/host"
)

// lifespans is a machine on which web.service has started at the beginning, and is started again a second after each exit.
// Its last life has no end.
type lifespans struct {
	host.Conn
	began time.Time
	lives []time.Duration
	// rebooted, if set, is when the machine gets a new boot ID.
	rebooted time.Duration
}

func (l lifespans) Run(_ context.Context, cmd host.Cmd) error {
	if !strings.HasPrefix(cmd.Name, "processes") {
		if cmd.Stdout != nil {
			_, _ = fmt.Fprintln(cmd.Stdout, "the log, asked for by", cmd.Name)
		}
		return nil
	}
	now, born, restarts := time.Since(l.began), time.Duration(0), 0
	for restarts < len(l.lives) && now >= born+l.lives[restarts] {
		born, restarts = born+l.lives[restarts]+time.Second, restarts+1
	}
	pid := 100 + restarts
	if now < born {
		pid = 0
	}
	_, err := fmt.Fprintf(cmd.Stdout, "process %d:%d:%d:%d:%t web.service\n", pid, born/tick, now/tick, restarts, l.rebooted > 0 && now > l.rebooted)
	return err
}

var watchedWeb = Service{Name: "web", Unit: "web.service", Check: []string{"true"}}

func living(lives ...time.Duration) Installer {
	return Installer{Conn: lifespans{began: time.Now(), lives: lives}}
}

func TestWatchCatchesALateDeath(t *testing.T) {
	for _, life := range []time.Duration{0, 300 * time.Millisecond, 4 * time.Second, WatchTime - 100*time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			err := living(life).Watch(t.Context(), &watchedWeb, WatchTime, nil)
			assert.Assert(t, Died(err), "after %s: %v", life, err)
		})
	}
}

func TestWatchQuotesTheProcessThatDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := living(4*time.Second).Watch(t.Context(), &watchedWeb, WatchTime, nil)
		assert.ErrorContains(t, err, "web.service does not stay up: it exited about 4s after it started")
		assert.ErrorContains(t, err, "asked for by unit-log web.service 100 ")
	})
}

func TestWatchWantsTheWorkDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.NilError(t, living().Watch(t.Context(), &watchedWeb, WatchTime, func(context.Context) error { return nil }))
		err := living().Watch(t.Context(), &watchedWeb, WatchTime, func(context.Context) error { return errors.New("it has not reported") })
		assert.ErrorContains(t, err, "it has not reported")
	})
}

func TestARebootIsNoDeath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := Installer{Conn: lifespans{began: time.Now(), lives: []time.Duration{3 * time.Second}, rebooted: 2900 * time.Millisecond}}
		err := in.Watch(t.Context(), &watchedWeb, WatchTime, nil)
		assert.Assert(t, errors.Is(err, host.ErrBroken) && !Died(err), "%v", err)
	})
}

func TestACrashLoopIsToldFromOneExit(t *testing.T) {
	const life = 6 * time.Second
	for name, test := range map[string]struct {
		lives []time.Duration
		loops bool
	}{"never": {}, "once": {lives: []time.Duration{life}}, "again and again": {[]time.Duration{life, life, life, life, life}, true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				services := []Service{watchedWeb}
				_, err := living(test.lives...).AwaitSteady(t.Context(), services, WatchTime)
				assert.Equal(t, err != nil, test.loops, "%v", err)

				in := living(test.lives...)
				time.Sleep(life + 3*time.Second)
				seen, err := ReadProcesses(t.Context(), in.Conn, services...)
				assert.NilError(t, err)
				assert.Assert(t, seen["web.service"].Running())
				assert.Equal(t, in.Crashing(t.Context(), services, seen)["web"] != nil, test.loops)
			})
		})
	}
}
