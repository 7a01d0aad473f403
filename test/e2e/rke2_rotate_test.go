//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"slipway/test/harness"
)

// lockedSecret makes RKE2's own pass over the Secrets fail, and lets slipway's through.
const lockedSecret = `{apiVersion: v1, kind: Secret, metadata: {name: locked}, stringData: {word: before}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: lock}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets], resourceNames: [locked]}]
  validations: [{expression: "request.userInfo.username == 'slipway'", message: this Secret is locked}]
`

const lockBinding = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: lock},
  spec: {policyName: lock, validationActions: [Deny]}}`

// TestSafetyRKE2KeyRotation writes Secrets through one server, and reads them through the other, all through a rotation.
func TestSafetyRKE2KeyRotation(t *testing.T) {
	runsIn(t, exhaustive)
	bundle := harness.NewRepository(t).BundleRKE2(t, "canal", standIn)
	c := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: rke2, version: `+standIn+`}
pools: [{name: first, roles: [control-plane, etcd, worker]}, {name: second, roles: [control-plane]}]
`)
	c.UseBundle(bundle)
	c.Apply(t)
	k := c.Kubectl(t)
	traffic := &secretTraffic{reader: secretsThrough(t, k, "first-1"), writer: secretsThrough(t, k, "second-1")}
	status := func(node string) string { return c.SSH(t, node, "rke2 secrets-encrypt status").OK(t) }
	before := status("first-1")

	run := c.Begin(t, "rotate", "encryption-key", "--yes")
	traffic.during(t, run, func() bool {
		return strings.Contains(c.Console("first-1").Sh(t, "cat /var/lib/rancher/rke2/server/cred/encryption-state.json"), "prepare")
	})
	run.Kill(t)

	c.Write(t, "lock.yaml", lockedSecret+"---\n"+lockBinding)
	k.Run(t, "create", "-f", c.Path("lock.yaml")).OK(t)
	run = c.Begin(t, "rotate", "encryption-key", "--yes")
	traffic.during(t, run, nil)
	result := run.Wait().Expect(t, exitFailed, "this Secret is locked")
	assert.Check(t, cmp.Contains(result.Output(), "finishes an earlier rotation"))
	assert.Check(t, cmp.Contains(status("first-1"), "reencrypt_active"))
	assert.Check(t, cmp.Contains(c.Slipway(t, "status").Output(), "rotation of the encryption key has not finished"))

	k.Run(t, "delete", "validatingadmissionpolicybinding", "lock").OK(t)
	run = c.Begin(t, "rotate", "encryption-key", "--yes")
	traffic.during(t, run, nil)
	run.Wait().Expect(t, 0)

	for _, node := range []string{"first-1", "second-1"} {
		assert.Check(t, cmp.Contains(status(node), "reencrypt_finished\nServer Encryption Hashes: All hashes match"))
		keys := c.Console(node).Sh(t, `grep -o 'aescbckey[^"]*' /var/lib/rancher/rke2/server/cred/encryption-config.json`)
		assert.Check(t, len(strings.Fields(keys)) == 1 && !strings.Contains(before, keys), "%s has the keys %s", node, keys)
	}
	assert.Check(t, len(traffic.written) > 0)
	for _, name := range append(traffic.written, "locked") {
		for _, server := range []typedcore.SecretInterface{traffic.reader, traffic.writer} {
			_, err := server.Get(t.Context(), name, metav1.GetOptions{})
			assert.Check(t, err, name)
		}
	}
	c.ExpectSettled(t)
}

func secretsThrough(t *testing.T, k harness.Kubectl, node string) typedcore.SecretInterface {
	access := k.REST(t)
	address := k.Run(t, "get", "node", node, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`).OK(t)
	access.Host, access.Timeout = "https://"+address+":6443", 2*time.Second
	return clientset.NewForConfigOrDie(access).CoreV1().Secrets("default")
}

type secretTraffic struct {
	reader, writer typedcore.SecretInterface
	attempts       int
	written        []string
}

// during goes on until the run ends or stop, which may be nil, says so. A server may be down, but must never lack a key.
func (s *secretTraffic) during(t *testing.T, run *harness.Process, stop func() bool) {
	for stop == nil || !stop() {
		select {
		case <-run.Done():
			return
		case <-time.After(2 * time.Second):
		}
		if err := s.exchange(t.Context()); err != nil && strings.Contains(err.Error(), "no matching") {
			run.Kill(t)
			t.Fatalf("a Secret that one server wrote is unreadable on the other: %v", err)
		}
	}
}

func (s *secretTraffic) exchange(ctx context.Context) error {
	s.attempts++
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("written-", s.attempts)}}
	if _, err := s.writer.Create(ctx, secret, metav1.CreateOptions{}); err == nil {
		s.written = append(s.written, secret.Name)
	}
	if len(s.written) == 0 {
		return nil
	}
	_, err := s.reader.Get(ctx, s.written[len(s.written)-1], metav1.GetOptions{})
	return err
}
