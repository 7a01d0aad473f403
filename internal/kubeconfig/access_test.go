package kubeconfig

import (
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/pki"
)

func access(cluster, user string) Access {
	return Access{
		Cluster: cluster, Server: "https://[fd00::10]:6443", CA: "CA of " + cluster, User: user,
		Credentials: pki.Pair{Cert: "cert of " + user, Key: "key for " + cluster},
	}
}

func TestYAMLIsEnoughForAClient(t *testing.T) {
	data, err := access("demo", "admin").YAML()
	assert.NilError(t, err)
	client, err := clientcmd.RESTConfigFromKubeConfig(data)
	assert.NilError(t, err)
	assert.Equal(t, client.Host, "https://[fd00::10]:6443")
	assert.Equal(t, string(client.CAData), "CA of demo")
	assert.Equal(t, string(client.CertData), "cert of admin")
	assert.Equal(t, string(client.KeyData), "key for demo")
}

func TestContext(t *testing.T) {
	assert.Equal(t, access("demo", "admin").Context(), "demo")
	assert.Equal(t, access("demo", "ann").Context(), "ann@demo")
}

func TestDefaultPath(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	const sep = string(filepath.ListSeparator)
	for value, want := range map[string]string{
		"":                    filepath.Join(home, ".kube", "config"),
		"a" + sep + "b":       "a",
		sep + "b" + sep + "c": "b",
	} {
		t.Setenv("KUBECONFIG", value)
		assert.Equal(t, DefaultPath(), want)
	}
}
