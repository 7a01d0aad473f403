package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/node"
)

// errOutOfDate is in every refusal of a state that is not the newest.
var errOutOfDate = errors.New("is out of date")

// history returns the last save of each run that this state descends from, oldest first.
// All that was saved before revisions were recorded counts as one run, with no ID.
func (r *record) history() []node.Revision {
	if len(r.Revisions) == 0 {
		return []node.Revision{{Serial: r.Serial}}
	}
	return r.Revisions
}

// revision identifies the state's own last save.
func (r *record) revision() node.Revision {
	history := r.history()
	return history[len(history)-1]
}

// advance counts a save by the run with that ID.
func (r *record) advance(run string) {
	ancestors := slices.Clone(r.history())
	if r.revision().ID == run {
		ancestors = ancestors[:len(ancestors)-1]
	}
	r.Serial++
	r.Revisions = append(ancestors, node.Revision{ID: run, Serial: r.Serial})
}

// descendsFrom reports whether the revision is this state's or an earlier one of it. A serial number alone could not
// tell, since a stale state's own saves raise it too.
func (r *record) descendsFrom(other node.Revision) bool {
	return other.Serial == 0 || slices.ContainsFunc(r.history(), func(own node.Revision) bool {
		return own.ID == other.ID && own.Serial >= other.Serial
	})
}

// knowsRun reports whether the state descends from any save of that run.
func (r *record) knowsRun(id string) bool {
	return slices.ContainsFunc(r.history(), func(own node.Revision) bool { return own.ID == id })
}

// overrule makes another history's revision count as an earlier one of this state, which gets a new revision.
func (r *record) overrule(other node.Revision) {
	r.Revisions = append(slices.Clone(r.history()), other)
	r.Serial = max(r.Serial, other.Serial)
	r.advance(newRunID())
}

func newRunID() string { return strings.ToLower(rand.Text()[:16]) }

// compareRevision refuses the state unless it descends from the revision that a control plane, or the API, was seen to hold.
func (c *Cluster) compareRevision(holder string, held node.Revision) error {
	c.copies.noteAnswer(holder, held)
	r := c.ledger.read()
	if r.Supersedes || r.descendsFrom(held) || c.latestRecord().descendsFrom(held) {
		return nil
	}
	detail := fmt.Sprintf("it has serial number %d, and the copy on %s has %d", r.Serial, holder, held.Serial)
	if held.Serial <= r.Serial {
		detail = fmt.Sprintf("the copy on %s was written by a run that it has not seen", holder)
	}
	return c.outOfDate(detail)
}

func (c *Cluster) outOfDate(detail string) error {
	return fail.Refused.Errorf("%s %w: %s", c.StateLocation(), errOutOfDate, detail).
		Then("fetch the state and the cluster file of the last run, or move this state away and run slipway recover")
}

// latestRecord reads the state again for a command that takes no lock, because a run on this very state can overtake it.
// A command that holds the lock gets its own record. If the state cannot be read again, the record from opening stands.
func (c *Cluster) latestRecord() *record {
	if c.options.Write {
		return c.ledger.read()
	}
	ctx, cancel := context.WithTimeout(context.Background(), copyReadLimit)
	defer cancel()
	var latest record
	if found, err := c.ledger.store.Load(ctx, &latest); err != nil || !found {
		return c.ledger.read()
	}
	return &latest
}
