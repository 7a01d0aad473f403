package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/wait"
)

const (
	// readLimit bounds the wait for control planes that neither answer nor refuse.
	readLimit = 10 * time.Second
	// stragglerLimit is how much longer the others get once a majority has answered.
	stragglerLimit = time.Second
)

// ErrOutOfDate is in every refusal of a state that is not the newest.
var ErrOutOfDate = errors.New("is out of date")

// Compare refuses the state unless it descends from the revision that a control plane, or the API, was seen to hold.
func (c *Copies) Compare(holder string, held node.Revision) error {
	c.noteAnswer(holder, held)
	st := c.Store.Read()
	if st.Supersedes || st.DescendsFrom(held) || c.Store.Latest().DescendsFrom(held) {
		return nil
	}
	if held.Serial <= st.Serial {
		return c.outOfDate(fmt.Sprintf("the copy on %s was written by a run that it has not seen", holder))
	}
	return c.outOfDate(fmt.Sprintf("it has serial number %d, and the copy on %s has %d", st.Serial, holder, held.Serial))
}

func (c *Copies) outOfDate(detail string) error {
	return fail.Refused.Errorf("%s %w: %s", c.Store.Location(), ErrOutOfDate, detail).
		Then("fetch the state and the cluster file of the last run, or move this state away and run slipway recover")
}

func (c *Copies) noteAnswer(holder string, held node.Revision) {
	if held.Serial > 0 {
		c.compared.Store(true)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answered == nil {
		c.answered = map[string]bool{}
	}
	c.answered[holder] = true
}

func (c *Copies) whoAnswered() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.answered))
}

// Unchecked reports whether the cluster should have copies, and none has been compared with the state yet.
func (c *Copies) Unchecked() bool { return c.expectsCopies() && !c.compared.Load() }

// expectsCopies reports whether the cluster has got far enough for its holders to be expected to answer.
func (c *Copies) expectsCopies() bool {
	st := c.Store.Read()
	return st.HoldsData() || st.Attached.ID != ""
}

// CheckCurrent reads the copies. It fails if the state is out of date, or if none could be compared with it.
func (c *Copies) CheckCurrent(ctx context.Context) error {
	recorded, err := c.recorded(ctx)
	if err != nil {
		return err
	}
	_, unreachable, outOfDate := c.read(ctx, recorded)
	if outOfDate != nil || c.compared.Load() {
		return outOfDate
	}
	if c.Attached != nil || !c.expectsCopies() {
		return unreachable
	}
	// A state may be so old that its control planes have all been replaced, or no longer take its login key.
	// None of them can then be compared with it, so other signs of a later run must do.
	if err := c.checkLoginKey(recorded); err != nil {
		return err
	}
	return cmp.Or(c.checkLastRuns(ctx, recorded), unreachable, errors.New("no control plane holds a copy of it"))
}

// read returns the replicas that answer, in order, and why the others did not. It refuses a state that is out of date.
// Once a majority has answered, the others get only a moment more, so one that is down does not slow every command.
func (c *Copies) read(ctx context.Context, recorded []*replica) (read []*replica, unreachable, outOfDate error) {
	asking, stop := c.Prompts.limit(ctx, readLimit)
	defer stop()
	var answers atomic.Int32
	problems := wait.Errors(recorded, func(r *replica) error {
		err := r.refresh(asking)
		if err == nil && int(answers.Add(1)) == etcd.Majority(len(recorded)) {
			time.AfterFunc(stragglerLimit, stop)
		}
		return err
	})
	var causes []string
	for i, r := range recorded {
		switch {
		case problems[i] != nil:
			causes = append(causes, r.name+": "+fail.Headline(problems[i]))
		case !c.foreign(r.info()):
			if err := c.Compare(r.name, r.info().Revision); err != nil {
				return nil, nil, err
			}
			read = append(read, r)
		}
	}
	if len(causes) > 0 {
		unreachable = errors.New(strings.Join(causes, "; "))
	}
	return read, unreachable, nil
}

// checkLoginKey refuses the state if a machine that slipway made has proved its host key and rejected slipway's login key.
// The user's own hosts take the user's key, which says nothing about the state.
func (c *Copies) checkLoginKey(recorded []*replica) error {
	i := slices.IndexFunc(recorded, func(r *replica) bool { return r.rejected.Load() })
	if i < 0 || c.UserOwned() {
		return nil
	}
	key, err := pki.SSHPublicKey(c.Store.Read().LoginKey)
	if err != nil {
		return err
	}
	const text = "%s %w: its login key is rejected by %s, or by the bastion"
	return fail.Refused.Errorf(text, c.Store.Location(), ErrOutOfDate, recorded[i].name).
		Then("fetch the state and the cluster file of the last run; if this is that state, "+
			"log in another way to each machine that rejects the key, and add this line to the authorized_keys that has lost it: %s", key)
}

// checkLastRuns refuses the state if any of its machines was last changed by a run that it does not know.
func (c *Copies) checkLastRuns(ctx context.Context, asked []*replica) error {
	ctx, stop := c.Prompts.limit(ctx, readLimit)
	defer stop()
	st := c.Store.Read()
	names := slices.Sorted(maps.Keys(st.Infra.Machines))
	names = slices.DeleteFunc(names, func(name string) bool { return st.Infra.Machines[name].HostKey == "" })
	// A control plane that has just failed to answer would only cost the limit again.
	answered := c.whoAnswered()
	names = slices.DeleteFunc(names, func(name string) bool {
		return !slices.Contains(answered, name) && slices.ContainsFunc(asked, func(r *replica) bool { return r.name == name })
	})
	// A machine that does not answer shows nothing.
	held, _ := wait.Map(names, func(name string) (node.CopyInfo, error) { return node.ReadCopy(ctx, c.Host(name)) })
	for i, info := range held {
		if info.LastRun == "" || c.foreign(info) || st.Supersedes {
			continue
		}
		if !st.KnowsRun(info.LastRun) && !c.Store.Latest().KnowsRun(info.LastRun) {
			return c.outOfDate(names[i] + " was changed by a run that it has not seen")
		}
	}
	return nil
}
