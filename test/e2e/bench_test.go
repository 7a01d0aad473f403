//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

var example = flag.String("example", "../../examples/local.yaml", "the `file` of the demo cluster")

// BenchmarkCreate times apply from no machines to five Ready nodes, with the bundle and the machine image at hand.
func BenchmarkCreate(b *testing.B) {
	file, err := os.ReadFile(*example)
	assert.NilError(b, err)
	user := harness.NewUser(b)
	user.Write(b, harness.File, string(file))
	_, image := harness.Bundled(b, kubernetes, artifact.NodeImage)
	user.Podman(b, "load", "--input", image)

	peak := 0
	for b.Loop() {
		c := user.Workspace(b, "demo", "bench-"+harness.Unique())
		run := c.Begin(b, "apply", "--yes")
		peak = max(peak, peakMemory(run))
		b.StopTimer()
		output := run.Wait().OK(b)
		b.Log(output[strings.LastIndex(output, "\n")+1:])
		assert.NilError(b, c.Kubectl(b).Ready(b, allNodes...))
		c.Slipway(b, "destroy", "--confirm", c.Name).OK(b)
		b.StartTimer()
	}
	assert.Assert(b, peak > 0, "could not read the memory of slipway")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/create")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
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
