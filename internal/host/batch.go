package host

import (
	"bufio"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	fullPacket = 32 << 10
	batchSize  = 512 << 10
	batchDelay = 2 * time.Millisecond
)

// batchedConn gathers the full packets of a bulk transfer into larger writes, since the kernel's cost
// is mostly per write. Anything smaller goes out at once, so commands wait for nothing.
type batchedConn struct {
	net.Conn
	// heard is set by every read, for the keepalive.
	heard atomic.Bool

	mu sync.Mutex
	// pending is made by the first transfer, so an idle connection holds no buffer.
	pending *bufio.Writer
	flusher *time.Timer
}

func (c *batchedConn) Read(p []byte) (int, error) {
	defer c.heard.Store(true)
	return c.Conn.Read(p)
}

func (c *batchedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		if len(p) < fullPacket {
			return c.Conn.Write(p)
		}
		c.pending = bufio.NewWriterSize(c.Conn, batchSize)
		c.flusher = time.AfterFunc(batchDelay, c.flush)
	}
	n, err := c.pending.Write(p)
	if err == nil && len(p) < fullPacket {
		return n, c.pending.Flush()
	}
	c.flusher.Reset(batchDelay)
	return n, err
}

func (c *batchedConn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending.Flush() != nil {
		_ = c.Close()
	}
}
