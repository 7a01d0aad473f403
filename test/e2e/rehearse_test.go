//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/rehearsal"
	"slipway/test/harness"
)

var fixtures = flag.String("fixtures", "", "have TestRehearsal write its state and backup to this new `folder`")

// rehearsed is the real cluster of which twins are made.
type rehearsed struct {
	*harness.Cluster
	// server is what the backup's CronJob calls, at the real cluster's gateway.
	server   string
	requests atomic.Int32
}

func newRehearsed(t *testing.T, distribution, version string, publishPorts bool) *rehearsed {
	var bundle string
	if distribution == "rke2" {
		bundle = harness.NewRepository(t).BundleRKE2(t, "canal", version)
	}
	c := &rehearsed{Cluster: harness.NewCluster(t, fmt.Sprintf(`provider: {local: {publishPorts: %t}}
kubernetes:
  distribution: %s
  version: %s
  extraArgs: {apiServer: {event-ttl: 2h}}
`, publishPorts, distribution, version))}
	if bundle != "" {
		c.UseBundle(bundle)
	}
	c.Apply(t)
	// It listens on every address of the sealed network, and so on each twin's gateway too.
	listener, err := net.Listen("tcp4", ":0")
	assert.NilError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { c.requests.Add(1) })}}
	server.Start()
	t.Cleanup(server.Close)
	c.server = fmt.Sprintf("http://%s:%d", gatewayOf(c.Outputs(t).Nodes[0].Address), listener.Addr().(*net.TCPAddr).Port)
	return c
}

func gatewayOf(address string) string { return address[:strings.LastIndex(address, ".")] + ".1" }

func TestRehearsal(t *testing.T) {
	runsIn(t, quick)
	c := newRehearsed(t, "plain", kubernetes, false)
	step := inOrder(t)
	step("bad flag", c.badFlag)
	step("back up", c.backUp)
	step("backup", c.heldBackup)
}

func TestRehearsedChanges(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		// With published ports, as on macOS, the machines' own filter is the only wall.
		c := newRehearsed(t, distribution, previousKubernetes, distribution == "plain")
		step := inOrder(t)
		step("back up", c.backUp)
		step("backup", c.heldBackup)
		step("backup with its workloads", c.startedBackup)
		step("upgrade, after a killed rehearsal", c.upgrade)
	}, needFullBundle)
}

func TestRehearsedRKE2(t *testing.T) {
	runsIn(t, exhaustive)
	c := newRehearsed(t, "rke2", standIn, false)
	step := inOrder(t)
	step("back up", c.backUp)
	step("backup", c.heldBackup)
}

// The examples' hosts and clouds are out of reach, and the user has no token and no key.
func TestRehearsedExamples(t *testing.T) {
	runsIn(t, exhaustive)
	for _, name := range []string{"bastion", "linode"} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile("test/e2e/testdata/rehearsed-" + name + ".yaml")
			assert.NilError(t, err)
			user := harness.NewUser(t)
			user.Write(t, harness.File, string(text))
			report := harness.Decode[rehearsal.Report](t, user.Slipway(t, "rehearse", "-o", "json").OK(t))
			assert.Check(t, report.OK && len(report.Checks) == len(allChecks), "%+v", report.Checks)
			assert.Check(t, cmp.Contains(strings.Join(report.NotImitated, "\n"), "OS"))
			expectNoTwin(t, user, report.Cluster)
			assert.Check(t, cmp.Equal(user.Run(t, "find", ".", "-name", ".slipway").OK(t), ""))
			t.Logf("%s in %.1f s; not imitated: %q", report.Stages[0].Name, report.Stages[0].Seconds, report.NotImitated)
		})
	}
}

func expectNoTwin(t *testing.T, user *harness.User, name string) {
	t.Helper()
	assert.Check(t, cmp.Len((&harness.Cluster{User: user, Name: "twin-" + name}).Remaining(t, harness.Footprint{}), 0))
	left, _ := filepath.Glob(user.Path(".cache/slipway/twins/*/*"))
	assert.Check(t, cmp.Len(left, 0))
}

// rehearse demands that the real state and machine are as before.
func (c *rehearsed) rehearse(t *testing.T, code int, args ...string) (rehearsal.Report, harness.Result) {
	t.Helper()
	machine := c.Console("node-1")
	traces := func() string {
		return c.Run(t, "find", ".slipway", "-type", "f", "-exec", "sha256sum", "{}", "+").OK(t) +
			machine.Sh(t, `pidof etcd kube-apiserver kubelet; find /etc /usr/local /var/lib/slipway -type f -exec sha256sum {} + | sha256sum`)
	}
	before := traces()
	result := c.Slipway(t, append([]string{"rehearse", "-o", "json"}, args...)...).Expect(t, code)
	assert.Check(t, cmp.Equal(traces(), before))
	if !slices.Contains(args, "--keep") {
		expectNoTwin(t, c.User, c.Name)
	}
	return harness.Decode[rehearsal.Report](t, result.Stdout), result
}

func (c *rehearsed) badFlag(t *testing.T) {
	defer c.Write(t, harness.File, c.Read(t, harness.File))
	c.Edit(t, harness.File, "event-ttl: 2h", "no-such-flag: 1")
	report, result := c.rehearse(t, exitFailed)
	assert.Check(t, cmp.Regexp(`(?s)the change failed on the twin.*unknown flag: --no-such-flag`, result.Stderr))
	assert.Check(t, !report.OK && len(report.Stages) == 2, "%+v", report)
	assert.Check(t, report.Writes.Acknowledged > 0 && report.Writes.Lost == 0, "%+v", report.Writes)
}

// backUp takes a backup with a pod and a CronJob that call the server, and leaves the real cluster without them.
func (c *rehearsed) backUp(t *testing.T) {
	k, image := c.Kubectl(t), c.Outputs(t).Versions.Ref(artifact.BusyboxImage, "").Image()
	k.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)
	k.Run(t, "create", "cronjob", "caller", "--image", image, "--schedule", "* * * * *", "--", "wget", "-T3", "-O-", c.server).OK(t)
	k.Run(t, "run", "caller", "--image", image, "--command", "--", "sh", "-c", `while :; do wget -T3 -O- "$0"; sleep 1; done`, c.server).OK(t)
	harness.Eventually(t, "the real cluster to call the server", func() error {
		return c.Run(t, "test", fmt.Sprint(c.requests.Load()), "-gt", "0").Err()
	})
	c.Slipway(t, "backup", "--out", "cluster.backup").OK(t)
	k.Run(t, "delete", "cronjob/caller", "pod/caller", "--cascade=foreground", "--grace-period=1").OK(t)
	c.requests.Store(0)
	if *fixtures != "" {
		folder, err := filepath.Abs(*fixtures)
		assert.NilError(t, err)
		assert.NilError(t, os.MkdirAll(filepath.Dir(folder), 0o755))
		c.Run(t, "sh", "-ec", `mkdir "$0" && cp slipway.yaml cluster.backup .config/slipway/identity "$0" && cp -r .slipway "$0/state"`, folder).OK(t)
	}
}

// keptTwin rehearses the backup, and returns the twin, which is destroyed when the test ends.
func (c *rehearsed) keptTwin(t *testing.T, args ...string) *harness.Cluster {
	twin := c.Twin(t, c.Path(".cache/slipway/twins/"+c.Name+"/slipway.yaml"))
	report, _ := c.rehearse(t, 0, append([]string{"--backup", "cluster.backup", "--keep"}, args...)...)
	assert.Check(t, cmp.Equal(report.Backup.Objects["CronJob.batch"], 1))
	assert.Check(t, report.Backup.Secrets > 0 && report.Backup.Secrets == report.Backup.Objects["Secret"], "%+v", report.Backup)
	assert.Check(t, cmp.Equal(twin.Kubectl(t).Run(t, "get", "secret", "kept", "-o", "jsonpath={.data.word}").OK(t), "YmVmb3Jl"))
	assert.Check(t, twin.Outputs(t).UID != c.Outputs(t).UID)
	// RKE2 keeps its CAs in the data.
	assert.Check(t, cmp.Equal(twin.Outputs(t).CACertificate == c.Outputs(t).CACertificate, strings.Contains(c.Read(t, harness.File), "distribution: rke2")))
	return twin
}

func (c *rehearsed) heldBackup(t *testing.T) {
	twin := c.keptTwin(t)
	node := twin.Outputs(t).Nodes[0]
	k := twin.Kubectl(t)
	k.Run(t, "create", "job", "now", "--from", "cronjob/caller").OK(t)
	k.Run(t, "run", "now", "--image", "none").OK(t)
	for _, url := range []string{c.server, strings.Replace(c.server, gatewayOf(c.Outputs(t).Nodes[0].Address), gatewayOf(node.Address), 1)} {
		const timedOut = 28
		twin.SSH(t, node.Name, "curl", "--max-time", "2", url).Expect(t, timedOut)
	}
	assert.Check(t, cmp.Equal(k.Run(t, "get", "pods", "-l", "job-name=now", "-o", "name").OK(t), ""), "a controller acted")
	assert.Check(t, cmp.Equal(k.Run(t, "get", "pod", "now", "-o", "jsonpath={.spec.nodeName}{.status.conditions}").OK(t), ""), "the scheduler acted")
	assert.Check(t, !strings.Contains(twin.SSH(t, node.Name, "find /var/log -maxdepth 2").OK(t), "_caller"))
	assert.Check(t, cmp.Equal(c.requests.Load(), int32(0)))
}

func (c *rehearsed) startedBackup(t *testing.T) {
	k := c.keptTwin(t, "--start-workloads").Kubectl(t)
	harness.Eventually(t, "the CronJob to try", func() error {
		if logs := k.Run(t, "logs", "-l", "job-name", "--tail", "5").Output(); !strings.Contains(logs, "timed out") {
			return fmt.Errorf("its pods say: %s", logs)
		}
		return nil
	})
	assert.Check(t, cmp.Equal(c.requests.Load(), int32(0)))
}

func (c *rehearsed) upgrade(t *testing.T) {
	c.Edit(t, harness.File, previousKubernetes, kubernetes)
	run := c.Begin(t, "rehearse")
	run.AwaitStep(t, "done", "machine/node-1")
	c.Slipway(t, "rehearse").Expect(t, exitLocked)
	run.Kill(t)

	report, _ := c.rehearse(t, 0)
	assert.Assert(t, cmp.Len(report.Stages, 2))
	assert.Check(t, cmp.Contains(fmt.Sprint(report.Stages[1].Steps), "node/node-1/kubelet"))
	assert.Check(t, report.Writes.Acknowledged > 0 && report.Writes.Lost == 0 && report.Writes.LongestGap > 0, "%+v", report.Writes)
	t.Logf("the change took %.1f s: %+v", report.Stages[1].Seconds, report.Writes)
}
