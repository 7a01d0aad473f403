//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

const (
	theirRepository = "https://git.example.com/theirs.git"
	ourRepository   = "https://git.example.com/ours.git"
	rootSyncName    = "rootsync/" + configSyncNamespace + "/root-sync"
)

// TestSafetyTakeover points slipway at a cluster in which somebody else has installed things under the same names.
func TestSafetyTakeover(t *testing.T) {
	runsIn(t, full)
	c := &stocked{Cluster: harness.NewCluster(t, "provider: {local: {}}\nkubernetes: {version: "+kubernetes+"}\n")}
	c.Apply(t)
	c.k = c.Kubectl(t)
	unpackInto(t, c.User, gkeFiles)
	c.k.Run(t, "apply", "-f", c.Path("config-sync-manifest.yaml")).OK(t)
	c.k.Run(t, "wait", "--for", "condition=Established", "crd/rootsyncs.configsync.gke.io").OK(t)
	startSyncController(t, c.k).become(finalizing)

	t.Run("a fleet's Config Sync", c.fleetManaged)
	t.Run("another RootSync", c.foreignRootSync)
	t.Run("a RootSync that appears after the plan", c.lateRootSync)
	t.Run("another Helm release", c.foreignRelease)
}

// teammate has a file of their own for the cluster.
func (c *stocked) teammate(t *testing.T, name, body string) *stocked {
	g := c.guest(t, name, fmt.Sprintf("apiVersion: slipway/v1\nname: %s\nprovider: {kubeconfig: {path: '%s'}}\n%s", name, c.Path(c.k.Config), body))
	unpackInto(t, g.User, gkeFiles)
	g.Env = append(g.Env, "TOKEN=CANARY-ours")
	return g
}

const syncOurs = "gitops: {engine: config-sync, repo: '" + ourRepository + "', branch: main, " +
	"manifest: config-sync-manifest.yaml, auth: {token: {env: TOKEN}}}\n"

// syncTheirs makes the RootSync and its Secret as somebody else would.
func (c *stocked) syncTheirs(t *testing.T) {
	c.Write(t, "theirs.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: git-creds}, stringData: {token: CANARY-theirs}}
---
{apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: {name: root-sync}, spec: {git: {repo: '`+theirRepository+`', auth: token}}}`)
	c.k.Run(t, "-n", configSyncNamespace, "create", "-f", c.Path("theirs.yaml")).OK(t)
}

func (c *stocked) stopSyncing(t *testing.T) {
	c.k.Run(t, "-n", configSyncNamespace, "delete", "--ignore-not-found", "rootsync/root-sync", "secret/git-creds").OK(t)
	c.k.Run(t, "-n", configSyncNamespace, "set", "env", "deployment/reconciler-manager", "CLUSTER_NAME-").OK(t)
}

func (c *stocked) expectTheirSync(t *testing.T) {
	t.Helper()
	assert.Check(t, cmp.Equal(c.field(t, configSyncNamespace, "rootsync/root-sync", ".spec.git.repo"), theirRepository))
	assert.Check(t, cmp.Equal(c.field(t, configSyncNamespace, "secret/git-creds", ".data.token"), "Q0FOQVJZLXRoZWlycw=="))
}

func (c *stocked) fleetManaged(t *testing.T) {
	c.syncTheirs(t)
	defer c.stopSyncing(t)
	c.k.Run(t, "-n", configSyncNamespace, "annotate", "rootsync/root-sync", "configmanagement.gke.io/managed-by-hub=true").OK(t)
	g := c.teammate(t, "fleet", syncOurs)
	g.run(t, "apply", "--yes", "--allow-remove", "addon/gitops-sync").Expect(t, exitRefused, "fleet manages Config Sync")
	c.expectTheirSync(t)
}

func (c *stocked) foreignRootSync(t *testing.T) {
	c.syncTheirs(t)
	defer c.stopSyncing(t)
	g := c.teammate(t, "second", syncOurs)
	refused := g.run(t, "apply", "--yes").Expect(t, exitRefused, "takes over", "--allow-remove", rootSyncName)
	assert.Check(t, cmp.Contains(refused.Output(), "git.example.com/theirs"))
	g.run(t, "apply", "--yes", "--allow-remove", rootSyncName).Expect(t, exitRefused, "secret/"+configSyncNamespace+"/git-creds")
	c.expectTheirSync(t)

	g.apply(t, "--allow-remove", "addon/gitops-sync")
	assert.Check(t, cmp.Equal(c.field(t, configSyncNamespace, "rootsync/root-sync", ".spec.git.repo"), ourRepository))
	// Consent is asked for once.
	g.Edit(t, harness.File, "branch: main", "branch: next")
	g.apply(t)
	g.expectUnsaid(t, "CANARY")
}

func (c *stocked) lateRootSync(t *testing.T) {
	defer c.stopSyncing(t)
	// The sync follows an add-on that is not healthy until the test says so.
	g := c.teammate(t, "late", syncOurs+"addons: [{name: gate, manifests: [gate.yaml]}]\n")
	g.Write(t, "gate.yaml", "{apiVersion: batch/v1, kind: Job, metadata: {name: gate}, spec: {template: {spec: "+
		"{restartPolicy: Never, nodeSelector: {gate: open}, containers: [{name: a, command: ['true'], image: '"+
		c.field(t, configSyncNamespace, "deployment/reconciler-manager", ".spec.template.spec.containers[0].image")+"'}]}}}}")
	run := g.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "start", "addon/gate")
	c.syncTheirs(t)
	c.k.Run(t, "label", "node/node-1", "gate=open").OK(t)
	result := run.Wait()
	assert.Check(t, result.Code != 0)
	assert.Check(t, cmp.Contains(result.Output(), "the plan did not show this"))
	c.expectTheirSync(t)
	g.run(t, "apply", "--yes").Expect(t, exitRefused, rootSyncName)
}

func (c *stocked) foreignRelease(t *testing.T) {
	g := c.teammate(t, "charts", "addons: [{name: shop, chart: {path: shop, namespace: default, values: {owner: ours}}}]\n")
	g.Write(t, "shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	g.Write(t, "shop/templates/owner.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\ndata:\n  owner: {{ .Values.owner }}\n")
	g.Helm(t, "--kubeconfig", c.Path(c.k.Config), "install", "shop", g.Path("shop"), "--set", "owner=theirs").OK(t)
	g.run(t, "apply", "--yes").Expect(t, exitRefused, "--allow-remove release/default/shop")
	assert.Check(t, cmp.Equal(c.field(t, "default", "configmap/shop", ".data.owner"), "theirs"))

	g.apply(t, "--allow-remove", "release/default/shop")
	g.Edit(t, harness.File, "owner: ours", "owner: still-ours")
	g.apply(t)
	assert.Check(t, cmp.Equal(c.field(t, "default", "configmap/shop", ".data.owner"), "still-ours"))
}
