//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/ops/join"
	"slipway/internal/report"
	"slipway/test/harness"
)

type joining struct {
	*harness.Cluster
	fleet  *harness.Fleet
	mirror *harness.Server
}

// TestJoin has workers join by themselves: through the nodes' own balancers on plain, and one control plane on kubeadm.
func TestJoin(t *testing.T) {
	eachDistribution(t, tiers{"plain": quick, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		fleet := harness.NewFleet(t, harness.HostSpec{Name: "first"})
		pools := "  - {name: cp, roles: [control-plane, etcd, worker], hosts: " + harness.List(fleet.Hosts[0]) + "}\n"
		if distribution == "plain" {
			pools += "  - {name: api, roles: [control-plane], hosts: " + harness.List(fleet.Add(t, harness.HostSpec{Name: "second"})...) + "}\n"
		}
		mirror := fleet.Mirror(t, kubernetes)
		c := joining{fleet: fleet, mirror: mirror, Cluster: fleet.Cluster(t, fleet.Provider()+
			"kubernetes: {distribution: "+distribution+", version: "+kubernetes+"}\n"+
			"artifacts: {mirror: '"+mirror.URL+"'}\npools:\n"+pools+
			"  - {name: extra, roles: [worker], count: 0, labels: {tier: batch, node-role.kubernetes.io/batch: ''}}\n")}
		c.Apply(t)
		c.expiredToken(t, distribution)
		worker := c.joinAndAdopt(t)
		if distribution == "plain" {
			c.forgetDeparted(t, worker)
			return
		}
		c.kubeadmJoinCommand(t, worker)
		c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
		assert.Equal(t, worker.Sh(t, "pgrep -a 'kubelet|containerd' || :; find /etc/kubernetes /var/lib/slipway /var/lib/containerd /usr/local/bin -type f 2>/dev/null || :"), "")
	})
}

func (c joining) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	_, kubectl := harness.Bundled(t, kubernetes, "kubectl")
	c.Run(t, "install", kubectl, "kubectl").OK(t)
	return c.Slipway(t, append([]string{"tunnel", "--", "./kubectl"}, args...)...).OK(t)
}

func (c joining) expiredToken(t *testing.T, distribution string) {
	data := c.Slipway(t, "userdata", "--pool", "extra", "--ttl", "1s").OK(t)
	late := c.fleet.Add(t, harness.HostSpec{Name: "late", UserData: data})[0]
	result := late.AwaitCloudInit(t)
	assert.Check(t, result.Code != 0, distribution)
	assert.Check(t, cmp.Contains(result.Stdout, "slipway: cannot join: the join token was refused; it expires at 20"))
	assert.Check(t, !c.mirror.Served(late, "kubelet"), "it downloaded before checking the token")
	late.Stop(t)
}

func (c joining) joinAndAdopt(t *testing.T) *harness.Host {
	data := c.Slipway(t, "userdata", "--pool", "extra").OK(t)
	t.Logf("the user data takes %d bytes", len(data))
	worker := c.fleet.Add(t, harness.HostSpec{Name: "Newcomer", UserData: data})[0]
	worker.AwaitCloudInit(t).OK(t)
	assert.Check(t, c.mirror.Served(worker, "kubelet"))
	assert.Check(t, cmp.Contains(c.kubectl(t, "get", "node", "newcomer", "-o", "jsonpath={.metadata.labels.tier} {.spec.taints[*].key}"), "batch slipway/unadopted"))
	status := harness.Decode[report.Status](t, c.Slipway(t, "status", "-o", "json").OK(t))
	assert.Check(t, cmp.Contains(status.Warnings, "newcomer has joined by itself; apply adopts it"))
	assert.Equal(t, status.Nodes[len(status.Nodes)-1].Address, worker.Address)

	c.Slipway(t, "rotate", "login-key", "--yes").Expect(t, exitRefused, "newcomer has joined by itself with the old key")
	c.Apply(t).Expect(t, 0, "node/newcomer/admit")
	assert.DeepEqual(t, c.Check(t), allChecks)
	assert.Equal(t, c.kubectl(t, "get", "nodes", "-l", "node-role.kubernetes.io/batch", "-o", "jsonpath={.items[*].metadata.name}{.items[*].spec.taints}"), "newcomer")
	assert.Equal(t, c.SSH(t, "newcomer", "find /var/lib/slipway /etc/systemd -path '*slipway*join*' -type f").OK(t), "")
	assert.Check(t, cmp.Contains(c.Slipway(t, "output", "hostKeys").OK(t), worker.Address+" "+worker.HostKey(t)))

	worker.Restart(t)
	harness.Eventually(t, "a healthy cluster", func() error { return c.Slipway(t, "status").Err() })
	c.ExpectSettled(t)
	return worker
}

func (c joining) forgetDeparted(t *testing.T, worker *harness.Host) {
	worker.Stop(t)
	c.Slipway(t, "plan").Expect(t, exitRefused, "newcomer", "kubectl delete node newcomer")
	c.kubectl(t, "delete", "node", "newcomer")
	assert.Check(t, cmp.Contains(c.Apply(t).Stdout, "no longer answers"))
	assert.Check(t, !strings.Contains(c.Slipway(t, "certs", "list").OK(t), "newcomer"))
}

// kubeadmJoinCommand runs as much of the printed command as a machine that is already a node can:
// discovery under the pin, and fetching the cluster's configuration with the token.
func (c joining) kubeadmJoinCommand(t *testing.T, worker *harness.Host) {
	token := harness.Decode[join.Token](t, c.Slipway(t, "join-token", "-o", "json").OK(t))
	assert.Check(t, cmp.Contains(c.SSH(t, "first", "kubeadm token list").OK(t), token.Token))
	line := strings.Replace(token.Command, "kubeadm join", "kubeadm join phase preflight --ignore-preflight-errors=all", 1)
	assert.Check(t, cmp.Contains(worker.Sh(t, line), "Reading configuration from"))
	wrong := strings.Replace(line, token.CAHash, "sha256:"+strings.Repeat("0", 64), 1)
	worker.Exec(t, "sh", "-c", wrong).Expect(t, 1, "none of the public keys")
}
