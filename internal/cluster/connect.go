package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const (
	parallelHosts = 128
	// headStart is how long a control plane may keep silent before the next is asked too.
	headStart = time.Second
	apiLimit  = 3 * time.Minute
)

func (c *Cluster) conn(machine string) remote.Host { return c.access.Host(machine) }

func (c *Cluster) credentials() remote.Credentials {
	return remote.Credentials{Secrets: func() *pki.Secrets { return c.ledger.read().Secrets }, PKI: c.config.PKI, Now: c.options.Now}
}

func (c *Cluster) installer(machine string) node.Installer {
	conn := c.conn(machine)
	return node.Installer{Conn: conn, Fetch: c.fetchOne, RunID: c.ledger.read().revision().ID, Probes: conn.Probes()}
}

// awaitLogin allows for an sshd that is still starting, but not for one that is the wrong one.
func (c *Cluster) awaitLogin(ctx context.Context, machine string, limit time.Duration) error {
	return wait.Until(ctx, "SSH", limit, func(ctx context.Context) error {
		err := c.conn(machine).Connect(ctx)
		if fail.HasNext(err) {
			return wait.Permanent(err)
		}
		return err
	})
}

// api is a client of one control plane's API server.
type api struct {
	remote.API
	controlPlane string
}

// readyAPI returns the first of the control planes whose API server is ready.
// It goes through SSH, so it works whatever the state of the load balancer.
func (c *Cluster) readyAPI(ctx context.Context, controlPlanes []string) (api, error) {
	ready, err := wait.First(ctx, controlPlanes, headStart, func(ctx context.Context, name string) (api, error) {
		client, err := c.access.API(name)
		if err == nil {
			err = client.Ready(ctx)
		}
		if err != nil {
			return api{}, fmt.Errorf("%s: %.200w", name, err)
		}
		return api{client, name}, nil
	})
	if ready.API == nil {
		return api{}, errors.Join(errors.New("no API server is ready"), err)
	}
	return ready, nil
}

// each runs work on all items at once and returns every failure, in order.
func each[T any](items []T, work func(T) error) error {
	return eachAt(items, func(_ int, item T) error { return work(item) })
}

func eachAt[T any](items []T, work func(int, T) error) error {
	return errors.Join(wait.EachOf(parallelHosts, items, work)...)
}

// silent reports, for each machine, whether slipway fails to log in to it.
func (c *Cluster) silent(ctx context.Context, names []string) []bool {
	silent := make([]bool, len(names))
	_ = eachAt(names, func(i int, name string) error {
		silent[i] = c.conn(name).Connect(ctx) != nil
		return nil
	})
	return silent
}
