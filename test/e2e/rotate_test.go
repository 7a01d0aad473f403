//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/report"
	"slipway/test/harness"
)

type rotating struct {
	*harness.Cluster
	distribution string
}

func newRotating(t *testing.T, distribution, more string) rotating {
	return rotating{harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}, {name: extra, count: 0, roles: [worker]}]
`+more), distribution}
}

func TestRotate(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newRotating(t, distribution, "")
		c.Apply(t)
		step := inOrder(t)
		step("replace the first", func(t *testing.T) { c.Slipway(t, "replace", "cp-1", "--yes").OK(t) })
		adoptWorker(t, c.Cluster, kubernetes)
		step("ca", c.ca)
		step("service-account", onlyFrom(exhaustive, c.serviceAccount))
		step("encryption-key", onlyFrom(exhaustive, c.encryptionKey))
		step("restart", c.restart)
	})
}

func (c rotating) rotate(t *testing.T, kind string) harness.Result {
	load := c.StartLoad(t, "cp-2")
	result := c.Slipway(t, "rotate", kind, "--yes").Expect(t, 0)
	load.Finish(t)
	c.ExpectSettled(t)
	t.Log(result.Stdout[strings.LastIndex(result.Stdout, "Cluster "):])
	return result
}

// expectKubeadmAgrees has kubeadm read every certificate and kubeconfig.
func (c rotating) expectKubeadmAgrees(t *testing.T) {
	if c.distribution == "kubeadm" {
		report := c.SSH(t, "cp-2", "kubeadm", "certs", "check-expiration").OK(t)
		assert.Check(t, cmp.Contains(report, "super-admin.conf"))
		assert.Check(t, !strings.Contains(report, "MISSING") && !strings.Contains(report, "invalid"), report)
	}
}

func (c rotating) ca(t *testing.T) {
	old, oldCA := c.Kubectl(t), strings.TrimSpace(c.Outputs(t).CACertificate)
	old.Run(t, "get", "nodes").OK(t)
	c.SSH(t, "cp-2", "cp", "-r", pkiDir+"etcd", "/root/old-etcd").OK(t)
	etcd := func(folder string) harness.Result {
		return c.SSH(t, "cp-2", "etcdctl", "--cacert", pkiDir+"etcd/ca.crt", "--cert", folder+"/server.crt", "--key", folder+"/server.key", "member", "list")
	}
	etcd("/root/old-etcd").OK(t)

	assert.Check(t, cmp.Contains(c.rotate(t, "ca").Output(), "every kubeconfig"))

	// This client trusts only the old CA, as a running pod does. To be told that it is unauthorized, it has verified the server.
	old.Run(t, "get", "--raw", "/api").Expect(t, 1, "You must be logged in")
	etcd(pkiDir + "etcd").OK(t)
	assert.Check(t, etcd("/root/old-etcd").Code != 0, "etcd accepts the old CA's client")
	k, newCA := c.Kubectl(t), c.Outputs(t).CACertificate
	extensions := harness.Get[corev1.ConfigMap](t, k, "-n", "kube-system", "configmap/extension-apiserver-authentication").Data
	assert.Check(t, cmp.Equal(strings.TrimSpace(extensions["client-ca-file"]), strings.TrimSpace(newCA)))
	assert.Check(t, cmp.Equal(strings.Count(extensions["requestheader-client-ca-file"], "BEGIN"), 1))
	assert.Check(t, strings.TrimSpace(newCA) != oldCA)
	assert.Check(t, cmp.Equal(strings.TrimSpace(c.SSH(t, "newcomer", "cat", pkiDir+"ca.crt").OK(t)), strings.TrimSpace(newCA)))
	if c.distribution == "kubeadm" {
		info := harness.Get[corev1.ConfigMap](t, k, "-n", "kube-public", "configmap/cluster-info").Data["kubeconfig"]
		assert.Check(t, cmp.Contains(info, base64.StdEncoding.EncodeToString([]byte(c.SSH(t, "cp-1", "cat", pkiDir+"ca.crt").Stdout))))
	}
	c.expectKubeadmAgrees(t)
	assert.Check(t, cmp.Contains(c.Check(t), "dns"))
}

func (c rotating) serviceAccount(t *testing.T) {
	k := c.Kubectl(t)
	c.Write(t, "legacy.yaml", `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: default}}}`)
	k.Run(t, "apply", "-f", "legacy.yaml").OK(t)
	legacy := func() string { return string(harness.Get[corev1.Secret](t, k, "secret/legacy").Data["token"]) }
	accepted := func(token string) bool {
		c.Write(t, "review.yaml", fmt.Sprintf("{apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: %q}}", token))
		return k.Run(t, "create", "-f", "review.yaml", "-o", "jsonpath={.status.authenticated}").OK(t) == "true"
	}
	harness.Eventually(t, "a token in the Secret", func() error {
		if legacy() == "" {
			return errors.New("it has none")
		}
		return nil
	})
	oldLegacy, oldBound := legacy(), k.Run(t, "create", "token", "default", "--duration", "24h").OK(t)
	assert.Assert(t, accepted(oldLegacy) && accepted(oldBound))

	c.rotate(t, "service-account")

	assert.Check(t, !accepted(oldLegacy) && !accepted(oldBound), "a token from the old key is accepted")
	assert.Check(t, accepted(legacy()), "the Secret's token is refused")
	pods := harness.Get[corev1.PodList](t, k, "-n", "load", "pods").Items
	assert.Check(t, cmp.Len(pods, 3))
	for _, pod := range pods {
		token := k.Run(t, "-n", "load", "exec", pod.Name, "--", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token").OK(t)
		assert.Check(t, accepted(token), "the token of a pod on %s is refused", pod.Spec.NodeName)
	}
}

// encryptionKey is killed while the API servers differ in the key that they write with.
func (c rotating) encryptionKey(t *testing.T) {
	const count = 130 // more than a page
	k, secrets := c.Kubectl(t), "{apiVersion: v1, kind: Namespace, metadata: {name: kept}}"
	for i := range count {
		secrets += fmt.Sprintf("\n---\n{apiVersion: v1, kind: Secret, metadata: {name: s%d, namespace: kept}, immutable: true, stringData: {name: s%[1]d}}", i)
	}
	c.Write(t, "secrets.yaml", "# Secrets\n"+secrets)
	k.Run(t, "create", "-f", "secrets.yaml").OK(t)
	keys := func() string {
		return c.SSH(t, "cp-3", "grep -o 'name: key-[0-9a-f]*' "+pkiDir+"encryption.yaml").OK(t)
	}
	before, load := keys(), c.StartLoad(t, "cp-2")

	run := c.Begin(t, "rotate", "encryption-key", "--yes")
	run.AwaitStep(t, "done", "switch:node/cp-1/kube-apiserver")
	run.Kill(t)
	c.Slipway(t, "rotate", "ca", "--yes").Expect(t, exitRefused, "slipway rotate encryption-key")
	assert.Check(t, cmp.Contains(c.Apply(t).Output(), "has stopped at its switch stage"))
	assert.Check(t, cmp.Contains(c.Slipway(t, "status").Output(), "slipway rotate encryption-key finishes it"))
	resumed := c.Slipway(t, "rotate", "encryption-key", "--yes").Expect(t, 0)
	load.Finish(t)
	c.ExpectSettled(t)

	assert.Check(t, !strings.Contains(resumed.Output(), "trust:"), "the rotation began again")
	assert.Check(t, keys() != before && strings.Count(keys(), "key-") == 1, keys())
	read := harness.Get[corev1.SecretList](t, k, "-n", "kept", "secrets").Items
	assert.Check(t, cmp.Len(read, count))
	for _, secret := range read {
		assert.Check(t, cmp.Equal(string(secret.Data["name"]), secret.Name))
	}
	k.Run(t, "get", "secrets", "-A").OK(t)
}

// restart shows that no control plane comes back with old keys, from its disk or from a peer.
func (c rotating) restart(t *testing.T) {
	containers := []string{c.Container("cp-1"), c.Container("cp-2"), c.Container("cp-3")}
	c.Podman(t, append([]string{"stop", "--time", "0"}, containers...)...)
	c.Podman(t, append([]string{"start"}, containers...)...)
	awaitHealth(t, c.Cluster)
	c.Write(t, "ca.crt", c.Outputs(t).CACertificate)
	for _, n := range c.Outputs(t).Nodes {
		if n.Name != "newcomer" {
			harness.Eventually(t, "the API server on "+n.Name, func() error {
				return c.Run(t, "curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--cacert", "ca.crt", "https://"+n.Address+":6443/readyz").Err()
			})
		}
	}
	harness.Eventually(t, "an empty plan", func() error { return c.Slipway(t, "plan", "--detailed-exitcode").Err() })
}

func TestExpiredCertificates(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newRotating(t, distribution, "pki: {validity: 2m}\n")
		c.Slipway(t, "apply", "--yes").OK(t)
		var last time.Time
		for _, certificate := range harness.Decode[[]report.Certificate](t, c.Slipway(t, "certs", "list", "-o", "json").OK(t)) {
			if certificate.Node != "" && certificate.NotAfter.After(last) {
				last = certificate.NotAfter
			}
		}
		time.Sleep(time.Until(last.Add(time.Second)))
		assert.Check(t, cmp.Contains(c.Slipway(t, "status").Expect(t, exitUnhealthy).Output(), "expired\n  next: run `slipway certs renew`"))

		// The members still look healthy on their old connections, and must restart together all the same.
		c.Edit(t, harness.File, "validity: 2m", "validity: 24h")
		run := c.Begin(t, "certs", "renew", "--yes")
		run.AwaitStep(t, "done", "cluster/certificates")
		run.Kill(t)
		result := c.Slipway(t, "certs", "renew", "--yes").Expect(t, 0)
		assert.Check(t, cmp.Contains(result.Output(), "certificates have expired"))
		t.Log(result.Stdout[strings.LastIndex(result.Stdout, "Cluster "):])
		c.ExpectSettled(t)
		assert.Check(t, cmp.Contains(c.Check(t), "dns"))
		c.expectKubeadmAgrees(t)

		t.Run("in good time", func(t *testing.T) {
			gate.Step(t, exhaustive)
			load := c.StartLoad(t, "cp-2")
			result := c.Slipway(t, "certs", "renew", "--yes").Expect(t, 0)
			load.Finish(t)
			assert.Check(t, !strings.Contains(result.Output(), "have expired"))
			c.ExpectSettled(t)
			c.Slipway(t, "status").OK(t)
		})
	})
}

// writeCA makes the user's CA, which ends then.
func writeCA(t *testing.T, c *harness.Cluster, end time.Time) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	assert.NilError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "own"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: end,
		BasicConstraintsValid: true, IsCA: true, KeyUsage: x509.KeyUsageCertSign,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	assert.NilError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	assert.NilError(t, err)
	c.Write(t, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	c.Write(t, "ca.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func TestExpiredOwnCA(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := harness.NewCluster(t, `provider: {local: {}}
kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
pki: {ca: {cert: {file: ca.crt}, key: {file: ca.key}}}
`)
		end := time.Now().Add(90 * time.Second)
		writeCA(t, c, end)
		c.Slipway(t, "apply", "--yes").OK(t)
		c.Slipway(t, "rotate", "ca", "--yes").Expect(t, exitRefused, "has the key of the present cluster CA")
		time.Sleep(time.Until(end))

		writeCA(t, c, end.AddDate(5, 0, 0))
		c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "slipway rotate ca")
		assert.Check(t, cmp.Contains(c.Slipway(t, "rotate", "ca", "--yes").Expect(t, 0).Output(), "restart every pod"))
		c.ExpectSettled(t)
		assert.Equal(t, c.Outputs(t).CACertificate, c.Read(t, "ca.crt"))
		assert.Check(t, cmp.Contains(c.Check(t), "dns"))
	})
}
