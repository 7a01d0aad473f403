package remote

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/wait"
)

const (
	// headStart is how long a control plane may keep silent before the next is asked too.
	headStart = time.Second
	// APILimit is how long a step waits for the API, unless its distribution is slower to start.
	APILimit = 3 * time.Minute
)

// These are how long slipway tries to log in to a machine.
const (
	// QuickLogin is for reports, which should say that a machine is away and not wait for it. It allows for a link that loses packets.
	QuickLogin = 10 * time.Second
	// RunningLogin covers a machine that was restarted a moment ago.
	RunningLogin = 20 * time.Second
	// BootLogin covers a whole boot.
	BootLogin = 3 * time.Minute
)

// Cluster adds waits and retries to an Access.
type Cluster struct {
	Access
	// StartTimeout is how long the distribution's API may take to answer, if that is over APILimit.
	StartTimeout time.Duration

	routed atomic.Bool
}

// Route implements Access.
func (c *Cluster) Route(routes Routes) {
	c.Access.Route(routes)
	c.routed.Store(true)
}

// Routed reports whether Route has been called.
func (c *Cluster) Routed() bool { return c.routed.Load() }

// Server is an API server that was ready a moment ago.
type Server struct {
	API
	ControlPlane string
}

// AwaitLogin waits for an sshd that is still starting. It gives up at once on one that has the wrong key, or rejects slipway's.
func (c *Cluster) AwaitLogin(ctx context.Context, machine string, limit time.Duration) error {
	return wait.Until(ctx, "SSH", limit, func(ctx context.Context) error {
		err := c.Host(machine).Connect(ctx)
		if fail.HasNext(err) {
			return wait.Permanent(err)
		}
		return err
	})
}

// Unreachable returns those of the machines that slipway fails to log in to, in their order.
func (c *Cluster) Unreachable(ctx context.Context, machines []string) []string {
	var unreachable []string
	failures := wait.Errors(machines, func(name string) error { return c.Host(name).Connect(ctx) })
	for i, err := range failures {
		if err != nil {
			unreachable = append(unreachable, machines[i])
		}
	}
	return unreachable
}

// Installer returns one that can probe, watch and stop the machine's services. To install any, it also needs Fetch.
func (c *Cluster) Installer(machine string) node.Installer {
	conn := c.Host(machine)
	return node.Installer{Conn: conn, Probes: conn.Probes()}
}

// ReadyAPI returns the first of the control planes whose API server is ready.
func (c *Cluster) ReadyAPI(ctx context.Context, controlPlanes []string) (Server, error) {
	server, err := wait.First(ctx, controlPlanes, headStart, func(ctx context.Context, name string) (Server, error) {
		api, err := c.API(name)
		if err == nil {
			err = api.Ready(ctx)
		}
		if err != nil {
			return Server{}, fmt.Errorf("%s: %.200w", name, err)
		}
		return Server{api, name}, nil
	})
	if server.API == nil {
		return Server{}, errors.Join(errors.New("no API server is ready"), err)
	}
	return server, nil
}

// WithAPI repeats work against whichever of the control planes is ready, until it succeeds or the API rejects it.
func (c *Cluster) WithAPI(ctx context.Context, controlPlanes []string, what string, work func(context.Context, Server) error) error {
	return wait.Until(ctx, what, wait.Stretched(ctx, max(APILimit, c.StartTimeout)), func(ctx context.Context) error {
		server, err := c.ReadyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		err = work(ctx, server)
		if kube.EtcdFull(err) {
			return wait.Permanent(fail.Failed.Errorf("etcd is full: %w", err).Then("run slipway apply, which makes room"))
		}
		if kube.Rejected(err) {
			return wait.Permanent(err)
		}
		return err
	})
}

// AwaitAPI waits until one of the control planes is ready, and returns that.
func (c *Cluster) AwaitAPI(ctx context.Context, controlPlanes []string) (ready Server, err error) {
	err = c.WithAPI(ctx, controlPlanes, "the API", func(_ context.Context, server Server) error {
		ready = server
		return nil
	})
	return ready, err
}

// EtcdStatus asks the machine's etcd member about itself.
func (c *Cluster) EtcdStatus(ctx context.Context, machine string) (*etcd.Status, error) {
	member, err := c.Etcd(machine)
	if err != nil {
		return nil, err
	}
	return member.Status(ctx)
}
