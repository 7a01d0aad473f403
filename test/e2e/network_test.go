//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/artifact"
	"slipway/internal/kube"
	"slipway/test/harness"
)

// repairLimit is how soon a node promises to have its network back.
const repairLimit = time.Minute

// networkFault is a command that breaks a node's network, and the words in which slipway must name the result.
type networkFault struct{ command, named string }

var (
	commonFaults = []networkFault{
		{"nft flush ruleset", "the masquerading rule is gone"},
		{"ip link delete slipway0", "the tunnel link slipway0 is missing"},
		{"sysctl -w net.ipv4.ip_forward=0", "IP forwarding is off"},
		{"iptables -P FORWARD DROP", "FORWARD chain in iptables drops"},
	}
	rareFaults = []networkFault{
		{"nft flush table ip kube-proxy", "kube-proxy's rules are gone"},
		{"iptables -t nat -F", "host ports are gone"},
		{"ip neighbour flush dev slipway0 nud permanent", "lacks the neighbour"},
		{"ip route flush dev slipway0", "lacks the route"},
		// This is what a reload of the host's own rules does.
		{"nft 'flush ruleset; table inet own { chain forward { type filter hook forward priority 0; policy drop; }; }'", "table inet own drops"},
	}
	iptablesModeFaults = []networkFault{{"iptables -t nat -F", "kube-proxy's rules are gone"}}
)

// threeHosts has a pod on the node "old", which is Debian 12, and one on "cp".
type threeHosts struct {
	*harness.Cluster
	kubectl  harness.Kubectl
	cp, old  *harness.Host
	peerURL  string
	outerURL string
}

func TestNetworkRepair(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newThreeHosts(t, distribution)
		step := inOrder(t)
		if distribution == "plain" {
			step("check names the cause", c.checkNamesCauses)
		}
		step("by the node", c.each(commonFaults, c.repairedByNode))
		step("by apply", c.each(commonFaults, c.repairedByApply))
		step("rare faults, by the node", onlyFrom(exhaustive, c.each(rareFaults, c.repairedByNode)))
		step("kube-proxy's rules alone, by apply", onlyFrom(exhaustive, c.each(rareFaults[:1], c.repairedByApply)))
		if distribution == "kubeadm" {
			step("rules of the host's own beside a newer nft", c.closedBesideNewerNft)
			step("destroy beside a newer nft", func(t *testing.T) {
				c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
				assert.Equal(t, c.old.Sh(t, "nft list tables >/run/tables && grep -e own -e slipway -e kube-proxy /run/tables"), "table inet own")
			})
			return
		}
		step("in iptables mode", onlyFrom(exhaustive, func(t *testing.T) {
			c.Edit(t, harness.File, "kubernetes: {", "kubernetes: {extraArgs: {kubeProxy: {proxy-mode: iptables}}, ")
			c.Apply(t)
			c.each(iptablesModeFaults, c.repairedByNode)(t)
			c.each(iptablesModeFaults, c.repairedByApply)(t)
		}))
	})
}

func newThreeHosts(t *testing.T, distribution string) *threeHosts {
	f := harness.NewOpenFleet(t, harness.HostSpec{Name: "cp"}, harness.HostSpec{Name: "old", OS: harness.Debian12}, harness.HostSpec{Name: "new"})
	c := &threeHosts{cp: f.Hosts[0], old: f.Hosts[1], outerURL: f.OutsideServer(t)}
	c.Cluster = f.Cluster(t, f.Provider()+"kubernetes: {distribution: "+distribution+", version: "+kubernetes+"}\npools:\n"+
		"  - {name: cp, roles: [control-plane, etcd, worker], hosts: "+harness.List(c.cp)+"}\n"+
		"  - {name: work, roles: [worker], hosts: "+harness.List(f.Hosts[1:]...)+"}\n")
	c.Apply(t)
	c.kubectl = c.Kubectl(t)
	image := c.Outputs(t).Versions.Ref(artifact.BusyboxImage, "").Image()
	for _, node := range []string{"cp", "old"} {
		c.kubectl.Run(t, "run", node, "--image", image, "--override-type=strategic", "--overrides",
			`{"spec": {"nodeName": "`+node+`", "containers": [{"name": "`+node+`", "ports": [{"containerPort": 80, "hostPort": 8000}]}]}}`,
			"--", "sh", "-c", "hostname >/tmp/index.html && exec httpd -f -h /tmp").OK(t)
	}
	c.kubectl.Run(t, "wait", "--for=condition=Ready", "pod/cp", "pod/old", "--timeout=3m").OK(t)
	c.peerURL = "http://" + harness.Get[corev1.Pod](t, c.kubectl, "pod/cp").Status.PodIP
	harness.Eventually(t, "traffic", func() error { return c.traffic(t) })
	return c
}

// traffic returns nil if the pod on "old" reaches another node's, DNS and the outside, and is reached at its host port.
func (c *threeHosts) traffic(t *testing.T) error {
	const script = `timeout 2 wget -q -O - "$1" && timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local. && timeout 2 wget -q -O - "$2"`
	if err := c.kubectl.Run(t, "exec", "old", "--", "sh", "-c", script, "sh", c.peerURL, c.outerURL).Err(); err != nil {
		return err
	}
	return c.cp.Exec(t, "curl", "--fail", "--max-time", "2", "http://"+c.old.Address+":8000").Err()
}

func (c *threeHosts) each(faults []networkFault, try func(*testing.T, networkFault)) func(*testing.T) {
	return func(t *testing.T) {
		defer func() {
			if t.Failed() {
				t.Log(c.old.Exec(t, "sh", "-c", "journalctl -n 40 -u slipway-network; sh /etc/slipway/network/faults.sh").Output())
			}
		}()
		for _, fault := range faults {
			try(t, fault)
		}
	}
}

func (c *threeHosts) repairedByNode(t *testing.T, fault networkFault) {
	repairs := func() int {
		return strings.Count(c.old.Sh(t, "journalctl --output cat --unit slipway-network"), fault.named)
	}
	before := repairs()
	c.old.Sh(t, fault.command)
	broken := time.Now()
	for {
		err := errors.New("the node has not noticed")
		if repairs() > before {
			err = c.traffic(t)
		}
		took := time.Since(broken).Round(100 * time.Millisecond)
		assert.Assert(t, took < repairLimit, "after %s: %v", fault.command, err)
		if err == nil {
			t.Logf("traffic is back %s after: %s", took, fault.command)
			return
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func (c *threeHosts) repairedByApply(t *testing.T, fault networkFault) {
	c.old.Sh(t, "systemctl stop slipway-network && "+fault.command)
	for _, command := range []string{"status", "check"} {
		assert.Check(t, cmp.Regexp("old.*"+fault.named, c.Slipway(t, command).Expect(t, exitUnhealthy).Output()))
	}
	assert.Check(t, cmp.Contains(c.Slipway(t, "plan", "--detailed-exitcode").Expect(t, exitChanges).Output(), fault.named))
	assert.Assert(t, c.traffic(t) != nil, "there is traffic after %s, and commands that only read", fault.command)

	c.Apply(t)
	harness.Eventually(t, "traffic", func() error { return c.traffic(t) })
	c.Slipway(t, "status").OK(t)
}

// closedBesideNewerNft takes slipway's jump out of the last rare fault's chain, while kube-proxy's sets make the host's nft crash.
func (c *threeHosts) closedBesideNewerNft(t *testing.T) {
	assert.Assert(t, c.old.Exec(t, "nft", "list", "ruleset").Code != 0, "this nft does not crash")
	c.each([]networkFault{{"nft flush chain inet own forward", "table inet own drops"}}, c.repairedByNode)(t)
}

// checkNamesCauses breaks what no node can repair.
func (c *threeHosts) checkNamesCauses(t *testing.T) {
	assert.DeepEqual(t, c.failedChecks(t), map[string]string{})
	assert.Check(t, cmp.Regexp(`(?m)^ok +outside `, c.Slipway(t, "check").OK(t)))
	rule := func(hook, rule string) string {
		return fmt.Sprintf("nft 'table ip test { chain test { type filter hook %s priority 0; %s; }; }'", hook, rule)
	}
	for _, test := range []struct {
		command string
		want    map[string]string
	}{
		{rule("input", "udp dport 8472 drop"), map[string]string{
			"pod-to-pod": "between old and each of cp, new: UDP 8472", "service": "between old and", "dns": "old",
		}},
		{rule("input", "udp dport 8472 meta length > 1400 drop"), map[string]string{
			"large-packets": "between old and each of cp, new, but large ones do not: the path's MTU is below the 1500 of eth0",
		}},
		{rule("forward", "oifname eth0 drop"), map[string]string{"outside": "pods on old have no way out"}},
	} {
		c.old.Sh(t, test.command)
		got := c.failedChecks(t)
		assert.Check(t, cmp.Len(got, len(test.want)))
		for name, detail := range test.want {
			assert.Check(t, cmp.Contains(got[name], detail))
		}
		c.old.Sh(t, "nft delete table ip test")
	}

	c.kubectl.Run(t, "-n", "kube-system", "scale", "deployment/coredns", "--replicas=0").OK(t)
	c.kubectl.Run(t, "-n", "kube-system", "wait", "--for=delete", "pods", "-l", "k8s-app=kube-dns", "--timeout=2m").OK(t)
	assert.Check(t, cmp.Regexp("CoreDNS has no ready pod.*`slipway apply`", c.failedChecks(t)["dns"]))
	c.Apply(t)
	assert.DeepEqual(t, c.Check(t), allChecks)
}

// failedChecks returns the detail and the advice of each, by name.
func (c *threeHosts) failedChecks(t *testing.T) map[string]string {
	began := time.Now()
	result := c.Slipway(t, "check", "-o", "json")
	t.Logf("check exits %d after %s:\n%s", result.Code, time.Since(began).Round(100*time.Millisecond), result.Stderr)
	failed := map[string]string{}
	for _, check := range harness.Decode[struct{ Checks []kube.Result }](t, result.Stdout).Checks {
		if !check.OK {
			failed[check.Name] = check.Detail + "; " + check.Next
		}
	}
	assert.Check(t, cmp.Equal(result.Code == exitUnhealthy, len(failed) > 0))
	return failed
}

// TestProxyRulesUnderAnotherNetwork has no pod network at all, so it dials the API's Service from the node itself.
func TestProxyRulesUnderAnotherNetwork(t *testing.T) {
	runsIn(t, exhaustive)
	f := harness.NewOpenFleet(t, harness.HostSpec{Name: "alone"})
	h := f.Hosts[0]
	c := f.Cluster(t, f.Provider()+"network: {cni: none}\npools: [{name: all, roles: [control-plane, etcd, worker], hosts: "+harness.List(h)+"}]\n")
	c.Apply(t)
	service := harness.Get[corev1.Service](t, c.Kubectl(t), "service/kubernetes").Spec.ClusterIP
	dial := func() error { return h.Exec(t, "curl", "--insecure", "--max-time", "2", "https://"+service).Err() }
	harness.Eventually(t, "the Service", dial)

	h.Sh(t, "systemctl stop slipway-proxy-rules && nft flush ruleset")
	assert.Assert(t, dial() != nil)
	expectPrinted(t, c.Slipway(t, "status"), exitUnhealthy, "kube-proxy's rules are gone")
	c.Apply(t)
	harness.Eventually(t, "the Service, after apply", dial)

	h.Sh(t, "nft flush ruleset")
	harness.Eventually(t, "the Service, by the node's own repair", dial)
}
