//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// BenchmarkPlan makes the first plan, which is the largest, for simulated hosts behind a distant bastion.
func BenchmarkPlan(b *testing.B) {
	for _, count := range []int{50, 500} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			crowd := harness.NewCrowd(b, 50*time.Millisecond)
			var hosts []string
			known := fmt.Sprintf("[127.0.0.1]:%d %s\n", crowd.Port, crowd.HostKey)
			for i := range count {
				address := fmt.Sprintf("10.0.%d.%d", 1+i/250, 1+i%250)
				hosts, known = append(hosts, fmt.Sprintf("{name: node-%d, address: %s}", i, address)), known+address+" "+crowd.HostKey+"\n"
			}
			crowd.Write(b, harness.KnownHostsFile, known)
			crowd.Write(b, harness.File, fmt.Sprintf(`apiVersion: slipway/v1
name: crowd
provider: {ssh: {user: ops, key: %s, knownHosts: %s, config: %s, bastion: {address: 127.0.0.1, port: %d}}}
network: {pods: 10.244.0.0/14}
pools: [{name: cp, roles: [control-plane, etcd], hosts: [%s]}, {name: work, roles: [worker], hosts: [%s]}]
`, harness.KeyFile, harness.KnownHostsFile, harness.SSHConfigFile, crowd.Port, strings.Join(hosts[:3], ", "), strings.Join(hosts[3:], ", ")))
			peak := 0
			for b.Loop() {
				run := crowd.Start(b, os.Getenv("SLIPWAY_BINARY"), "plan")
				peak = max(peak, peakMemory(run))
				assert.Assert(b, cmp.Contains(run.Wait().OK(b), fmt.Sprintf("steps on %d nodes", count)))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/plan")
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}
