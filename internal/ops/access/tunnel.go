package access

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/ops"
	"slipway/internal/wait"
)

// Tunnel carries connections to the API over SSH.
type Tunnel struct {
	env *ops.Env

	mu sync.Mutex
	// controlPlanes starts with the one that last answered.
	controlPlanes []string
}

// OpenTunnel returns once an API server has answered.
func OpenTunnel(ctx context.Context, env *ops.Env) (*Tunnel, error) {
	if err := env.RequireCreated(); err != nil {
		return nil, err
	}
	if err := env.Connect(ctx); err != nil {
		return nil, err
	}
	t := &Tunnel{env: env, controlPlanes: env.Store.Read().With(config.ControlPlane)}
	if _, err := t.choose(ctx); err != nil {
		return nil, fail.Unhealthy.Errorf("%w", err).Then("see slipway status")
	}
	return t, nil
}

// choose returns a control plane whose API server is ready.
func (t *Tunnel) choose(ctx context.Context) (string, error) {
	t.mu.Lock()
	candidates := t.controlPlanes
	t.mu.Unlock()
	server, err := t.env.Remote.ReadyAPI(ctx, candidates)
	if err != nil {
		return "", err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(t.controlPlanes), func(name string) bool { return name == server.ControlPlane })
	t.controlPlanes = append([]string{server.ControlPlane}, others...)
	return server.ControlPlane, nil
}

// Serve passes each of the listener's connections to a ready API server, until the context ends.
func (t *Tunnel) Serve(ctx context.Context, listener net.Listener, failed func(error)) error {
	open, ctx := wait.WithContext(ctx)
	defer func() { _ = open.Wait() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		near, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		open.Go(func() error {
			if err := t.carry(ctx, near); err != nil && ctx.Err() == nil {
				failed(err)
			}
			return nil
		})
	}
}

// carry copies both ways, until either side closes.
func (t *Tunnel) carry(ctx context.Context, near net.Conn) error {
	defer func() { _ = near.Close() }()
	controlPlane, err := t.choose(ctx)
	if err != nil {
		return err
	}
	far, err := t.env.Remote.Host(controlPlane).Dial(ctx, t.env.Spec.APIAt("127.0.0.1"))
	if err != nil {
		return err
	}
	defer func() { _ = far.Close() }()
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		go func() {
			_, _ = io.Copy(to, from)
			ended()
		}()
	}
	<-ctx.Done()
	return nil
}
