//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/test/harness"
)

const pkiDir = "/etc/kubernetes/pki/"

func (c *ha) secretsAtRest(t *testing.T) {
	canary := "canary-" + harness.Unique()
	stored := func(key string) string {
		return c.SSH(t, "cp-2", "etcdctl", "--endpoints", "https://127.0.0.1:2379", "--cacert", pkiDir+"etcd/ca.crt",
			"--cert", pkiDir+"etcd/server.crt", "--key", pkiDir+"etcd/server.key", "get", "--print-value-only", key).OK(t)
	}
	c.kubectl.Run(t, "create", "secret", "generic", "canary", "--from-literal", "value="+canary).OK(t)
	c.kubectl.Run(t, "create", "configmap", "canary", "--from-literal", "value="+canary).OK(t)

	// The ConfigMap shows that this way of reading would find plaintext.
	assert.Assert(t, cmp.Contains(stored("/registry/configmaps/default/canary"), canary))
	secret := stored("/registry/secrets/default/canary")
	assert.Assert(t, strings.HasPrefix(secret, "k8s:enc:secretbox:v1:"), "%q", secret)
	assert.Assert(t, !strings.Contains(secret, canary), "%q", secret)
	assert.Equal(t, string(harness.Get[corev1.Secret](t, c.kubectl, "secret/canary").Data["value"]), canary)
}

// strangers pairs each refusal with the same request under the right certificate.
func (c *ha) strangers(t *testing.T) {
	request := func(url, ca, identity string) harness.Result {
		argv := []string{"curl", "-sS", "--http1.1", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", "--cacert", pkiDir + ca, url}
		if identity != "" {
			argv = append(argv, "--cert", pkiDir+identity+".crt", "--key", pkiDir+identity+".key")
		}
		return c.SSH(t, "cp-1", argv...)
	}
	nodes := c.Outputs(t).Nodes

	for _, port := range []string{"2379", "2380"} {
		etcd := "https://" + nodes[0].PrivateAddress + ":" + port + "/version"
		assert.Equal(t, request(etcd, "etcd/ca.crt", "etcd/server").OK(t), "200")
		// The second certificate is a good one, but from the cluster's CA.
		for _, identity := range []string{"", "apiserver-kubelet-client"} {
			refused := request(etcd, "etcd/ca.crt", identity)
			assert.Assert(t, refused.Code != 0 && refused.Stdout == "000", "port %s answered %q: %s", port, identity, refused.Output())
		}
	}

	kubelet := "https://" + nodes[len(nodes)-1].PrivateAddress + ":10250/pods"
	assert.Equal(t, request(kubelet, "ca.crt", "apiserver-kubelet-client").OK(t), "200")
	assert.Equal(t, request(kubelet, "ca.crt", "").OK(t), "401")
	assert.Equal(t, request(kubelet, "ca.crt", "kube-proxy").OK(t), "403")
}

func (c *ha) keysOnWorkers(t *testing.T) {
	caKey := c.SSH(t, "cp-1", "cat", pkiDir+"ca.key").OK(t)
	own := []string{pkiDir + "kube-proxy.key", pkiDir + "kubelet.key"}
	for _, node := range workers {
		found := strings.Fields(c.SSH(t, node, "grep", "-rlI", "-e", "-----BEGIN .*PRIVATE KEY-----",
			"/etc", "/home", "/opt", "/root", "/tmp", "/usr/local", "/var").OK(t))
		slices.Sort(found)
		assert.DeepEqual(t, found, append(own, "/etc/ssh/ssh_host_ed25519_key"))
		for _, path := range own {
			assert.Assert(t, c.SSH(t, node, "cat", path).OK(t) != caKey, "%s on %s is the CA's key", path, node)
		}
	}
}
