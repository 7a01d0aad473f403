package host

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"slipway/internal/fail"
)

const (
	keepaliveInterval = 5 * time.Second
	// silentIntervals in a row end a connection.
	silentIntervals = 6
	// rejectionMemory keeps the hosts behind a bastion from each repeating a login that it rejected, which gets an address banned.
	rejectionMemory = time.Minute
)

// connection is one login, and what is known about becoming root on it.
type connection struct {
	*ssh.Client
	target Target
	socket *batchedConn

	probing *semaphore.Weighted
	prefix  atomic.Pointer[string]
	refusal error

	// roundTrip is how long the last session took to open.
	roundTrip atomic.Int64
}

// closingTime is how long a live peer may take to confirm that a session has closed. It allows for a few lost packets.
func (c *connection) closingTime() time.Duration {
	return min(time.Second+20*time.Duration(c.roundTrip.Load()), 10*time.Second)
}

// link is one SSH connection, made on first use and again whenever it has broken.
type link struct {
	locate    func(context.Context) (Target, error)
	client    atomic.Pointer[connection]
	keepalive time.Duration

	// dialling admits one caller at a time, and lets the others give up. It guards the rest.
	dialling *semaphore.Weighted
	worked   bool
	// failure answers every caller that arrived before failsUntil, so a queue does not repeat one slow dial.
	failure    error
	failsUntil time.Time
}

func (l *link) get(ctx context.Context) (*connection, error) {
	arrived := time.Now()
	if err := l.dialling.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.dialling.Release(1)
	if client := l.client.Load(); client != nil {
		return client, nil
	}
	if arrived.Before(l.failsUntil) {
		return nil, l.failure
	}
	c, err := l.dial(ctx)
	if err != nil && ctx.Err() == nil {
		if l.worked && !fail.HasNext(err) && !errors.Is(err, ErrBroken) {
			err = fmt.Errorf("%w: %w", ErrBroken, err)
		}
		l.failure = err
		l.failsUntil = time.Now()
		if errors.Is(err, ErrRejected) {
			l.failsUntil = l.failsUntil.Add(rejectionMemory)
		}
	}
	if err != nil {
		return nil, err
	}
	l.worked = true
	l.client.Store(c)
	go l.watch(c, l.keepalive)
	return c, nil
}

func (l *link) dial(ctx context.Context) (*connection, error) {
	target, err := l.locate(ctx)
	if err != nil {
		return nil, err
	}
	trust, err := target.pinned()
	if err != nil {
		return nil, err
	}
	c, err := connect(ctx, target, trust)
	if err != nil {
		return nil, target.named(err)
	}
	return c, nil
}

// watch forgets the client once it closes, and closes it when the other end falls silent. Any
// traffic counts, since on a slow link the keepalive itself waits behind megabytes of programs.
func (l *link) watch(client *connection, interval time.Duration) {
	defer l.drop(client)
	closed := make(chan struct{})
	go func() {
		_ = client.Wait()
		close(closed)
	}()
	for silent := 0; silent < silentIntervals; {
		select {
		case <-closed:
			return
		case <-time.After(interval):
		}
		silent++
		if client.socket.heard.Swap(false) {
			silent = 0
		} else if silent == 1 {
			go func() { _, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) }()
		}
	}
}

func (l *link) drop(client *connection) {
	l.client.CompareAndSwap(client, nil)
	_ = client.Close()
}

func (l *link) close() {
	if client := l.client.Load(); client != nil {
		l.drop(client)
	}
}
