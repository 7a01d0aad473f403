//go:build e2e

package harness

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/failpoint"
)

const (
	// mishapTime is how long a run may struggle with a lasting mishap before it is killed too.
	mishapTime = 15 * time.Second
	// excusedFailures may follow a mishap: the run that it hit, and those that find the machine not back yet.
	excusedFailures = 3
	killed          = "kill"
)

// Faults runs a build of slipway with failpoints, and harms it at each kind of point that it reports.
// No step is listed anywhere, so a new one is covered as soon as an operation runs it.
type Faults struct {
	*Cluster
	// Seed picks the sample, and the places of mishaps. One point in Every is used.
	Seed, Every int
	// Mishaps each happen once in an operation.
	Mishaps []Mishap
	// Console returns a node's machine.
	Console func(node string) *Host
}

// fault leaves out the node, so that each kind of step is hit once however many nodes run it.
type fault struct {
	kind   string
	moment failpoint.Moment
	harm   string
}

// chain is one operation.
type chain struct {
	Faults
	dealt   map[fault]bool
	excuses int
}

// Chain repeats the command, with one fault in each run, until a run ends by itself. That run must succeed.
func (f Faults) Chain(t *testing.T, args ...string) {
	t.Helper()
	c := &chain{Faults: f, dealt: map[fault]bool{}}
	c.Mishaps = slices.Clone(f.Mishaps)
	for {
		result, harmed := c.attempt(t, args)
		if result.Code == 0 {
			break
		}
		if !harmed {
			assert.Assert(t, c.excuses > 0, result.Err())
			c.excuses--
			t.Logf("while the cluster recovers: %s", result.Stderr[max(0, strings.LastIndex(result.Stderr, "error: ")):])
		}
	}
	tally, kinds := map[string]int{}, map[string]bool{}
	for dealt := range c.dealt {
		if kinds[dealt.kind] = true; dealt.harm == killed {
			tally[string(dealt.moment)]++
		} else {
			tally[dealt.harm]++
		}
	}
	t.Logf("survived %d faults in %d kinds of step: %v", len(c.dealt), len(kinds), tally)
	t.Logf("the kinds: %s", slices.Sorted(maps.Keys(kinds)))
}

type report struct {
	failpoint.Point
	resume func() error
}

func listen(t *testing.T) (socket string, _ <-chan report, stop func()) {
	// An abstract name, since a test's folder can be too long for a socket.
	socket = "@slipway-" + Unique()
	listener, err := net.Listen("unix", socket)
	assert.NilError(t, err)
	// The room is for those that a run makes while it is being killed.
	reports := make(chan report, 1000)
	go func() {
		defer close(reports)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			r := report{resume: conn.Close}
			_ = json.NewDecoder(conn).Decode(&r.Point)
			reports <- r
		}
	}()
	return socket, reports, func() {
		_ = listener.Close()
		for r := range reports {
			_ = r.resume()
		}
	}
}

func (c *chain) attempt(t *testing.T, args []string) (_ Result, harmed bool) {
	socket, reports, stop := listen(t)
	defer stop()
	argv := c.argv(args...)
	argv[0] = os.Getenv(binaryVariable) + "-failpoints"
	run := c.Start(t, append([]string{"env", failpoint.Variable + "=" + socket}, argv...)...)
	var giveUp <-chan time.Time
	for {
		select {
		case <-run.Done():
			return run.Wait(), harmed
		case <-giveUp:
			_ = run.cmd.Process.Kill()
		case r := <-reports:
			at := fault{kindOf(r.Point), r.Moment, killed}
			switch mishap := c.mishapAt(at, r.Node); {
			case harmed || r.Step == "" || ends(r.Point):
			case !c.dealt[at] && c.draw(at, c.Every):
				c.dealt[at] = true
				t.Logf("kill %s %s", r.Moment, r.Step)
				defer func() { _ = r.resume() }()
				return run.Kill(t), true
			case mishap >= 0 && c.Console(r.Node).runs(t):
				m := c.Mishaps[mishap]
				c.Mishaps, at.harm = slices.Delete(c.Mishaps, mishap, mishap+1), m.Name
				c.dealt[at], c.excuses, harmed = true, excusedFailures, true
				t.Logf("%s %s %s", m.Name, r.Moment, r.Step)
				if mend := m.Cause(t, c.Console(r.Node)); mend != nil {
					defer func() {
						// The run may have removed the machine.
						if c.Console(r.Node).runs(t) {
							mend()
						}
					}()
				}
				giveUp = time.After(mishapTime)
			}
			_ = r.resume()
		}
	}
}

func kindOf(point failpoint.Point) string {
	words := strings.Split(point.Step, "/")
	if i := slices.Index(words, point.Node); i > 0 {
		words[i] = "*"
	}
	return strings.Join(words, "/")
}

// ends reports whether a command has done all its work by then. To repeat it is to ask for, say, a second rotation.
func ends(point failpoint.Point) bool {
	return strings.HasSuffix(point.Step, "cluster/copy/final") && point.Moment == failpoint.After
}

// draw is true for one fault in n, whatever the order in which parallel steps come.
func (c *chain) draw(at fault, n int) bool {
	return int(sha256.Sum256(fmt.Append(nil, c.Seed, at))[0])%n == 0
}

func (c *chain) mishapAt(at fault, node string) int {
	return slices.IndexFunc(c.Mishaps, func(m Mishap) bool {
		at.harm = m.Name
		return at.moment == failpoint.During && node != "" && m.Suits(node) && c.draw(at, 3)
	})
}
