//go:build linux

package main

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// balancer serves localAPI on a node without an API server. It stays with one host until that fails.
type balancer struct {
	mu    sync.Mutex
	hosts []string
	open  map[net.Conn]string
}

func startBalancer(hosts []string) (*balancer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:6443")
	if err != nil {
		return nil, err
	}
	b := &balancer{hosts: hosts, open: map[net.Conn]string{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go b.relay(conn)
		}
	}()
	return b, nil
}

func (b *balancer) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *balancer) relay(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var hosts []string
	b.locked(func() { hosts = slices.Clone(b.hosts) })
	for _, host := range hosts {
		backend, err := net.DialTimeout("tcp", net.JoinHostPort(host, "6443"), 2*time.Second)
		if err != nil {
			b.shun(host)
			continue
		}
		b.locked(func() { b.open[backend] = host })
		go func() {
			_, _ = io.Copy(backend, conn)
			_ = backend.Close()
		}()
		_, _ = io.Copy(conn, backend)
		b.locked(func() { delete(b.open, backend) })
		return
	}
}

func (b *balancer) current() (host string) {
	b.locked(func() {
		if len(b.hosts) > 0 {
			host = b.hosts[0]
		}
	})
	return host
}

// shun sends a host to the back, and its clients to another.
func (b *balancer) shun(host string) {
	b.locked(func() {
		if i := slices.Index(b.hosts, host); i >= 0 {
			b.hosts = append(slices.Delete(b.hosts, i, i+1), host)
		}
		b.hangUp(func(to string) bool { return to == host })
	})
}

// set keeps the order of the hosts that stay.
func (b *balancer) set(hosts []string) {
	gone := func(host string) bool { return !slices.Contains(hosts, host) }
	b.locked(func() {
		b.hosts = slices.DeleteFunc(b.hosts, gone)
		for _, host := range hosts {
			if !slices.Contains(b.hosts, host) {
				b.hosts = append(b.hosts, host)
			}
		}
		b.hangUp(gone)
	})
}

func (b *balancer) hangUp(on func(host string) bool) {
	for conn, host := range b.open {
		if on(host) {
			_ = conn.Close()
		}
	}
}
