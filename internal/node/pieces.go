package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"slipway/internal/host"
)

const (
	// A stream is given up if it has averaged fewer than slowRate bytes a second for slowTime.
	slowRate = 256 << 10
	slowTime = 10 * time.Second

	pieceSize      = 256 << 10
	maxConnections = 16
	// maxFailures is how many extra connections may fail before no more are tried, since a firewall may limit logins.
	maxFailures = 3
)

var errTooSlow = errors.New("one connection is too slow for the file")

// speedCheck fails with errTooSlow if its content is read too slowly, unless half of it is through.
type speedCheck struct {
	content    io.Reader
	size, read int64
	began      time.Time
	onTooSlow  func()
}

func (s *speedCheck) Read(p []byte) (int, error) {
	if s.began.IsZero() {
		s.began = time.Now()
	}
	elapsed := time.Since(s.began)
	isSlow := elapsed >= slowTime && float64(s.read) < slowRate*elapsed.Seconds()
	if isSlow && s.read < s.size/2 {
		s.onTooSlow()
		return 0, errTooSlow
	}
	n, err := s.content.Read(p)
	s.read += int64(n)
	return n, err
}

// pieceSender sends files in pieces, over as many connections as help.
//
// Where lost packets limit TCP, each connection is as fast as one alone. Where the link is full, they slow each other.
// So a connection is added for each piece that took less than twice as long as the first.
type pieceSender struct {
	// extra has the numbers of the connections in use beside the usual one.
	extra    []int
	failures int
	// firstPiece is how long a piece took with one connection.
	firstPiece time.Duration
}

// pieceResult is what became of one piece on one connection.
type pieceResult struct {
	connection int
	size       int64
	took       time.Duration
	err        error
}

func (r pieceResult) isFullPiece() bool { return r.err == nil && r.size == pieceSize }

// send gathers the content on the machine, and then runs the receiver there with the header and the content as its input.
func (s *pieceSender) send(ctx context.Context, conn host.Conn, receiver host.Cmd, header string, content *io.SectionReader) error {
	folder := fmt.Sprintf("%.8x", sha256.Sum256([]byte(header)))
	if err := conn.Run(ctx, script("pieces", piecesScript, "begin", folder)); err != nil {
		return err
	}
	store := func(ctx context.Context, offset, size int64) error {
		cmd := script("pieces", piecesScript, "store", folder, fmt.Sprintf("%015d", offset))
		return conn.Run(ctx, cmd.Reading(io.NewSectionReader(content, offset, size)))
	}
	if err := s.storeAll(ctx, content.Size(), store); err != nil {
		return err
	}
	deliver := script("pieces", piecesScript, append([]string{"deliver", folder, header}, receiver.Argv...)...)
	deliver.Name = receiver.String()
	return conn.Run(ctx, deliver)
}

// storeAll calls store for each piece. Only a failure of the usual connection ends it. Another's piece is sent again.
func (s *pieceSender) storeAll(ctx context.Context, total int64, store func(ctx context.Context, offset, size int64) error) error {
	// An empty file has one piece.
	left := max(1, (total+pieceSize-1)/pieceSize)
	offsets := make(chan int64, left)
	for i := range left {
		offsets <- i * pieceSize
	}

	var senders sync.WaitGroup
	defer senders.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan pieceResult, left+maxConnections+maxFailures)
	sendOver := func(connection int) {
		for {
			select {
			case <-ctx.Done():
				return
			case offset := <-offsets:
				began, size := time.Now(), min(pieceSize, total-offset)
				err := store(host.OverConnection(ctx, connection), offset, size)
				results <- pieceResult{connection, size, time.Since(began), err}
				if err != nil {
					offsets <- offset
					return
				}
			}
		}
	}
	for _, connection := range append([]int{0}, s.extra...) {
		senders.Go(func() { sendOver(connection) })
	}

	for left > 0 {
		var result pieceResult
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case result = <-results:
		}
		switch {
		case result.err == nil:
			left--
		case result.connection == 0:
			// The whole link has broken, so the other failures say nothing about the next attempt.
			*s = pieceSender{}
			return result.err
		default:
			s.failures++
			s.extra = slices.DeleteFunc(s.extra, func(connection int) bool { return connection == result.connection })
		}
		if s.firstPiece == 0 && result.isFullPiece() {
			s.firstPiece = result.took
		}
		if s.wantsAnother(result) {
			connection := 1 + len(s.extra) + s.failures
			s.extra = append(s.extra, connection)
			senders.Go(func() { sendOver(connection) })
		}
	}
	return nil
}

// wantsAnother reports whether the result shows that one more connection would help, and is allowed.
func (s *pieceSender) wantsAnother(result pieceResult) bool {
	isAllowed := 1+len(s.extra) < maxConnections && s.failures < maxFailures
	return isAllowed && result.isFullPiece() && result.took < 2*s.firstPiece
}
