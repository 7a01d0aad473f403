package hetzner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/wait"
)

const (
	// actionLimit allows for a large snapshot, which is copied to the server's host.
	actionLimit  = 15 * time.Minute
	actionsACall = 25
	// roundPause is the least time between two rounds of the poller, and lookPause between two looks at one resource.
	roundPause = 2 * time.Second
	lookPause  = 5 * time.Second
)

// poller holds the actions that anyone waits for. Whichever waiter finds a round due asks for all of them.
type poller struct {
	mu      sync.Mutex
	latest  map[int64]*hcloud.Action
	polling bool
	due     time.Time
}

// await returns once every action has succeeded, or one has failed.
func (d *driver) await(ctx context.Context, doing string, actions ...*hcloud.Action) error {
	ids := d.actions.watch(actions)
	defer d.actions.forget(ids)
	var failure error
	err := wait.Paced(ctx, "Hetzner", actionLimit, roundPause/4, func(ctx context.Context) error {
		if err := d.poll(ctx); err != nil {
			return wait.Permanent(err)
		}
		var running *hcloud.Action
		running, failure = d.actions.outcome(ids)
		if running != nil {
			return fmt.Errorf("%s is at %d%%", running.Command, running.Progress)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	return explain(doing, failure)
}

func (d *driver) poll(ctx context.Context) error {
	ids := d.actions.begin()
	if len(ids) == 0 {
		return nil
	}
	var updates []*hcloud.Action
	defer func() { d.actions.end(updates, len(ids)) }()
	for chunk := range slices.Chunk(ids, actionsACall) {
		actions, err := call(ctx, "read actions", func() ([]*hcloud.Action, *hcloud.Response, error) {
			return d.api.Action.List(ctx, hcloud.ActionListOpts{ID: chunk})
		})
		if err != nil {
			return err
		}
		updates = append(updates, actions...)
	}
	return nil
}

func (p *poller) watch(actions []*hcloud.Action) (ids []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.latest) == 0 {
		p.latest, p.due = map[int64]*hcloud.Action{}, time.Now().Add(roundPause)
	}
	for _, action := range actions {
		if action != nil && action.ID != 0 {
			p.latest[action.ID] = action
			ids = append(ids, action.ID)
		}
	}
	return ids
}

func (p *poller) forget(ids []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		delete(p.latest, id)
	}
}

// begin returns the running actions if a round is due, and the caller must then end it.
func (p *poller) begin() (ids []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.polling || time.Now().Before(p.due) {
		return nil
	}
	for id, action := range p.latest {
		if action.Status == hcloud.ActionStatusRunning {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	p.polling = len(ids) > 0
	return ids
}

// end waits out what the round cost, so polling never spends more than the project regains.
func (p *poller) end(updates []*hcloud.Action, asked int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, action := range updates {
		if p.latest[action.ID] != nil {
			p.latest[action.ID] = action
		}
	}
	calls := (asked + actionsACall - 1) / actionsACall
	p.polling, p.due = false, time.Now().Add(max(roundPause, time.Duration(calls)*refill))
}

// outcome returns the failures, or else an action that still runs.
func (p *poller) outcome(ids []int64) (running *hcloud.Action, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		action := p.latest[id]
		if action == nil {
			continue
		}
		failure = errors.Join(failure, action.Error())
		if action.Status == hcloud.ActionStatusRunning {
			running = action
		}
	}
	if failure != nil {
		return nil, failure
	}
	return running, nil
}
