package node

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"slipway/internal/failpoint"
	"slipway/internal/host"
)

// linger is how long a receiver waits for another file.
const linger = 100 * time.Millisecond

// Courier streams files to a receiver on one machine. Files that follow each other closely share one command, since
// sshd copies a new channel's whole buffer for every packet while that grows, which costs more than most files.
//
// A receiver reads a line of the file's length and its label, then the content, and answers with a line.
type Courier struct {
	mu   sync.Mutex
	open *delivery
}

// delivery is one run of a receiver.
type delivery struct {
	files    chan io.Reader
	receipts *bufio.Reader
	idle     *time.Timer
	cancel   context.CancelFunc
}

// send returns once the receiver has dealt with the file.
func (c *Courier) send(ctx context.Context, conn host.Conn, receiver host.Cmd, path string, label ...string) error {
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil || !c.open.idle.Stop() {
		c.open = deliver(ctx, conn, receiver)
	}
	d := c.open
	defer context.AfterFunc(ctx, d.cancel)()
	d.files <- io.MultiReader(strings.NewReader(fmt.Sprintln(info.Size(), strings.Join(label, " "))), io.LimitReader(content, info.Size()))
	if _, err := d.receipts.ReadString('\n'); err != nil {
		close(d.files)
		c.open = nil
		return fmt.Errorf("sending %s: %w", path, err)
	}
	d.idle = time.AfterFunc(linger, func() { close(d.files) })
	failpoint.Reach(ctx, failpoint.During)
	return nil
}

func deliver(ctx context.Context, conn host.Conn, receiver host.Cmd) *delivery {
	// The receiver outlives the step that starts it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	receipts, output := io.Pipe()
	d := &delivery{files: make(chan io.Reader, 1), receipts: bufio.NewReader(receipts), cancel: cancel}
	receiver.Stdin, receiver.Stdout = &concatenation{next: d.files}, output
	go func() {
		defer cancel()
		output.CloseWithError(cmp.Or(conn.Run(ctx, receiver), io.ErrUnexpectedEOF))
	}()
	return d
}

// concatenation is io.MultiReader for readers that are not all known yet.
type concatenation struct {
	next    <-chan io.Reader
	current io.Reader
}

func (c *concatenation) Read(p []byte) (n int, err error) {
	if c.current == nil {
		if c.current = <-c.next; c.current == nil {
			return 0, io.EOF
		}
	}
	if n, err = c.current.Read(p); err == io.EOF {
		c.current, err = nil, nil
	}
	return n, err
}
