//go:build e2e

package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Kubectl is the stock client with one kubeconfig.
type Kubectl struct {
	user    *User
	Program string
	// Config is a path in the user's home folder. A client that goes through a tunnel has none.
	Config string

	argv []string
}

// Kubectl pairs the bundle's kubectl with what `slipway kubeconfig ARGS` prints.
func (c *Cluster) Kubectl(t testing.TB, args ...string) Kubectl {
	t.Helper()
	k := Kubectl{user: c.User, Program: c.installKubectl(t), Config: "kubeconfig-" + Unique()}
	k.argv = []string{k.Program, "--kubeconfig", k.Config}
	c.Write(t, k.Config, c.Slipway(t, append([]string{"kubeconfig"}, args...)...).OK(t))
	return k
}

// TunnelKubectl runs the bundle's kubectl under `slipway tunnel`, for a cluster behind a bastion.
func (c *Cluster) TunnelKubectl(t testing.TB) Kubectl {
	t.Helper()
	program := c.installKubectl(t)
	return Kubectl{user: c.User, Program: program, argv: c.argv("tunnel", "--", program)}
}

func (c *Cluster) installKubectl(t testing.TB) string {
	t.Helper()
	versions := c.Outputs(t).Versions
	version := versions.Kubernetes
	if versions.OfEdition() {
		version = BundledVersions(t, "").Kubernetes
	}
	program := c.Path("kubectl-" + version)
	if _, err := os.Stat(program); err != nil {
		_, path := Bundled(t, version, "kubectl")
		c.Run(t, "install", path, program).OK(t)
	}
	return program
}

// Run runs kubectl.
func (k Kubectl) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return k.user.Run(t, slices.Concat(k.argv, args)...)
}

// REST is the same access for client-go.
func (k Kubectl) REST(t testing.TB) *rest.Config {
	t.Helper()
	access, err := clientcmd.RESTConfigFromKubeConfig([]byte(k.user.Read(t, k.Config)))
	assert.NilError(t, err)
	access.QPS = -1
	return access
}

// Get returns the objects that `kubectl get ARGS` finds.
func Get[T any](t testing.TB, k Kubectl, args ...string) T {
	t.Helper()
	return Decode[T](t, k.Run(t, append([]string{"get", "-o", "json"}, args...)...).OK(t))
}

// Readiness says of each Node whether it is Ready.
func (k Kubectl) Readiness(t testing.TB) (map[string]bool, error) {
	t.Helper()
	result := k.Run(t, "get", "nodes", "-o", "json", "--request-timeout", "10s")
	if err := result.Err(); err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	assert.NilError(t, json.Unmarshal([]byte(result.Stdout), &nodes))
	ready := map[string]bool{}
	for _, node := range nodes.Items {
		ready[node.Name] = false
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				ready[node.Name] = condition.Status == corev1.ConditionTrue
			}
		}
	}
	return ready, nil
}

// Ready returns nil if the cluster has exactly these Nodes and all are Ready.
func (k Kubectl) Ready(t testing.TB, nodes ...string) error {
	t.Helper()
	want := map[string]bool{}
	for _, name := range nodes {
		want[name] = true
	}
	got, err := k.Readiness(t)
	if err == nil && !maps.Equal(got, want) {
		return fmt.Errorf("readiness is %v, not %v", got, want)
	}
	return err
}
