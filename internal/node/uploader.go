package node

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/failpoint"
	"slipway/internal/host"
	"slipway/internal/wait"
)

const (
	// linger is how long a receiver waits for another file.
	linger = 100 * time.Millisecond
	// shift is how long it takes new ones, since it may hold the only session that sshd allows.
	shift = 20 * time.Second
)

// Uploader streams files to a receiver on one machine. Files that follow each other closely share one command, since
// sshd copies a new channel's whole buffer for every packet while that grows, which costs more than most files.
//
// A receiver reads a line of the file's length and its label, then the content, and answers with a line.
// Once a stream has been too slow, that file and all later ones go in pieces.
type Uploader struct {
	// turn is held for a whole file, so the wait for it ends with the context.
	mu   wait.Mutex
	init sync.Once
	open *delivery
	// tooSlow is set by the goroutine that reads the stream.
	tooSlow atomic.Bool
	pieces  pieceSender
}

// delivery is one run of a receiver.
type delivery struct {
	files    chan io.Reader
	receipts *bufio.Reader
	began    time.Time
	idle     *time.Timer
	cancel   context.CancelFunc
}

// send returns once the receiver has dealt with the file.
func (u *Uploader) send(ctx context.Context, conn host.Conn, receiver host.Cmd, path string, label ...string) error {
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	u.init.Do(func() { u.mu = wait.NewMutex() })
	if err := u.mu.Lock(ctx); err != nil {
		return err
	}
	defer u.mu.Unlock()
	header := fmt.Sprintln(info.Size(), strings.Join(label, " "))
	if !u.tooSlow.Load() {
		err = u.stream(ctx, conn, receiver, header, content, info.Size())
	}
	if u.tooSlow.Load() {
		err = u.pieces.send(ctx, conn, receiver, header, io.NewSectionReader(content, 0, info.Size()))
	}
	if err != nil {
		return fmt.Errorf("sending %s: %w", path, err)
	}
	failpoint.Reach(ctx, failpoint.During)
	return nil
}

func (u *Uploader) stream(ctx context.Context, conn host.Conn, receiver host.Cmd, header string, content io.Reader, size int64) error {
	if u.open == nil || !u.open.idle.Stop() {
		u.open = deliver(ctx, conn, receiver)
	}
	d := u.open
	defer context.AfterFunc(ctx, d.cancel)()
	content = &whole{io.LimitedReader{R: content, N: size}}
	content = &speedCheck{content: content, size: size, onTooSlow: func() { u.tooSlow.Store(true) }}
	d.files <- io.MultiReader(strings.NewReader(header), content)
	if _, err := d.receipts.ReadString('\n'); err != nil {
		u.hangUp()
		return err
	}
	if time.Since(d.began) < shift {
		d.idle = time.AfterFunc(linger, func() { close(d.files) })
	} else {
		u.hangUp()
	}
	return nil
}

func (u *Uploader) hangUp() {
	close(u.open.files)
	u.open = nil
}

func deliver(ctx context.Context, conn host.Conn, receiver host.Cmd) *delivery {
	// The receiver outlives the step that starts it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	receipts, output := io.Pipe()
	d := &delivery{files: make(chan io.Reader, 1), receipts: bufio.NewReader(receipts), began: time.Now(), cancel: cancel}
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
		c.current = <-c.next
		if c.current == nil {
			return 0, io.EOF
		}
	}
	if n, err = c.current.Read(p); err == io.EOF {
		c.current, err = nil, nil
	}
	return n, err
}

// whole fails if its content ends early, where the receiver would wait for the rest.
type whole struct{ io.LimitedReader }

func (w *whole) Read(p []byte) (int, error) {
	n, err := w.LimitedReader.Read(p)
	if errors.Is(err, io.EOF) && w.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
