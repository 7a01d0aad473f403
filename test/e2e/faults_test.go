//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/test/harness"
)

var (
	faultSeed  = flag.Int("fault-seed", 1, "picks the sample of faults, and the places of mishaps")
	faultEvery = flag.Int("fault-every", 1, "with -full, use only one fault point in `n`")
)

type faulty struct {
	harness.Faults
	ca string
}

func newFaulty(t *testing.T, distribution, version string, every int) *faulty {
	c := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+version+`}
pools:
  - {name: cp, count: 3, roles: [control-plane, etcd, worker]}
  - {name: work, count: 0, roles: [worker]}
`)
	return &faulty{Faults: harness.Faults{Cluster: c, Seed: *faultSeed, Every: every, Console: c.Console}}
}

// TestFaultSample is the part that make test runs.
func TestFaultSample(t *testing.T) {
	runsIn(t, quick)
	c := newFaulty(t, "plain", kubernetes, 8)
	step := inOrder(t)
	step("create", c.create)
	c.Every = 2
	step("destroy", c.destroy)
}

func TestFaults(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newFaulty(t, distribution, previousKubernetes, *faultEvery)
		c.Mishaps = harness.Mishaps()
		// With a pattern that leaves it out, the cluster is made without faults.
		if t.Run("create", c.create); c.ca == "" && !t.Failed() {
			c.Apply(t)
			c.ca = c.Outputs(t).CACertificate
		}
		assert.Assert(t, !t.Failed())
		step := inOrder(t)
		grow := strings.NewReplacer("count: 3", "count: 4", "count: 0", "count: 1")
		step("scale up", func(t *testing.T) { c.edit(t, grow) })
		step("scale down", func(t *testing.T) {
			// This changes nothing unless the pattern left out scaling up.
			c.Write(t, harness.File, grow.Replace(c.Read(t, harness.File)))
			c.Apply(t)
			c.edit(t, strings.NewReplacer("count: 4", "count: 3", "count: 1", "count: 0"), "--allow-remove", "cp-4,work-1")
		})
		step("replace", c.replace)
		step("upgrade", c.upgrade)
		for _, kind := range []string{"ca", "service-account", "encryption-key"} {
			step("rotate "+kind, func(t *testing.T) { c.rotate(t, kind) })
		}
		step("add-ons", c.addons)
		step("restore", c.restore)
		step("destroy", c.destroy)
	}, needFullBundle)
}

// TestFaultsOnHosts covers the steps that only borrowed machines have.
func TestFaultsOnHosts(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		f := harness.NewFleet(t, harness.HostSpec{Name: "cp"})
		h := f.Hosts[0]
		before := h.Snapshot(t)
		c := harness.Faults{Seed: *faultSeed, Every: *faultEvery, Console: func(string) *harness.Host { return h }, Cluster: f.Cluster(t, f.Provider()+
			"kubernetes: {distribution: "+distribution+"}\npools: [{name: all, roles: [control-plane, etcd, worker], hosts: "+harness.List(h)+"}]\n")}
		c.Chain(t, "apply", "--yes")
		c.ExpectSettled(t)
		assert.DeepEqual(t, c.Check(t), oneNodeChecks)
		c.Chain(t, "destroy", "--confirm", c.Name)
		h.ExpectUnchanged(t, before)
	})
}

// underWrites chains the command while a client writes.
func (c *faulty) underWrites(t *testing.T, args ...string) {
	load := c.StartWrites(t)
	c.converge(t, args...)
	awaitHealth(t, c.Cluster)
	load.Finish(t)
}

func (c *faulty) converge(t *testing.T, args ...string) {
	if recovering := c.Chain(t, append(args, "--yes")...); !recovering {
		assert.Check(t, c.Slipway(t, "status").Err(), "the command succeeded before the cluster was healthy")
	}
}

func (c *faulty) create(t *testing.T) {
	c.converge(t, "apply")
	c.ca = c.Outputs(t).CACertificate
	c.expectHealthy(t)
}

func (c *faulty) edit(t *testing.T, edits *strings.Replacer, flags ...string) {
	c.Write(t, harness.File, edits.Replace(c.Read(t, harness.File)))
	c.underWrites(t, append([]string{"apply"}, flags...)...)
	c.expectHealthy(t)
}

func (c *faulty) replace(t *testing.T) {
	c.SSH(t, "cp-1", "touch /root/old").OK(t)
	c.underWrites(t, "replace", "cp-1")
	c.SSH(t, "cp-1", "test ! -e /root/old").OK(t)
	c.expectHealthy(t)
}

func (c *faulty) upgrade(t *testing.T) {
	c.edit(t, strings.NewReplacer(previousKubernetes, kubernetes))
	versions := c.Kubectl(t).Run(t, "get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}").OK(t)
	assert.Check(t, cmp.Equal(strings.Count(versions, kubernetes), 3), versions)
}

func (c *faulty) rotate(t *testing.T, kind string) {
	c.Kubectl(t).Run(t, "create", "secret", "generic", kind, "--from-literal=word=before").OK(t)
	key := func() string {
		return c.SSH(t, "cp-2", "sha256sum", pkiDir+map[string]string{"ca": "ca.crt", "service-account": "sa.pub", "encryption-key": "encryption.yaml"}[kind]).OK(t)
	}
	before := key()
	c.underWrites(t, "rotate", kind)
	assert.Check(t, key() != before)
	assert.Check(t, cmp.Equal(c.Kubectl(t).Run(t, "get", "secret", kind, "-o", "jsonpath={.data.word}").OK(t), "YmVmb3Jl"))
	if kind == "ca" {
		c.ca = c.Outputs(t).CACertificate
	}
	c.expectHealthy(t)
}

func (c *faulty) addons(t *testing.T) {
	unpackInto(t, c.User, addonFiles)
	const entries = `addons:
  - {name: widgets, manifests: [widgets], namespace: widgets}
  - {name: shop, chart: {path: shop, namespace: shop, values: {password: none}}, after: [widgets]}
pools:`
	present := func() string {
		return c.Kubectl(t).Run(t, "get", "crds,deployments", "-A", "-o", "name").OK(t)
	}
	before := present()
	t.Run("install", func(t *testing.T) { c.edit(t, strings.NewReplacer("pools:", entries)) })
	assert.Check(t, cmp.Regexp("(?s)widgets.*shop", present()))
	t.Run("remove", func(t *testing.T) {
		c.edit(t, strings.NewReplacer(entries, "pools:"), "--allow-remove", "addon/widgets,addon/shop")
	})
	assert.Check(t, cmp.Equal(present(), before))
}

// restore has no writer, since it is meant to undo what is written.
func (c *faulty) restore(t *testing.T) {
	backup := &backedUp{Cluster: c.Cluster}
	backup.backUp(t)
	c.Kubectl(t).Run(t, "delete", "secret", "kept").OK(t)
	c.Chain(t, "restore", "good.backup", "--confirm", c.Name)
	c.expectHealthy(t)
	assert.Equal(t, backup.identity(t), backup.objects)
}

func (c *faulty) destroy(t *testing.T) {
	footprint := c.Footprint(t)
	c.Chain(t, "destroy", "--confirm", c.Name)
	assert.Check(t, cmp.Len(c.Remaining(t, footprint), 0))
	c.Slipway(t, "output").Expect(t, exitFailed, "has not been created")
}

func (c *faulty) expectHealthy(t *testing.T) {
	t.Helper()
	awaitHealth(t, c.Cluster)
	c.ExpectSettled(t)
	cfg, err := config.Load(c.Path(harness.File), nil, "")
	assert.NilError(t, err)
	names, containers, members := []string{}, []string{c.Container("lb")}, 0
	for _, n := range cfg.Nodes() {
		names, containers = append(names, n.Name), append(containers, c.Container(n.Name))
		if n.Has(config.Etcd) {
			members++
		}
		assert.Check(t, cmp.Equal(c.SSH(t, n.Name, "cat", pkiDir+"ca.crt").OK(t), strings.TrimSpace(c.ca)), "the CA on %s", n.Name)
		const leftovers = `find /etc /opt /usr/local /var/lib/slipway \( -name '.*.slipway-*' -o -path '/var/lib/slipway/previous/*' \) -print -prune`
		assert.Check(t, cmp.Equal(c.SSH(t, n.Name, leftovers).OK(t), ""), "left on %s", n.Name)
	}
	k := c.Kubectl(t)
	assert.NilError(t, k.Ready(t, names...))
	assert.Check(t, cmp.Equal(k.Run(t, "get", "nodes", "-o", "jsonpath={.items[*].spec.unschedulable}").OK(t), ""))
	scaling{c.Cluster}.expectMembers(t, fmt.Sprint(members))
	assert.Check(t, cmp.DeepEqual(c.Footprint(t).Containers, slices.Sorted(slices.Values(containers))))
	temporary, err := filepath.Glob(c.Path(".slipway/*/.*tmp*"))
	assert.Check(t, err == nil && len(temporary) == 0, "left beside the state: %q", temporary)
}
