//go:build e2e

package harness

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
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
	// excusedFailures may follow a mishap within recoveryTime: runs that find the machine not back yet.
	excusedFailures = 3
	recoveryTime    = 90 * time.Second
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
	dealt      map[fault]bool
	excuses    int
	lastMishap time.Time
}

// Chain repeats the command, harming each run, until one ends by itself. That run must succeed.
// It reports whether a machine may still be recovering from a mishap.
func (f Faults) Chain(t *testing.T, args ...string) (recovering bool) {
	t.Helper()
	c := &chain{Faults: f, dealt: map[fault]bool{}}
	c.Mishaps = slices.Clone(f.Mishaps)
	for {
		result, harmed := c.attempt(t, args)
		assert.Assert(t, !strings.Contains(result.Stderr, "panic: "), result.Err())
		if result.Code == 0 {
			break
		}
		if !harmed {
			assert.Assert(t, c.recovering() && c.excuses > 0, result.Err())
			c.excuses--
			t.Logf("while the cluster recovers: %s", result.Stderr[max(0, strings.LastIndex(result.Stderr, "error: ")):])
		}
	}
	assert.Check(t, len(c.dealt) > 0 || c.Every > 1, "no fault was dealt")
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
	return c.recovering()
}

func (c *chain) recovering() bool { return time.Since(c.lastMishap) < recoveryTime }

func (c *chain) attempt(t *testing.T, args []string) (_ Result, harmed bool) {
	socket, reports, stop := listen(t)
	argv := c.argv(args...)
	argv[0] = os.Getenv(binaryVariable) + "-failpoints"
	run := c.Start(t, append([]string{"env", failpoint.Variable + "=" + socket}, argv...)...)
	// held are the points at which the run waits to be killed, which is put off while a step struggles with a mishap.
	var held []arrival
	var struggling string
	var giveUp <-chan time.Time
	defer func() {
		for _, r := range append(held, stop()...) {
			// One kill hits every step that stands at a point.
			if at := killAt(r.Point); c.wants(r.Point) {
				c.dealt[at] = true
				t.Logf("kill %s %s", r.Moment, r.Step)
			}
			_ = r.resume()
		}
	}()
	for len(held) == 0 || struggling != "" {
		select {
		case <-run.Done():
			return run.Wait(), harmed
		case <-giveUp:
			_ = run.cmd.Process.Kill()
		case r := <-reports:
			if r.Step == struggling {
				struggling = ""
			}
			if r.Moment == failpoint.Unstamped && !c.recovering() {
				c.expectServing(t, r.Point)
			}
			if c.wants(r.Point) {
				held = append(held, r)
				continue
			}
			if i := c.mishapAt(killAt(r.Point), r.Node); !harmed && i >= 0 && c.Console(r.Node).runs(t) {
				harmed, struggling = true, r.Step
				defer c.cause(t, i, r.Point)()
				giveUp = time.After(mishapTime)
			}
			_ = r.resume()
		}
	}
	return run.Kill(t), true
}

func killAt(point failpoint.Point) fault { return fault{kindOf(point), point.Moment, killed} }

func (c *chain) wants(point failpoint.Point) bool {
	at := killAt(point)
	return point.Step != "" && !ends(point) && !c.dealt[at] && c.draw(at, c.Every)
}

// cause uses up that mishap, and returns what mends it.
func (c *chain) cause(t *testing.T, mishap int, at failpoint.Point) (mend func()) {
	m, machine := c.Mishaps[mishap], c.Console(at.Node)
	c.Mishaps = slices.Delete(c.Mishaps, mishap, mishap+1)
	c.dealt[fault{kindOf(at), at.Moment, m.Name}], c.excuses, c.lastMishap = true, excusedFailures, time.Now()
	t.Logf("%s %s %s", m.Name, at.Moment, at.Step)
	undo := m.Cause(t, machine)
	return func() {
		// The run may have removed the machine.
		if undo != nil && machine.runs(t) {
			undo()
		}
		c.lastMishap = time.Now()
	}
}

// expectServing fails the test if a service is about to be stamped, and so never looked at again, before it serves.
func (c *chain) expectServing(t *testing.T, point failpoint.Point) {
	probe, known := map[string]string{
		"etcd":                    "http://127.0.0.1:2381/health",
		"kube-apiserver":          "https://127.0.0.1:6443/readyz",
		"kube-controller-manager": "https://127.0.0.1:10257/healthz",
		"kube-scheduler":          "https://127.0.0.1:10259/healthz",
		"kubelet":                 "http://127.0.0.1:10248/healthz",
	}[path.Base(point.Step)]
	if known {
		answer := c.Console(point.Node).Exec(t, "curl", "--silent", "--show-error", "--fail", "--insecure", "--retry", "1", probe)
		assert.Check(t, answer.Err(), "%s is stamped before it serves", point.Step)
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
