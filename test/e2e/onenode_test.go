//go:build e2e

package e2e

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

const oneNodeFile = `provider:
  local: {publishPorts: true}
kubernetes:
  version: ` + kubernetes + `
  extraArgs:
    apiServer: {event-ttl: 2h}
pki:
  algorithm: rsa-2048
  ca: {cert: {file: ca.crt}, key: {file: ca.key}}
`

// oneNode is a small cluster for what would cost too much, or end too badly, on the shared one.
type oneNode struct{ *harness.Cluster }

func TestOneNode(t *testing.T) {
	runsIn(t, quick)
	first := oneNode{harness.NewCluster(t, oneNodeFile)}
	second := oneNode{first.Workspace(t, first.Name, "two")}
	first.Run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650", "-subj", "/CN=Our own CA",
		"-addext", "keyUsage=critical,keyCertSign,cRLSign", "-keyout", "ca.key", "-out", "ca.crt").OK(t)

	first.createDespiteInterruptions(t)
	t.Run("check", func(t *testing.T) { assert.DeepEqual(t, first.Check(t), oneNodeChecks) })
	t.Run("own CA on a published port", first.ownCA)
	t.Run("IPv6 endpoint", first.ipv6Endpoint)
	t.Run("refused edit", first.refusedEdit)
	t.Run("bad flag", first.badFlag)

	second.Apply(t)
	t.Run("destroy beside a workspace", func(t *testing.T) {
		assert.Assert(t, first.Outputs(t).UID != second.Outputs(t).UID)
		assert.NilError(t, first.Kubectl(t).Ready(t, "node-1"))
		kubectl, footprint, lives := second.Kubectl(t), second.Footprint(t), second.lives(t)

		expectCleanDestroy(t, first.Cluster)
		assert.DeepEqual(t, second.Footprint(t), footprint)
		assert.DeepEqual(t, second.lives(t), lives)
		assert.NilError(t, kubectl.Ready(t, "node-1"))
		second.ExpectSettled(t)
		assert.DeepEqual(t, second.Check(t), oneNodeChecks)
	})
	t.Run("lost etcd data", second.lostData)
	t.Run("destroy when broken", func(t *testing.T) { expectCleanDestroy(t, second.Cluster) })
}

// lives changes if a container is replaced or restarted.
func (c oneNode) lives(t *testing.T) []string {
	return c.Podman(t, append([]string{"container", "inspect", "--format", "{{.ID}} {{.State.StartedAt}}"}, c.Footprint(t).Containers...)...)
}

func (c oneNode) createDespiteInterruptions(t *testing.T) {
	c.Slipway(t, "apply").Expect(t, exitRefused, "--yes")

	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "start", "machine/node-1")
	run.Interrupt(t).Expect(t, exitInterrupted, "interrupted", "next: ")

	run = c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "done", "node/node-1/inspect")
	c.Slipway(t, "apply", "--yes").Expect(t, exitLocked, "is locked by")
	c.Slipway(t, "destroy", "--confirm", c.Name).Expect(t, exitLocked, "is locked by")
	run.AwaitStep(t, "start", "node/node-1/kube-apiserver")
	run.Kill(t).Expect(t, -1)

	before := c.Outputs(t)
	c.Apply(t)
	assert.DeepEqual(t, c.Outputs(t), before)
}

func (c oneNode) ownCA(t *testing.T) {
	outputs, ca := c.Outputs(t), c.Read(t, "ca.crt")
	assert.Equal(t, outputs.CACertificate, ca)
	address := strings.TrimPrefix(outputs.Endpoint, "https://")
	assert.Assert(t, strings.HasPrefix(address, "127.0.0.1:"), address)

	roots := x509.NewCertPool()
	assert.Assert(t, roots.AppendCertsFromPEM([]byte(ca)))
	conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext(harness.Context(t), "tcp", address)
	assert.NilError(t, err)
	defer func() { _ = conn.Close() }()
	leaf := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
	key, isRSA := leaf.PublicKey.(*rsa.PublicKey)
	assert.Assert(t, isRSA, "the key is a %T", leaf.PublicKey)
	assert.Equal(t, key.N.BitLen(), 2048)
	assert.Assert(t, !leaf.IsCA)
}

// ipv6Endpoint only has the address printed. Nothing dials it.
func (c oneNode) ipv6Endpoint(t *testing.T) {
	defer c.Write(t, harness.File, c.Read(t, harness.File))
	c.Edit(t, harness.File, "  extraArgs:", "  api:\n    endpoint: fd00::10\n  extraArgs:")
	assert.Equal(t, c.Slipway(t, "output", "endpoint").OK(t), "https://[fd00::10]:6443")
	assert.Assert(t, cmp.Contains(c.Slipway(t, "kubeconfig").OK(t), "server: https://[fd00::10]:6443\n"))
}

func (c oneNode) refusedEdit(t *testing.T) {
	statePath := ".slipway/" + c.Name + "/state.age"
	file, state := c.Read(t, harness.File), c.Read(t, statePath)
	defer c.Write(t, harness.File, file)
	c.Write(t, harness.File, file+"network: {pods: 10.50.0.0/16, domain: other.internal}\n")
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused,
		"network.pods cannot change from 10.244.0.0/16 to 10.50.0.0/16", "network.domain cannot change", "next: ")
	assert.Assert(t, c.Read(t, statePath) == state, "the state was written")
	c.Write(t, harness.File, file)
	c.ExpectSettled(t)
}

func (c oneNode) badFlag(t *testing.T) {
	c.Edit(t, harness.File, "event-ttl: 2h", "no-such-flag: 1")
	failure := c.Slipway(t, "apply", "--yes").Expect(t, exitFailed).Stderr
	for _, pattern := range []string{
		`(?m)^error: node-1: node/node-1/kube-apiserver: .*kube-apiserver.service keeps exiting$`,
		`(?m)^the journal of kube-apiserver.service ends:$`,
		`(?m)^  \| .*unknown flag: --no-such-flag`,
		`(?m)^kube-apiserver was rolled back, and is healthy again$`,
		`(?m)^next: fix the cause, then run the command again`,
	} {
		assert.Check(t, cmp.Regexp(pattern, failure))
	}
	assert.Check(t, cmp.Contains(c.Cmdline(t, "node-1", "kube-apiserver"), "--event-ttl=2h"))

	c.Edit(t, harness.File, "no-such-flag: 1", "event-ttl: 3h")
	c.Apply(t)
	assert.Check(t, cmp.Contains(c.Cmdline(t, "node-1", "kube-apiserver"), "--event-ttl=3h"))
	assert.NilError(t, c.Kubectl(t).Ready(t, "node-1"))
}

func (c oneNode) lostData(t *testing.T) {
	c.SSH(t, "node-1", "systemctl stop etcd && rm -r /var/lib/etcd").OK(t)
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "node-1", "the data of etcd", "will not start it empty", "next: ")
	assert.Equal(t, c.SSH(t, "node-1", "test ! -e /var/lib/etcd && systemctl show --property ActiveState --value etcd").OK(t), "inactive")
}
