//go:build e2e

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestLossyLink sends all that slipway does, programs and images too, over a link that loses and delays packets each way.
// The hosts reach each other directly.
func TestLossyLink(t *testing.T) {
	runsIn(t, exhaustive)
	const loss, delay = 0.05, 100 * time.Millisecond
	var hosts []harness.HostSpec
	for _, name := range []string{"a", "b", "c"} {
		hosts = append(hosts, harness.HostSpec{Name: name, OS: harness.Debian13})
	}
	f := harness.NewOpenFleet(t, hosts...)
	c := f.Cluster(t, f.Provider()+"kubernetes: {version: "+previousPackagedKubernetes+"}\n"+
		"pools: [{name: all, roles: [control-plane, etcd, worker], hosts: "+harness.List(f.Hosts...)+"}]\n")
	link := c.BehindLossyLink(t, loss, delay)
	// Reno slows down at every loss, as the usual CUBIC does. Unlike that, it is allowed in every namespace.
	link.UseCongestionControl(t, "reno")
	apply := func(t *testing.T) {
		sent := link.Out.Bytes.Load()
		began := time.Now()
		result := c.Slipway(t, "apply", "--yes", "-v")
		t.Logf("%d MiB were sent in %s", (link.Out.Bytes.Load()-sent)>>20, time.Since(began).Round(time.Second))
		assert.NilError(t, result.Err())
		c.ExpectSettled(t)
	}

	step := inOrder(t)
	step("the link is slow", func(t *testing.T) {
		began := time.Now()
		link.Run(t, "bash", "-c", `: </dev/tcp/"$0"/22`, f.Hosts[0].Address).OK(t)
		assert.Assert(t, time.Since(began) >= 2*delay)
	})
	step("create", apply)
	step("upgrade", func(t *testing.T) {
		c.Edit(t, harness.File, previousPackagedKubernetes, packagedKubernetes)
		apply(t)
		for _, h := range f.Hosts {
			assert.Check(t, cmp.Contains(h.Sh(t, "/proc/$(systemctl show -P MainPID kubelet)/exe --version"), packagedKubernetes))
		}
	})
	step("status and check", func(t *testing.T) {
		c.Slipway(t, "status").OK(t)
		assert.DeepEqual(t, c.Check(t), allChecks)
	})
	step("the link was lossy", func(t *testing.T) {
		for _, traffic := range []*harness.Traffic{&link.Out, &link.Back} {
			t.Logf("%.2f%% of %d packets were dropped", 100*traffic.Loss(), traffic.Packets.Load())
			assert.Check(t, traffic.Loss() > 0.9*loss && traffic.Loss() < 1.1*loss)
		}
		// The kernel's own count shows that it was slipway's connections that lost them.
		counts := strings.Fields(link.Run(t, "awk", `/^Tcp: [0-9]/ { print $12, $13 }`, "/proc/net/snmp").OK(t))
		segments, _ := strconv.ParseFloat(counts[0], 64)
		repeated, _ := strconv.ParseFloat(counts[1], 64)
		t.Logf("TCP repeated %.0f of %.0f segments", repeated, segments)
		assert.Check(t, repeated > loss/2*segments)
	})
}
