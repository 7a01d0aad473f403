//go:build e2e

package harness

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const targetTimeout = time.Second

// proxy is a load balancer. It gives each connection to the next target that accepts one, as if its health
// checks were never behind.
type proxy struct {
	address netip.AddrPort
	targets atomic.Pointer[[]netip.AddrPort]

	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

func startProxy(address netip.AddrPort, outside, inside namespace) (*proxy, error) {
	p := &proxy{address: address}
	p.targets.Store(new([]netip.AddrPort))
	if err := outside.enter(func() (err error) {
		p.listener, err = net.Listen("tcp4", address.String())
		return err
	}); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.serving.Go(func() {
		for turn := 0; ; turn++ {
			client, err := p.listener.Accept()
			if err != nil {
				return
			}
			p.serving.Go(func() { p.serve(ctx, client, turn, inside) })
		}
	})
	return p, nil
}

func (p *proxy) serve(ctx context.Context, client net.Conn, turn int, inside namespace) {
	defer func() { _ = client.Close() }()
	targets := *p.targets.Load()
	for i := range targets {
		var target net.Conn
		if inside.enter(func() (err error) {
			target, err = net.DialTimeout("tcp4", targets[(turn+i)%len(targets)].String(), targetTimeout)
			return err
		}) != nil {
			continue
		}
		hangUp := func() { _, _ = client.Close(), target.Close() }
		defer context.AfterFunc(ctx, hangUp)()
		p.serving.Go(func() {
			_, _ = io.Copy(target, client)
			hangUp()
		})
		_, _ = io.Copy(client, target)
		hangUp()
		return
	}
}

func (p *proxy) close() error {
	err := p.listener.Close()
	p.stop()
	p.serving.Wait()
	return err
}
