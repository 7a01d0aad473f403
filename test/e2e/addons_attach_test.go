//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// guest is another user, who knows the cluster only by its API.
func (c *stocked) guest(t *testing.T, name, file string) *stocked {
	g := &stocked{Cluster: &harness.Cluster{User: harness.NewUser(t), Name: name}, site: c.site, k: c.k}
	g.Write(t, harness.File, file)
	return g
}

func (c *stocked) attach(t *testing.T) {
	g := c.guest(t, "team", `apiVersion: slipway/v1
name: team
provider: {kubeconfig: {path: kubeconfig, context: real}}
addons:
  - {name: base, manifests: [base.yaml]}
  - {name: shop, chart: {path: shop, namespace: team, values: {kind: true, password: {file: password}}}}
`)
	unpackInto(t, g.User, addonFiles)
	g.Write(t, "password", "CANARY-file\n")
	g.Write(t, "base.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: team}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: empty}}\n")

	c.k.Run(t, "create", "clusterrolebinding", "team", "--clusterrole", "cluster-admin", "--serviceaccount", "default:default").OK(t)
	token, admin := c.k.Run(t, "create", "token", "default").OK(t), c.k.REST(t)
	g.Write(t, "credential.json", fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, token))
	g.Write(t, "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: other
clusters: [{name: real, cluster: {server: '%s', certificate-authority-data: %s}}, {name: other, cluster: {server: 'https://127.0.0.1:1'}}]
contexts: [{name: real, context: {cluster: real, user: plugin}}, {name: other, context: {cluster: other}}]
users: [{name: plugin, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: cat, args: [credential.json], interactiveMode: Never}}}]
`, admin.Host, base64.StdEncoding.EncodeToString(admin.CAData)))

	g.apply(t)
	assert.DeepEqual(t, c.releases(t, "team"), []string{"shop-0.0.0 deployed"})
	assert.Check(t, cmp.Contains(g.run(t, "status").OK(t), "shop"))
	for _, command := range [][]string{{"ssh", "node-1"}, {"kubeconfig"}, {"backup", "--out", "backup"}, {"reboot", "node-1"}} {
		g.run(t, command...).Expect(t, exitInvalid, "machines", "next: ")
	}

	// The cluster's own file does not take the guest's add-ons for its own.
	c.ExpectSettled(t)

	assert.NilError(t, os.RemoveAll(g.Path(".slipway")))
	g.run(t, "apply", "--yes").Expect(t, exitRefused, "from another state", "slipway recover")
	g.run(t, "recover", "--yes").OK(t)
	g.ExpectSettled(t)

	c.k.Run(t, "-n", "team", "create", "configmap", "stranger").OK(t)
	c.Write(t, "order.yaml", "{apiVersion: example.com/v1, kind: Order, metadata: {name: theirs}}")
	harness.Eventually(t, "a stranger's object of the chart's kind", func() error { return c.k.Run(t, "create", "-f", "order.yaml").Err() })
	assert.Check(t, cmp.Contains(g.run(t, "destroy", "--confirm", "team").Expect(t, 0).Output(), "Namespace team is kept, because it holds ConfigMap team/stranger"))
	assert.Check(t, cmp.Len(c.releases(t, "team"), 0))
	for object, stays := range map[string]bool{
		"configmap/stranger": true, "order/theirs": true, "namespace/widgets": true, "deployment/shop": false, "namespace/empty": false,
	} {
		assert.Check(t, cmp.Equal(c.has(t, "team", object), stays), object)
	}
	g.expectUnsaid(t, "CANARY", token)
}
