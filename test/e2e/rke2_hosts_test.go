//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

type rke2Hosts struct {
	*backedUp
	fleet *harness.Fleet
}

// TestRKE2OnHosts gives each role a host of its own.
func TestRKE2OnHosts(t *testing.T) {
	runsIn(t, exhaustive)
	site := harness.NewRepository(t)
	f := harness.NewFleet(t, harness.HostSpec{Name: "db"}, harness.HostSpec{Name: "api"}, harness.HostSpec{Name: "work", OS: harness.Debian12})
	f.UseBundle(site.BundleRKE2(t, "canal", standIn))
	var before []harness.Snapshot
	for _, h := range f.Hosts {
		before = append(before, h.Snapshot(t))
	}
	c := rke2Hosts{fleet: f, backedUp: &backedUp{hidden: true, Cluster: f.Cluster(t, f.Provider()+`artifacts: {mirror: '`+f.Relay(t, site).URL+`'}
kubernetes: {distribution: rke2, version: `+standIn+`}
pools:
  - {name: db, roles: [etcd], hosts: `+harness.List(f.Hosts[0])+`}
  - {name: api, roles: [control-plane], hosts: `+harness.List(f.Hosts[1])+`}
  - {name: work, roles: [worker], hosts: `+harness.List(f.Hosts[2])+`}
  - {name: extra, roles: [worker], count: 0}
`)}}
	step := inOrder(t)
	step("create, killed half way", func(t *testing.T) {
		run := c.Begin(t, "apply", "--yes")
		run.AwaitStep(t, "done", "node/db/rke2-server")
		run.Kill(t)
		c.Apply(t)
		assert.DeepEqual(t, c.Check(t), allChecks)
	})
	step("settings that it dies of", c.badSettings)
	step("tuning", c.tune)
	step("renew", c.renew)
	step("a worker joins by itself", c.join)
	step("back up", c.backUp)
	step("destroy", func(t *testing.T) {
		c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
		for i, snapshot := range before {
			// The stand-in's pod network made this name up, and slipway knows only the real ones' names.
			f.Hosts[i].ExpectUnchanged(t, snapshot, "nft table ip rke2")
		}
	})
	step("restore onto blank hosts", func(t *testing.T) {
		c.restore(t, "good.backup")
		assert.Equal(t, c.identity(t), c.objects)
	})
}

func (c rke2Hosts) badSettings(t *testing.T) {
	file := c.Read(t, harness.File)
	c.Edit(t, harness.File, "distribution: rke2", "distribution: rke2, extraArgs: {apiServer: {no-such-flag: x}}")
	c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "no-such-flag")
	c.Write(t, harness.File, file)
	c.Edit(t, harness.File, "roles: [worker], hosts", "roles: [worker], files: [{path: /etc/rancher/rke2/config.yaml.d/90.yaml, content: 'no-such-key: x'}], hosts")
	c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "the journal of rke2-agent.service", "no-such-key")
	c.Write(t, harness.File, file)
	c.Apply(t)
}

func (c rke2Hosts) tune(t *testing.T) {
	file := c.Read(t, harness.File)
	configs := func() string {
		return c.kubectl(t).Run(t, "get", "-A", "helmchartconfigs", "-o", "jsonpath={range .items[*]}{.metadata.name} {.spec.valuesContent}{end}").OK(t)
	}
	c.Edit(t, harness.File, "distribution: rke2", "distribution: rke2, bundled: {rke2-coredns: {values: {replicaCount: 3}}}")
	c.Write(t, harness.File, c.Read(t, harness.File)+"addons: [{name: metrics, preset: metrics-server, values: {replicas: 2}}]\n")
	c.Apply(t)
	assert.Check(t, cmp.Equal(configs(), "rke2-coredns replicaCount: 3\nrke2-metrics-server replicas: 2"))
	c.Write(t, harness.File, file)
	c.Apply(t)
	assert.Check(t, cmp.Equal(configs(), ""))
}

func (c rke2Hosts) renew(t *testing.T) {
	certificates := func() (all []string) {
		for _, h := range c.fleet.Hosts {
			all = append(all, h.Sh(t, "cat /var/lib/rancher/rke2/agent/client-kubelet.crt"))
		}
		return all
	}
	before := certificates()
	c.Slipway(t, "certs", "renew", "--yes").OK(t)
	for i, certificate := range certificates() {
		assert.Check(t, certificate != before[i], c.fleet.Hosts[i].Name)
	}
	c.ExpectSettled(t)
	c.Slipway(t, "status").OK(t)
}

func (c rke2Hosts) join(t *testing.T) {
	data := c.Slipway(t, "userdata", "--pool", "extra").OK(t)
	t.Logf("the user data takes %d bytes", len(data))
	worker := c.fleet.Add(t, harness.HostSpec{Name: "newcomer", UserData: data})[0]
	worker.AwaitCloudInit(t).OK(t)
	c.Apply(t)
	assert.Check(t, cmp.Contains(c.Slipway(t, "output", "hostKeys").OK(t), worker.HostKey(t)))
	assert.NilError(t, c.kubectl(t).Ready(t, "db", "api", "work", "newcomer"))
	assert.DeepEqual(t, c.Check(t), allChecks)
}

func TestRKE2OnOneNode(t *testing.T) {
	runsIn(t, quick)
	bundle := harness.NewRepository(t).BundleRKE2(t, "canal", standIn)
	c := &backedUp{Cluster: harness.NewCluster(t, "provider: {local: {}}\nkubernetes: {distribution: rke2}\n")}
	c.UseBundle(bundle)
	c.Apply(t)
	assert.DeepEqual(t, c.Check(t), oneNodeChecks)
	for _, kind := range []string{"ca", "service-account"} {
		c.Slipway(t, "rotate", kind, "--yes").Expect(t, exitRefused, "RKE2 keeps")
	}
	step := inOrder(t)
	step("rotate the encryption key", onlyFrom(full, func(t *testing.T) {
		c.kubectl(t).Run(t, "create", "secret", "generic", "older", "--from-literal=word=before").OK(t)
		status := func() string { return c.SSH(t, "node-1", "rke2 secrets-encrypt status").OK(t) }
		before := status()
		c.Slipway(t, "rotate", "encryption-key", "--yes").OK(t)
		assert.Check(t, status() != before && strings.Contains(status(), "reencrypt_finished"))
		assert.Check(t, cmp.Contains(c.identity(t), "YmVmb3Jl"))
		c.ExpectSettled(t)
	}))
	step("reboot", onlyFrom(exhaustive, func(t *testing.T) {
		c.SSH(t, "node-1", "touch /run/before-reboot").OK(t)
		c.Slipway(t, "reboot", "--yes").OK(t)
		c.SSH(t, "node-1", "test ! -e /run/before-reboot").OK(t)
		c.ExpectSettled(t)
	}))
	step("the first server never starts empty", onlyFrom(full, func(t *testing.T) {
		const db = "/var/lib/rancher/rke2/server/db"
		onNode := func(script string) harness.Result { return c.SSH(t, "node-1", script) }
		onNode("systemctl stop rke2-server && sh /etc/slipway/rke2/end.sh pods etcd").OK(t)
		onNode("mv " + db + " " + db + ".away").OK(t)

		onNode("systemctl start rke2-server").Expect(t, 1)
		onNode("journalctl --sync && journalctl --grep 'etcd will not start empty'").OK(t)
		onNode("test ! -e " + db).OK(t)

		onNode("mv -T " + db + ".away " + db).OK(t)
		awaitHealth(t, c.Cluster)
	}))
	step("one server to three and back", onlyFrom(exhaustive, func(t *testing.T) {
		c.Write(t, harness.File, c.Read(t, harness.File)+"pools: [{name: node, roles: [control-plane, etcd, worker], count: 3}]\n")
		c.Apply(t)
		assert.NilError(t, c.kubectl(t).Ready(t, "node-1", "node-2", "node-3"))
		c.Edit(t, harness.File, "count: 3", "count: 1")
		c.Apply(t, "--allow-remove", "node-2,node-3")
		c.Slipway(t, "status").OK(t)
	}))
}
