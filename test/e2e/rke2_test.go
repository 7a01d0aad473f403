//go:build e2e

package e2e

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

var (
	rke2Releases = flag.String("rke2-releases", previousPackagedKubernetes+"+rke2r1 "+packagedKubernetes+"+rke2r1", "the two `releases` that TestRKE2Example runs, oldest first")
	rke2Bundle   = flag.String("rke2-bundle", "", "a `bundle` that holds them, in place of one with the stand-in")
)

const standIn = kubernetes + "+rke2r1"

type rke2Example struct {
	*onCloud
	nodes []string
}

// TestRKE2Example is the scenario that `make e2e-rke2` runs with real releases.
func TestRKE2Example(t *testing.T) {
	runsIn(t, full)
	site, releases, bundle := harness.NewRepository(t), strings.Fields(*rke2Releases), *rke2Bundle
	assert.Assert(t, cmp.Len(releases, 2))
	if bundle == "" {
		bundle = site.BundleRKE2(t, "cilium", releases...)
	}
	cloud := newHetzner(t)
	cloud.UseBundle(bundle)
	c := rke2Example{newOnCloud(t, cloud, exampleForContainers(t, cloud, releases[0])+`addons:
  - {name: shop, chart: {repo: '`+site.URL+`/charts', name: shop, version: 1.0.0, namespace: web, values: {password: none}}}
  - {name: base, manifests: [team.yaml], namespace: web, after: [shop]}
`), []string{"cp-1", "cp-2", "cp-3", "work-1", "batch-1"}}
	unpackInto(t, c.User, addonFiles)
	c.Write(t, "team.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: team}}")
	site.Publish(t, "charts", c.Path("shop"), "1.0.0")

	step := inOrder(t)
	step("create", c.create)
	step("scale", c.scale)
	step("replace the first server", c.replace)
	step("upgrade", func(t *testing.T) { c.upgrade(t, releases[0], releases[1]) })
	step("back up and restore", c.restore)
	step("destroy", c.destroy)
}

// exampleForContainers returns examples/rke2.yaml without its name and its presets.
func exampleForContainers(t *testing.T, cloud *harness.Cloud, release string) string {
	example, err := os.ReadFile("examples/rke2.yaml")
	assert.NilError(t, err)
	body := regexp.MustCompile(`(?s)(provider:.*)addons:`).FindStringSubmatch(string(example))[1]
	return strings.NewReplacer(
		"1.36.3+rke2r1", release, "rocky-9", "debian-13", "10.0.", strings.TrimSuffix(cloud.Network.Addr().String(), "0.0"),
		".ssh/id_ed25519", harness.KeyFile, "203.0.113.0/24", "0.0.0.0/0", "[80, 443]", "[30080]",
	).Replace(body)
}

func (c rke2Example) create(t *testing.T) {
	c.apply(t)
	c.expectBalanced(t)
	k := c.Kubectl(t)
	assert.NilError(t, k.Ready(t, c.nodes...))
	assert.Check(t, cmp.Regexp(`^batch dedicated .*\.1\.10$`, k.Run(t, "get", "node/batch-1", "node/cp-1", "-o",
		`jsonpath={.items[0].metadata.labels.tier} {.items[0].spec.taints[*].key} {.items[1].status.addresses[?(@.type=="InternalIP")].address}`).OK(t)))
	assert.Check(t, cmp.Contains(c.Helm(t, "--kubeconfig", k.Config, "list", "-n", "web").OK(t), "shop-1.0.0"))
	k.Run(t, "get", "-n", "web", "configmap/team").OK(t)
	c.check(t)
	c.expectClosed(t, "cp-1", kubeletPort)

	token := c.Slipway(t, "output", "joinToken").OK(t)
	assert.Check(t, cmp.Equal(token, c.SSH(t, "cp-2", "cat /var/lib/rancher/rke2/server/agent-token").OK(t)))
	assert.Check(t, !strings.Contains(c.run(t, "output", "-o", "json").OK(t), token))
}

func (c rke2Example) scale(t *testing.T) {
	c.Edit(t, harness.File, "count: 1, type", "count: 2, type")
	c.apply(t)
	assert.NilError(t, c.Kubectl(t).Ready(t, append(c.nodes, "work-2")...))
	c.Edit(t, harness.File, "count: 2, type", "count: 1, type")
	c.apply(t, "--allow-remove", "work-2")
	assert.NilError(t, c.Kubectl(t).Ready(t, c.nodes...))
	// A drain needs a second worker that takes any pod.
	c.Edit(t, harness.File, `["dedicated=batch:NoSchedule"]`, "[]")
	c.apply(t)
}

func (c rke2Example) replace(t *testing.T) {
	load, before := c.StartLoad(t, "work-1"), c.serverID(t, "cp-1")
	c.run(t, "replace", "cp-1", "--yes").OK(t)
	load.Finish(t)
	c.ExpectSettled(t)
	assert.Check(t, c.serverID(t, "cp-1") != before)
	assert.NilError(t, c.Kubectl(t).Ready(t, c.nodes...))
	c.run(t, "status").OK(t)
	// Without it, the new machine would found a second cluster.
	c.SSH(t, "cp-1", "grep -r '^server: ' /etc/rancher/rke2").OK(t)
}

func (c rke2Example) upgrade(t *testing.T, from, to string) {
	load := c.StartLoad(t, "work-1")
	c.Edit(t, harness.File, from, to)
	c.apply(t)
	load.Finish(t)
	upstream, _, _ := strings.Cut(to, "+")
	versions := c.Kubectl(t).Run(t, "get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}").OK(t)
	assert.Check(t, cmp.Equal(strings.Count(versions, "v"+upstream), len(c.nodes)), versions)
}

func (c rke2Example) restore(t *testing.T) {
	backup := &backedUp{Cluster: c.Cluster}
	backup.backUp(t)
	c.Kubectl(t).Run(t, "delete", "secret", "kept").OK(t)
	backup.restore(t, "good.backup")
	assert.Equal(t, backup.identity(t), backup.objects)
	assert.NilError(t, c.Kubectl(t).Ready(t, c.nodes...))
	c.check(t)
}

func (c rke2Example) destroy(t *testing.T) {
	secrets, _ := keyPieces(c.SSH(t, "cp-1", "cd /var/lib/rancher/rke2/server/tls && cat server-ca.key service.key etcd/peer-ca.key").OK(t))
	for line := range strings.Lines(c.SSH(t, "cp-1", "cd /var/lib/rancher/rke2/server && cat token agent-token").OK(t)) {
		secrets = append(secrets, strings.TrimSpace(line[strings.LastIndex(line, ":")+1:]))
	}
	c.destroyHiding(t, secrets)
}
