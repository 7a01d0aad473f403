package infra

import (
	"context"
	"log/slog"
	"sync"

	"slipway/internal/host"
)

// ConnPool keeps the connections of a provider that makes its machines, so that all its observations share them.
// The zero value is ready for use.
type ConnPool struct {
	mu    sync.Mutex
	conns map[ConnKey]*host.SSH
}

// ConnKey identifies a connection. A name alone would not do: once a machine has been replaced,
// the connection to the old one hangs until it times out.
type ConnKey struct {
	Machine, ID, Address string
}

// Get returns the connection for the key. If there is none yet, it makes one that calls locate before each dial.
func (p *ConnPool) Get(key ConnKey, locate func(context.Context) (host.Target, error), log *slog.Logger) *host.SSH {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		p.conns = map[ConnKey]*host.SSH{}
	}
	if p.conns[key] == nil {
		p.conns[key] = host.NewSSH(locate, log.With("host", key.Machine))
	}
	return p.conns[key]
}

// CloseIf ends the connections to the chosen machines. Each dials again on its next use.
func (p *ConnPool) CloseIf(chosen func(machine string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, conn := range p.conns {
		if chosen(key.Machine) {
			conn.Close()
		}
	}
}

// Close ends every connection.
func (p *ConnPool) Close() { p.CloseIf(func(string) bool { return true }) }
