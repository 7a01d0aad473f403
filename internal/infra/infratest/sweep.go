package infratest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

const (
	// recordings is how many clean runs a call must be in, since the number of polls can vary.
	recordings = 2
	// tries bounds the runs that miss their call for the same reason.
	tries = 5
)

// mark names a call in a way that holds from run to run, although machines are made in parallel.
// A change goes by its step. A read does not, since one poll may serve many steps.
type mark struct {
	Call
	nth int
}

func (m mark) String() string {
	return strings.ReplaceAll(strings.TrimSpace(fmt.Sprintf("%s %s %d", m.Step, m.Operation, m.nth)), "/", ".")
}

type tally map[Call]int

func (t tally) next(call Call) mark {
	if !call.Changes {
		call.Step = ""
	}
	t[call]++
	return mark{call, t[call]}
}

// mode is one way for a call to go wrong.
type mode struct {
	name string
	fate Fate
	// lasting fails each later call too. After a lost reply, it also kills the command.
	lasting bool
}

func modes() []mode {
	return []mode{
		{"fails", Failed, false}, {"loses its reply", Lost, false}, {"starts an outage", Failed, true}, {"is killed", Lost, true},
	}
}

// sweep runs a command once for each of its calls and each mode.
type sweep struct {
	Subject
	prepare func(*Cluster)
	command func(*Cluster) (*Planned, error)
	// covers picks the calls.
	covers func(Call) bool
	// sequels each follow a run of their own, if it fails. The first also follows one that overcomes its fault.
	sequels []func(*Cluster)
}

func (s Subject) sweepCreate(t *testing.T) {
	var first Cluster
	var clean []string
	prepare := func(c *Cluster) {
		// Names at the platform may be derived from the UID and the key.
		first.UID, first.Login = cmp.Or(first.UID, c.UID), cmp.Or(first.Login, c.Login)
		c.UID, c.Login, c.Pools = first.UID, first.Login, s.Pools
	}
	s.Begin(t, func(c *Cluster) {
		prepare(c)
		c.Apply()
		clean = c.Platform.Inventory()
	})
	converge := func(c *Cluster) {
		c.Apply()
		c.AssertInventory(clean)
	}
	sweep{s, prepare, (*Cluster).TryApply, func(Call) bool { return true }, []func(*Cluster){converge, leaveNothing}}.run(t)
}

func (s Subject) sweepScaleDown(t *testing.T) {
	prepare := func(c *Cluster) {
		c.Pools = s.Pools
		c.must(c.TryApply())
		c.Pools = s.Fewer
	}
	converge := func(c *Cluster) {
		c.Apply()
		assert.Equal(c.T, len(c.Platform.Machines()), len(c.Config().Nodes()), c.Platform.Machines())
		leaveNothing(c)
	}
	sweep{s, prepare, (*Cluster).TryApply, changes, []func(*Cluster){converge}}.run(t)
}

func changes(call Call) bool { return call.Changes }

func (s Subject) sweepDestroy(t *testing.T) {
	prepare := func(c *Cluster) {
		c.Pools = s.Pools
		c.must(c.TryApply())
	}
	sweep{s, prepare, (*Cluster).TryDestroy, changes, []func(*Cluster){leaveNothing}}.run(t)
}

func leaveNothing(c *Cluster) {
	c.T.Helper()
	c.Destroy()
	c.AssertInventory(nil)
}

func (s sweep) run(t *testing.T) {
	marks, counts := s.record(t), map[string]int{}
	for i, at := range marks {
		for j, mode := range modes() {
			if (i+j)%max(s.Stride, 1) == 0 {
				t.Run(at.String()+" "+mode.name, func(t *testing.T) { counts[s.try(t, at, mode)]++ })
			}
		}
	}
	t.Logf("%d calls, %d ways each, 1 in %d tried: %v", len(marks), len(modes()), max(s.Stride, 1), counts)
}

// record returns the calls of a clean run.
func (s sweep) record(t *testing.T) (marks []mark) {
	seen := map[mark]int{}
	for range recordings {
		s.Begin(t, func(c *Cluster) {
			s.prepare(c)
			calls := tally{}
			c.Platform.Intercept(func(call Call) Fate {
				if s.covers(call) && !call.Repeat {
					seen[calls.next(call)]++
				}
				return Served
			})
			c.must(s.command(c))
			c.Platform.Intercept(nil)
		})
	}
	for _, at := range slices.SortedFunc(maps.Keys(seen), func(a, b mark) int { return cmp.Compare(a.String(), b.String()) }) {
		if seen[at] == recordings {
			marks = append(marks, at)
		} else if at.Changes && !s.varies(at) {
			t.Errorf("only some clean runs make the change %s", at)
		}
	}
	assert.Assert(t, len(marks) > 0, "no call was seen")
	return marks
}

// varies reports whether the call may be one that only some runs need: a retry, or a poll that others can share.
func (s Subject) varies(at mark) bool { return at.nth > 1 && (s.Lags || !at.Changes) }

// What a fault does to its run.
const (
	missed   = "missed"
	overcome = "overcome"
	harmless = "failed before any change"
	repaired = "failed and repaired"
)

func (s sweep) try(t *testing.T, at mark, mode mode) (outcome string) {
	for _, sequel := range s.sequels {
		outcome = missed
		for try := 0; try < tries && outcome == missed; try++ {
			s.Begin(t, func(c *Cluster) {
				s.prepare(c)
				outcome = s.suffer(c, at, mode)
				if outcome == overcome || outcome == repaired {
					sequel(c)
				}
			})
		}
		assert.Assert(t, outcome != missed || s.varies(at), "the call was not made in %d runs, so the fault was never injected",
			tries)
		if outcome != repaired {
			break
		}
	}
	return outcome
}

func (s sweep) suffer(c *Cluster, at mark, mode mode) (outcome string) {
	calls, struck, record, inventory := tally{}, false, c.Store.Text(), c.Platform.Inventory()
	c.Platform.Intercept(func(call Call) Fate {
		switch {
		case struck && mode.lasting:
			return Failed
		case calls.next(call) != at:
			return Served
		case mode.lasting && mode.fate == Lost:
			c.kill()
		}
		struck = true
		return mode.fate
	})
	_, err := s.command(c)
	c.Platform.Intercept(nil)
	switch {
	case !struck:
		assert.NilError(c.T, err)
		return missed
	case err == nil:
		// A command that reports success must have left nothing to do.
		c.Unchanging(func() { assert.Check(c.T, c.must(s.command(c)).Empty()) })
		return overcome
	case record == "" && c.Store.Text() == "" && slices.Equal(c.Platform.Inventory(), inventory):
		// What follows would be a clean run.
		return harmless
	}
	assert.Check(c.T, fail.HasNext(err) || strings.Contains(err.Error(), fail.NextPrefix), "no next action: %v", err)
	return repaired
}
