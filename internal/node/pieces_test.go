//go:build linux

package node

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
)

func TestAFileInPiecesArrivesWhole(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	var uploader Uploader
	uploader.tooSlow.Store(true)
	for _, size := range []int{0, 1, pieceSize, 11*pieceSize + 7} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		m.write("source", string(content))

		err := uploader.send(t.Context(), m, script("stage", stageScript), m.path("source"), "plain", strconv.Itoa(size), "web", m.path("a 'b'/web"))

		assert.NilError(t, err)
		arrived, err := os.ReadFile(m.path("a 'b'/.web.slipway-web"))
		assert.Check(t, err == nil && string(arrived) == string(content), "%d bytes", size)
		left, err := os.ReadDir(m.path("records/incoming"))
		assert.NilError(t, err)
		assert.Check(t, cmp.Len(left, 0))
	}
}

func TestOnlyASlowStreamWithFarToGoIsGivenUp(t *testing.T) {
	for name, test := range map[string]struct {
		size, bytesPerSecond int64
		want                 error
	}{
		"slow":            {size: 20 << 20, bytesPerSecond: 40e3, want: errTooSlow},
		"slow, but short": {size: 700e3, bytesPerSecond: 40e3, want: io.EOF},
		"fast enough":     {size: 20 << 20, bytesPerSecond: 400e3, want: io.EOF},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				reported := false
				stream := &speedCheck{content: io.LimitReader(rand.NewChaCha8([32]byte{}), test.size), size: test.size}
				stream.onTooSlow = func() { reported = true }
				var err error
				for err == nil {
					_, err = io.CopyN(io.Discard, stream, test.bytesPerSecond)
					time.Sleep(time.Second)
				}
				assert.ErrorIs(t, err, test.want)
				assert.Equal(t, reported, errors.Is(test.want, errTooSlow))
			})
		})
	}
}

// pieceLink takes five seconds for a piece. If it is full, that is shared among the pieces under way.
type pieceLink struct {
	full bool

	mu             sync.Mutex
	underWay, peak int
	stored         map[int64]int64
}

func (l *pieceLink) store(_ context.Context, offset, size int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.underWay++
	l.peak = max(l.peak, l.underWay)
	for done := 0.0; done < 5; {
		l.mu.Unlock()
		time.Sleep(100 * time.Millisecond)
		l.mu.Lock()
		if l.full {
			done += 0.1 / float64(l.underWay)
		} else {
			done += 0.1
		}
	}
	l.underWay--
	l.stored[offset] = size
	return nil
}

func TestConnectionsAreAddedOnlyWhileTheyHelp(t *testing.T) {
	for name, test := range map[string]struct {
		link        *pieceLink
		least, most int
	}{
		"lossy": {&pieceLink{}, maxConnections, maxConnections},
		"full":  {&pieceLink{full: true}, 2, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test.link.stored = map[int64]int64{}
				assert.NilError(t, new(pieceSender).storeAll(t.Context(), 100*pieceSize, test.link.store))
				assert.Check(t, cmp.Len(test.link.stored, 100))
				assert.Check(t, test.link.peak >= test.least && test.link.peak <= test.most, test.link.peak)
			})
		})
	}
}

func TestOnlyTheUsualConnectionIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sender pieceSender
		link := &pieceLink{stored: map[int64]int64{}}
		refusals := 0
		usualOnly := func(ctx context.Context, offset, size int64) error {
			if host.ConnectionOf(ctx) != 0 {
				refusals++
				return host.ErrBroken
			}
			return link.store(ctx, offset, size)
		}
		for range 2 {
			assert.NilError(t, sender.storeAll(t.Context(), 9*pieceSize, usualOnly))
		}
		assert.Check(t, cmp.Len(link.stored, 9))
		assert.Check(t, cmp.Equal(refusals, maxFailures))

		broken := func(context.Context, int64, int64) error { return host.ErrBroken }
		assert.ErrorIs(t, sender.storeAll(t.Context(), 9*pieceSize, broken), host.ErrBroken)
		assert.Check(t, cmp.Equal(sender.failures, 0))
	})
}
