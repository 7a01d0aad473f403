package smoke

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
	"slipway/internal/kube"
)

// fakeCluster has the nodes a, b and c, with DNS pods on a and b. Every address is a word: pod-a, dns-a, tunnel-a, service.
type fakeCluster struct {
	// drops reports whether a command or a dial fails. from is "pod-a" or "node-a".
	drops      func(from, what string) bool
	startErr   error
	noDNSPods  bool
	hasService bool
}

const resolver = "192.0.2.53:53"

func nodeOf(pod string) string { return string('a' + pod[len(pod)-1] - '1') }

func (*fakeCluster) CreatePod(context.Context, string, string, string) error { return nil }
func (*fakeCluster) Log(_ context.Context, pod string) (string, error)       { return pod, nil }

func (c *fakeCluster) PodAddress(_ context.Context, pod string) (string, error) {
	if nodeOf(pod) == "c" && c.startErr != nil {
		return "", c.startErr
	}
	return "pod-" + nodeOf(pod), nil
}

func (c *fakeCluster) CreateService(context.Context) (address, name string, _ error) {
	c.hasService = true
	return "service", "web", nil
}

func (c *fakeCluster) DNSPods(context.Context) ([]kube.DNSPod, error) {
	if c.noDNSPods {
		return nil, nil
	}
	return []kube.DNSPod{{Address: "dns-a", Node: "a"}, {Address: "dns-b", Node: "b"}}, nil
}

func (c *fakeCluster) Exec(_ context.Context, pod string, argv ...string) (string, error) {
	if argv[0] == "hostname" {
		return pod, nil
	}
	var out strings.Builder
	var took time.Duration
	for i, command := range argv[5:] {
		if c.drops("pod-"+nodeOf(pod), command) {
			took = probeLimit
			fmt.Fprintln(&out, i, "exit 143")
			continue
		}
		for _, line := range []string{"slipway-check-1", "slipway-check-2", "slipway-check-3", "Name: service", "exit 0"} {
			fmt.Fprintln(&out, i, line)
		}
	}
	time.Sleep(took)
	return out.String(), nil
}

type fakeMachine struct {
	*fakeCluster
	name string
}

func (m fakeMachine) Run(_ context.Context, cmd host.Cmd) error {
	if cmd.Stdout != nil {
		_, _ = io.WriteString(cmd.Stdout, "127.0.0.53:53\n169.254.0.53:53\n"+resolver+"\n")
	} else if m.drops(m.name, cmd.String()) {
		return errors.New("no such name")
	}
	return nil
}

func (m fakeMachine) Dial(_ context.Context, address string) (net.Conn, error) {
	if m.drops(m.name, address) {
		return nil, host.ErrNoRoute
	}
	conn, _ := net.Pipe()
	return conn, nil
}

// check returns a line for each result that is no success, and how long that took on a fake clock.
func (c *fakeCluster) check(t *testing.T) (lines []string, took time.Duration) {
	cluster := Cluster{Image: "busybox", Domain: "cluster.local", TunnelPort: 8472, OutsideName: "example.org"}
	for _, name := range []string{"a", "b", "c"} {
		cluster.Nodes = append(cluster.Nodes, Node{Name: name, Machine: fakeMachine{c, "node-" + name}, Link: "eth0", MTU: 1500, TunnelAddress: "tunnel-" + name})
	}
	report := func(r kube.Result) {
		switch {
		case r.Skipped:
			lines = append(lines, r.Name+" is skipped")
		case !r.OK:
			assert.Check(t, r.Next != "", r.Name)
			lines = append(lines, r.Name+": "+r.Detail+" => "+r.Next)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		(&test{Cluster: cluster, namespace: c, report: report}).run(t.Context())
		took = time.Since(began)
	})
	return lines, took
}

// crosses reports whether the traffic goes from one of the two nodes to the other.
func crosses(from, what, x, y string) bool {
	goes := func(x, y string) bool {
		return strings.HasSuffix(from, "-"+x) && (strings.Contains(what, "-"+y+":") || strings.HasSuffix(what, "-"+y))
	}
	return goes(x, y) || goes(y, x)
}

func TestEachCauseIsToldApart(t *testing.T) {
	has := strings.Contains
	nothing := func(string, string) bool { return false }
	for name, test := range map[string]struct {
		cluster fakeCluster
		want    []string
	}{
		"healthy": {fakeCluster{drops: nothing}, nil},
		"one pair": {fakeCluster{drops: func(from, what string) bool { return crosses(from, what, "a", "c") }}, []string{
			"pod-to-pod: .* between a and c: UDP 8472 .* => let UDP 8472 through between a and c",
			"large-packets is skipped", "service: .* between a and c", "dns: pods on c do not reach every DNS pod => let UDP",
		}},
		"one node": {fakeCluster{drops: func(from, what string) bool { return crosses(from, what, "a", "c") || crosses(from, what, "b", "c") }}, []string{
			"pod-to-pod: .* between c and each of a, b: UDP 8472", "large-packets is skipped", "service: ", "dns: pods on c ",
		}},
		"a forward chain": {fakeCluster{drops: func(from, what string) bool { return has(what, "pod-c") }}, []string{
			"pod-to-pod: .* the tunnel works, but a packet rule on c drops", "large-packets is skipped", "service: ",
		}},
		"large packets": {fakeCluster{drops: func(from, what string) bool { return has(what, "/packet") && crosses(from, what, "a", "b") }}, []string{
			"large-packets: small packets get through between a and b, .* MTU is below the 1500 of eth0",
		}},
		"one DNS pod": {fakeCluster{drops: func(_, what string) bool { return has(what, "dns-b") }}, []string{"dns: CoreDNS on b does not resolve"}},
		"no DNS pod": {fakeCluster{noDNSPods: true, drops: func(_, what string) bool { return has(what, "nslookup") }}, []string{
			"dns: CoreDNS has no ready pod", "outside-dns: .* => see what holds them back",
		}},
		"a stale kube-proxy": {fakeCluster{drops: func(from, what string) bool { return from == "pod-b" && has(what, "//service") }}, []string{
			"service: pods on b do not reach a new Service.* => run `slipway ssh b ",
		}},
		"DNS outside": {fakeCluster{drops: func(from, what string) bool { return has(from, "pod") && has(what, "example.org") }}, []string{
			"outside-dns: pods on a, b, c cannot resolve example.org, though their nodes can: CoreDNS gets no answer",
		}},
		"the way out": {fakeCluster{drops: func(from, what string) bool { return from == "pod-c" && has(what, "192.0.2.53") }}, []string{
			"outside: pods on c have no way out: c reaches " + resolver,
		}},
		"a site with no way out": {fakeCluster{drops: func(_, what string) bool { return has(what, "192.0.2.53") || has(what, "example.org") }}, []string{
			"outside is skipped",
		}},
		"an image that cannot be pulled": {fakeCluster{drops: nothing, startErr: errors.New("ErrImagePull")}, []string{
			"pods: no pod starts on c: ErrImagePull => let c pull busybox",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			got, took := test.cluster.check(t)
			assert.Assert(t, cmp.Len(got, len(test.want)))
			for i, want := range test.want {
				assert.Check(t, cmp.Regexp("^"+want, got[i]))
			}
			assert.Check(t, took < 25*time.Second, took)
		})
	}
}

func TestLostProxyRulesAreSeenBeforeANewServiceBringsThemBack(t *testing.T) {
	c := &fakeCluster{}
	c.drops = func(from, what string) bool {
		throughService := strings.HasPrefix(what, "nslookup") && !strings.Contains(what, "dns-")
		return from == "pod-c" && throughService && !c.hasService
	}

	got, _ := c.check(t)

	assert.Assert(t, len(got) > 0)
	assert.Check(t, cmp.Contains(got[0], "service: pods on c reach the DNS pods, but not their Service: kube-proxy's rules are gone"))
	assert.Check(t, !c.hasService)
}
