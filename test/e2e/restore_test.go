//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

const (
	etcdctl = "cd /etc/kubernetes/pki/etcd && etcdctl --cacert ca.crt --cert server.crt --key server.key "

	deadWebhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: dead}
webhooks:
  - name: dead.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig: {service: {namespace: default, name: absent}}
    rules: [{apiGroups: [apps], apiVersions: ["*"], operations: ["*"], resources: [deployments, daemonsets]}]
`
)

// TestSafetyRestore covers what must stop a backup or a restore, and what must not.
func TestSafetyRestore(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		f := harness.NewOpenFleet(t, harness.HostSpec{Name: "node-1"}, harness.HostSpec{Name: "node-2"})
		c := &backedUp{Cluster: f.Cluster(t, f.Provider()+`kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
pools: [{name: node, roles: [control-plane, etcd, worker], hosts: `+harness.List(f.Hosts[0])+`}]
pki: {ca: {cert: {file: ca.crt}, key: {file: ca.key}}}
`)}
		writeCA(t, c.Cluster, time.Now().AddDate(5, 0, 0))
		// An earlier cluster had the same name and the same CA.
		c.Apply(t)
		c.saveSnapshot(t, "other.db")
		c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
		c.Apply(t)
		c.kubectl(t).Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)

		t.Run("snapshots are on", c.defaultSnapshots)
		t.Run("the file that runs", c.holdsAppliedFile)
		t.Run("a missing key", c.missingKey)
		t.Run("a Secret without a key", c.secretWithoutKey)
		t.Run("a dead webhook", c.deadWebhook)
		t.Run("another cluster's snapshot", func(t *testing.T) {
			before := c.identity(t)
			c.Slipway(t, "restore", "other.db", "--confirm", c.Name, "--timeout", "40s").Expect(t, exitRefused, "another cluster")
			assert.Equal(t, c.identity(t), before)
			c.ExpectSettled(t)
		})
		t.Run("another host", func(t *testing.T) { c.ontoAnotherHost(t, f.Hosts[0], f.Hosts[1]) })
	})
}

// ontoAnotherHost has the restore clean the host whose etcd holds the newest data.
func (c *backedUp) ontoAnotherHost(t *testing.T, old, next *harness.Host) {
	c.Slipway(t, "backup", "--out", "moved.backup").OK(t)
	c.Run(t, "sh", "-c", "rm -f .slipway/*/backups/before-restore-*").OK(t)
	c.Edit(t, harness.File, harness.List(old), harness.List(next))
	c.Slipway(t, "restore", "moved.backup", "--confirm", c.Name, "--allow-remove", old.Name).OK(t)
	assert.Check(t, old.Exec(t, "test", "-e", "/var/lib/etcd/member").Code != 0)
	c.Slipway(t, "backup", "show", c.takeReplaced(t)).OK(t)
}

func (c *backedUp) saveSnapshot(t *testing.T, name string) {
	c.Write(t, name, c.SSH(t, "node-1", etcdctl+"snapshot save /root/saved.db >/dev/null && cat /root/saved.db").Expect(t, 0).Stdout)
}

func (c *backedUp) defaultSnapshots(t *testing.T) {
	c.SSH(t, "node-1", "systemctl is-active slipway-snapshot.timer && systemctl start slipway-snapshot.service").OK(t)
	assert.Assert(t, cmp.Regexp(`^etcd-\S+\.db`, c.SSH(t, "node-1", "ls "+snapshotDir).OK(t)))
}

func (c *backedUp) holdsAppliedFile(t *testing.T) {
	applied := c.Read(t, harness.File)
	c.Edit(t, harness.File, kubernetes, "1.35")
	c.Slipway(t, "backup", "--out", "edited.backup").OK(t)
	c.Write(t, harness.File, applied)
	assert.Equal(t, c.Slipway(t, "backup", "show", "edited.backup", "--cluster-file").Expect(t, 0).Stdout, applied)
}

func (c *backedUp) missingKey(t *testing.T) {
	c.Slipway(t, "backup", "--out", "earlier.backup").OK(t)
	c.Slipway(t, "rotate", "encryption-key", "--yes").OK(t)
	c.Slipway(t, "backup", "--out", "later.backup").OK(t)
	c.spliceBackups(t, "earlier.backup", "later.backup", "stale.backup")
	c.Slipway(t, "backup", "show", "stale.backup").Expect(t, exitRefused, "is missing", "default/kept")
	c.Run(t, "mv", ".slipway", "away").OK(t)
	refused := c.Slipway(t, "restore", "stale.backup", "--confirm", c.Name)
	c.Run(t, "sh", "-c", "rm -rf .slipway && mv away .slipway").OK(t)
	refused.Expect(t, exitRefused, "is missing", "default/kept")

	// With no state, a restore replaces the newest keys. The backup that it takes first must still be of use.
	newest := c.identity(t)
	c.Run(t, "rm", "-r", ".slipway").OK(t)
	c.restore(t, "earlier.backup")
	replaced := c.takeReplaced(t)
	c.Slipway(t, "backup", "show", replaced).OK(t)
	assert.Check(t, c.keysIn(t, replaced) == c.keysIn(t, "later.backup"), "it lacks the state that went with its data")
	assert.Equal(t, c.identity(t), newest)
}

func (c *backedUp) secretWithoutKey(t *testing.T) {
	const orphan = "/registry/secrets/default/orphan"
	c.SSH(t, "node-1", etcdctl+"put "+orphan+" k8s:enc:secretbox:v1:key-00000000:lost").OK(t)
	refused := c.Slipway(t, "backup", "--out", "never.backup")
	refused.Expect(t, exitFailed, "no backup was written", orphan)
	assert.Assert(t, c.Run(t, "test", "-e", "never.backup").Code != 0)
	runQuotedAdvice(t, c.User, refused)
	c.Slipway(t, "backup", "--out", "never.backup").OK(t)
}

func (c *backedUp) ageIdentity(t *testing.T) *age.X25519Identity {
	identities, err := age.ParseIdentities(strings.NewReader(c.Read(t, ".config/slipway/identity")))
	assert.NilError(t, err)
	return identities[0].(*age.X25519Identity)
}

func (c *backedUp) openBackup(t *testing.T, name string) (header, snapshot string) {
	plain, err := age.Decrypt(strings.NewReader(c.Read(t, name)), c.ageIdentity(t))
	assert.NilError(t, err)
	content, err := io.ReadAll(plain)
	assert.NilError(t, err)
	header, snapshot, _ = strings.Cut(string(content), "\n")
	return header, snapshot
}

// keysIn returns the CAs and keys in a backup's state, as JSON.
func (c *backedUp) keysIn(t *testing.T, name string) string {
	text, _ := c.openBackup(t, name)
	var header struct {
		Record struct{ Secrets json.RawMessage }
	}
	assert.NilError(t, json.Unmarshal([]byte(text), &header))
	assert.Assert(t, len(header.Record.Secrets) > 0)
	return string(header.Record.Secrets)
}

// spliceBackups writes one backup's keys with another's snapshot, as a backup from an out-of-date state would have them.
func (c *backedUp) spliceBackups(t *testing.T, keysFrom, snapshotFrom, name string) {
	header, _ := c.openBackup(t, keysFrom)
	_, snapshot := c.openBackup(t, snapshotFrom)
	var out bytes.Buffer
	sealed, err := age.Encrypt(&out, c.ageIdentity(t).Recipient())
	assert.NilError(t, err)
	_, err = io.WriteString(sealed, header+"\n"+snapshot)
	assert.NilError(t, err)
	assert.NilError(t, sealed.Close())
	c.Write(t, name, out.String())
}

func (c *backedUp) deadWebhook(t *testing.T) {
	k := c.kubectl(t)
	c.Write(t, "webhook.yaml", deadWebhook)
	k.Run(t, "create", "-f", "webhook.yaml").OK(t)
	c.saveSnapshot(t, "webhook.db")
	k.Run(t, "delete", "-f", "webhook.yaml").OK(t)
	k.Run(t, "create", "secret", "generic", "newest", "--from-literal=word=after").OK(t)
	newest := c.identity(t)

	run := c.Begin(t, "restore", "webhook.db", "--confirm", c.Name)
	run.AwaitStep(t, "done", "cluster/state")
	run.Kill(t)
	assert.Check(t, cmp.Contains(c.Slipway(t, "status").Output(), "has begun and not finished"))
	c.Slipway(t, "restore", "webhook.db", "--confirm", c.Name, "--timeout", "150s").Expect(t, 0, "dead.example.com")
	assert.Assert(t, k.Run(t, "get", "secret", "newest").Code != 0)
	k.Run(t, "delete", "-f", "webhook.yaml").OK(t)
	assert.Check(t, cmp.Contains(c.Slipway(t, "status").Output(), "the clean-up after a restore is unfinished"))
	// As for a new control plane, the plan that cleans up must also register a Node and start its API server.
	k.Run(t, "delete", "node", "node-1").OK(t)
	c.Edit(t, harness.File, "kubernetes: {", "kubernetes: {extraArgs: {apiServer: {v: 1}}, ")
	c.Apply(t)

	c.restore(t, c.takeReplaced(t))
	assert.Equal(t, c.identity(t), newest)
}

// takeReplaced moves the oldest backup that a restore has taken out of their folder, and returns its name.
func (c *backedUp) takeReplaced(t *testing.T) string {
	replaced, err := filepath.Glob(c.Path(".slipway/*/backups/before-restore-*"))
	assert.Assert(t, err == nil && len(replaced) > 0)
	c.Run(t, "mv", replaced[0], "replaced.backup").OK(t)
	return "replaced.backup"
}

// runQuotedAdvice runs the command that an error's next action has in backquotes.
func runQuotedAdvice(t *testing.T, user *harness.User, failure harness.Result) {
	t.Helper()
	advised := regexp.MustCompile("next: .*?`slipway (.*?)`").FindStringSubmatch(failure.Stderr)
	assert.Assert(t, advised != nil, failure.Stderr)
	user.Run(t, "sh", "-c", `"$0" `+advised[1], user.Program).OK(t)
}
