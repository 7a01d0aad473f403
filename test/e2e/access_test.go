//go:build e2e

package e2e

import (
	"crypto/tls"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	authv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/test/harness"
)

func (c *ha) hostKeys(t *testing.T) {
	var served []string
	distinct := map[string]bool{}
	for _, node := range c.Outputs(t).Nodes {
		line := c.Run(t, "ssh-keyscan", "-T", "60", node.Address).OK(t)
		assert.Equal(t, line, node.Address+" "+node.HostKey)
		served, distinct[node.HostKey] = append(served, line), true
	}
	assert.Equal(t, len(distinct), len(allNodes))
	assert.Equal(t, c.Slipway(t, "output", "hostKeys").OK(t), strings.Join(served, "\n"))
}

func (c *ha) lesserKubeconfig(t *testing.T) {
	earliest := time.Now().Truncate(time.Second).Add(time.Hour)
	ana := c.Kubectl(t, "--user", "ana", "--group", "readers", "--ttl", "1h")
	latest := time.Now().Add(time.Hour)

	who := harness.Decode[authv1.SelfSubjectReview](t, ana.Run(t, "auth", "whoami", "-o", "json").OK(t)).Status.UserInfo
	assert.Equal(t, who.Username, "ana")
	assert.DeepEqual(t, who.Groups, []string{"readers", "system:authenticated"})

	ana.Run(t, "get", "pods").Expect(t, 1, "Forbidden")
	c.kubectl.Run(t, "create", "rolebinding", "readers", "--clusterrole", "view", "--group", "readers").OK(t)
	harness.Eventually(t, "the binding to take effect", func() error { return ana.Run(t, "get", "pods").Err() })
	ana.Run(t, "get", "secrets").Expect(t, 1, "Forbidden")

	config, err := clientcmd.LoadFromFile(c.Path(ana.Config))
	assert.NilError(t, err)
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	pair, err := tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData)
	assert.NilError(t, err)
	end := pair.Leaf.NotAfter
	assert.Assert(t, !end.Before(earliest) && !end.After(latest), "valid until %s", end)
}

func (c *ha) merge(t *testing.T) {
	const path = ".kube/config"
	c.Write(t, path, `apiVersion: v1
kind: Config
current-context: one
clusters:
  - {name: one, cluster: {server: "https://one.test"}}
  - {name: two, cluster: {server: "https://two.test"}}
users:
  - {name: one, user: {token: first}}
  - {name: two, user: {token: second}}
contexts:
  - {name: one, context: {cluster: one, user: one, namespace: shop}}
  - {name: two, context: {cluster: two, user: two}}
`)
	before, err := clientcmd.LoadFromFile(c.Path(path))
	assert.NilError(t, err)
	c.Slipway(t, "kubeconfig", "--merge").OK(t)
	c.Slipway(t, "kubeconfig", "--merge").OK(t)

	after, err := clientcmd.LoadFromFile(c.Path(path))
	assert.NilError(t, err)
	assert.DeepEqual(t, slices.Sorted(maps.Keys(after.Contexts)), []string{c.Name, "one", "two"})
	for _, name := range []string{"one", "two"} {
		assert.DeepEqual(t, after.Clusters[name], before.Clusters[name])
		assert.DeepEqual(t, after.AuthInfos[name], before.AuthInfos[name])
		assert.DeepEqual(t, after.Contexts[name], before.Contexts[name])
	}
	info, err := os.Stat(c.Path(path))
	assert.NilError(t, err)
	assert.Equal(t, info.Mode(), os.FileMode(0o600))
	assert.Equal(t, c.Run(t, c.kubectl.Program, "get", "node", "cp-1", "-o", "name").OK(t), "node/cp-1")
}
