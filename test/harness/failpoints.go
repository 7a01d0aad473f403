//go:build e2e

package harness

import (
	"encoding/json"
	"net"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/failpoint"
)

type arrival struct {
	failpoint.Point
	resume func() error
}

// listen receives a run's points. stop returns those that were still waiting.
func listen(t *testing.T) (socket string, _ <-chan arrival, stop func() []arrival) {
	// An abstract name, since a test's folder can be too long for a socket.
	socket = "@slipway-" + Unique()
	listener, err := net.Listen("unix", socket)
	assert.NilError(t, err)
	// The room is for those that a run makes while it is being killed.
	reports := make(chan arrival, 1000)
	go func() {
		defer close(reports)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			r := arrival{resume: conn.Close}
			_ = json.NewDecoder(conn).Decode(&r.Point)
			reports <- r
		}
	}()
	return socket, reports, func() (waiting []arrival) {
		_ = listener.Close()
		for r := range reports {
			waiting = append(waiting, r)
		}
		return waiting
	}
}
