package host

import (
	"bytes"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

// slowLink queues whatever it is given, and sends it at its rate.
type slowLink struct {
	bytesPerSecond float64
	roundTrip      time.Duration

	mu          sync.Mutex
	received    bytes.Buffer
	busyUntil   time.Time
	longestWait time.Duration
}

func (l *slowLink) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := max(0, time.Until(l.busyUntil)) + time.Duration(float64(len(p))/l.bytesPerSecond*float64(time.Second))
	l.busyUntil, l.longestWait = time.Now().Add(queue), max(l.longestWait, queue)
	return l.received.Write(p)
}

func (l *slowLink) ping() {
	l.mu.Lock()
	queue := max(0, time.Until(l.busyUntil))
	l.mu.Unlock()
	time.Sleep(queue + l.roundTrip)
}

func TestATransferKeepsASlowLinkBusyAndItsQueueShort(t *testing.T) {
	for name, link := range map[string]*slowLink{
		"lossy": {bytesPerSecond: 80e3, roundTrip: 200 * time.Millisecond},
		"far":   {bytesPerSecond: 2e6, roundTrip: 300 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const sendingTime = 30
				content := bytes.Repeat([]byte("0123456789"), int(link.bytesPerSecond)*sendingTime/10)
				began := time.Now()

				_, err := io.Copy(newPacedWriter(link, link.ping), bytes.NewReader(content))
				link.ping()

				assert.NilError(t, err)
				assert.Check(t, bytes.Equal(link.received.Bytes(), content))
				assert.Check(t, link.longestWait < 4*time.Second, link.longestWait)
				assert.Check(t, time.Since(began) < 2*sendingTime*time.Second, time.Since(began))
			})
		})
	}
}
