//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

var example = flag.String("example", "../../examples/local.yaml", "the `file` of the demo cluster")

// runLocal times the example from no machines. Its containers have started once slipway has read them all.
func (r race) runLocal(b *testing.B) {
	file, err := os.ReadFile(*example)
	assert.NilError(b, err)
	user := harness.NewUser(b)
	user.Env = append(user.Env, "XDG_CACHE_HOME="+r.cache+"/local")
	user.Write(b, harness.File, string(file))
	_, image := harness.Bundled(b, kubernetes, artifact.NodeImage)
	user.Podman(b, "load", "--input", image)

	c := user.Workspace(b, "demo", "bench-"+harness.Unique())
	r.timed("local", func() {
		run, peak := c.Begin(b, "apply", "--yes"), make(chan int, 1)
		go func() { peak <- peakMemory(run) }()
		r.timed("local-containers", func() {
			for _, name := range allNodes {
				run.AwaitStep(b, "done", "node/"+name+"/inspect")
			}
		})
		run.Wait().OK(b)
		r.figures["local-MB"] = append(r.figures["local-MB"], float64(<-peak)/1e6)
	})
	assert.NilError(b, c.Kubectl(b).Ready(b, allNodes...))
	c.Slipway(b, "destroy", "--confirm", c.Name).OK(b)
}

// peakMemory follows a process to its end and returns the most bytes that it had resident.
// The exit status's own figure will not do, because it covers children such as Podman.
func peakMemory(p *harness.Process) (peak int) {
	highWaterMark := regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kib, _ := strconv.Atoi(string(match[1]))
			peak = max(peak, kib<<10)
		}
		select {
		case <-p.Done():
			return peak
		case <-time.After(50 * time.Millisecond):
		}
	}
}
