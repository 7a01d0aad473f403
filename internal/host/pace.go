package host

import (
	"io"
	"time"
)

const (
	// wantedDelay is how long a transfer may keep other traffic waiting.
	wantedDelay = time.Second

	firstBurst    = 64 << 10
	smallestBurst = 4 << 10
	largestBurst  = 8 << 20
)

// pacedWriter keeps a transfer from filling the queues of a slow link. All commands, probes and API requests share a
// machine's one connection, and behind SSH's own window of 2 MiB each of their round trips would outlast its limit.
//
// It writes in bursts, with a ping after each. At most two are under way, and their size follows how long the pings take.
type pacedWriter struct {
	out io.Writer
	// ping returns once the far end has answered, or the connection has ended.
	ping func()

	burst, written int
	// lastPing gives the time that the ping after the last burst took.
	lastPing chan time.Duration
}

func newPacedWriter(out io.Writer, ping func()) *pacedWriter {
	return &pacedWriter{out: out, ping: ping, burst: firstBurst}
}

func (w *pacedWriter) Write(p []byte) (total int, _ error) {
	for total < len(p) {
		if w.written >= w.burst {
			w.endBurst()
		}
		n, err := w.out.Write(p[total:min(len(p), total+w.burst-w.written)])
		total += n
		w.written += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func (w *pacedWriter) endBurst() {
	if w.lastPing != nil {
		factor := min(2, max(0.5, wantedDelay.Seconds()/(<-w.lastPing).Seconds()))
		w.burst = min(largestBurst, max(smallestBurst, int(factor*float64(w.burst))))
	}
	took := make(chan time.Duration, 1)
	w.written, w.lastPing = 0, took
	pinging := make(chan struct{})
	go func() {
		began := time.Now()
		close(pinging)
		w.ping()
		took <- time.Since(began)
	}()
	// A ping that follows the next burst as well would leave the link idle while its answer comes back.
	<-pinging
}
