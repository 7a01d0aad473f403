//go:build e2e

package e2e

import (
	_ "embed"
	"encoding/base64"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

//go:embed testdata/gke.txtar
var gkeFiles string

const configSyncNamespace = "config-management-system"

// gke takes the example as it is, but for a mirror that serves stand-ins for the controllers.
func (c *stocked) gke(t *testing.T) {
	unpackInto(t, c.site.User, gkeFiles)
	c.site.Write(t, "github.com/GoogleContainerTools/kpt-config-sync/releases/download/v1.24.3/config-sync-manifest.yaml", c.site.Read(t, "config-sync-manifest.yaml"))
	c.site.Publish(t, "open-policy-agent.github.io/gatekeeper/charts", "gatekeeper", "3.23.0")
	const library = "github.com/open-policy-agent/gatekeeper-library/archive/1946bc28e1337b90b7e675e3f0fa94aa2e92fd6e.tar.gz"
	c.site.Write(t, library, "")
	c.site.Run(t, "tar", "-czf", library, "gatekeeper-library").OK(t)

	example, err := os.ReadFile("examples/gke.yaml")
	assert.NilError(t, err)
	g := c.guest(t, "fleet", string(example)+"artifacts: {mirror: '"+c.site.URL+"'}\n")
	g.Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", "server").OK(t)
	hostKey := "git.example.com " + strings.TrimSpace(g.Read(t, "server.pub")) + "\n"
	g.Write(t, harness.KnownHostsFile, hostKey)
	google := harness.NewGKE(t, g.User, c.k, "projects/example-project/locations/us-central1/clusters/primary")
	// With no program to run, nothing can reach another's argv.
	g.Env = append(g.Env, "PATH=")
	controller := startSyncController(t, c.k)
	credential := func(key string) string {
		value, err := base64.StdEncoding.DecodeString(c.field(t, configSyncNamespace, "secret/git-creds", ".data."+key))
		assert.NilError(t, err)
		return string(value)
	}

	step := inOrder(t)
	var privateKey string
	step("the key is the next step", func(t *testing.T) {
		controller.become(refusing)
		said := g.run(t, "apply", "--yes").Expect(t, 0).Output()
		key := g.run(t, "output", "deployKey").OK(t)
		expectInOrder(t, said, "The deploy key is:", "next: give it read access to git@git.example.com:platform/config.git")
		assert.Check(t, cmp.Contains(said, key))

		privateKey = credential("ssh")
		signer, err := ssh.ParsePrivateKey([]byte(privateKey))
		assert.NilError(t, err)
		assert.Check(t, cmp.Equal(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))+" slipway-fleet", key))
		assert.Check(t, cmp.Equal(credential("known_hosts"), hostKey))
		assert.Check(t, cmp.Equal(c.field(t, configSyncNamespace, "rootsync/root-sync", ".spec"),
			`{"git":{"auth":"ssh","branch":"main","dir":"clusters/primary","repo":"git@git.example.com:platform/config.git","secretRef":{"name":"git-creds"}},"sourceFormat":"unstructured","sourceType":"git"}`))
		assert.Check(t, cmp.Equal(c.k.Run(t, "-n", configSyncNamespace, "exec", "deployment/reconciler-manager", "--", "sh", "-c", "echo $CLUSTER_NAME").OK(t), "fleet"))
		assert.Check(t, cmp.Equal(c.field(t, "", "constrainttemplate/owners", ".status.created"), "true"))
		assert.Check(t, cmp.Contains(g.run(t, "status").Expect(t, exitUnhealthy).Output(), "does not accept the deploy key"))
	})
	step("synced across a token's expiry", func(t *testing.T) {
		controller.become(syncing)
		issued := len(google.Tokens())
		run := g.Begin(t, "apply", "--yes", "-v")
		run.AwaitStep(t, "start", "addon/gitops-sync")
		harness.Eventually(t, "the end of the run's first token", func() error {
			if !google.Expired(harness.Context(t), google.Tokens()[issued]) {
				return errors.New("it is still accepted")
			}
			return nil
		})
		controller.become(synced)
		said := run.Wait().Expect(t, 0).Output()
		g.printed.WriteString(said)
		assert.Check(t, cmp.Contains(said, "Synced commit "+syncedCommit))
		assert.Check(t, cmp.Contains(g.run(t, "status").OK(t), syncedCommit))
		g.ExpectSettled(t)
	})
	step("stalled", func(t *testing.T) {
		controller.become(stalled)
		g.Edit(t, harness.File, "clusters/primary", "clusters/other")
		g.run(t, "apply", "--yes").Expect(t, exitFailed, "is stalled", stalledMessage, "next: ")
		controller.become(synced)
		g.apply(t)
	})
	step("the library has a switch of its own", func(t *testing.T) {
		g.Edit(t, harness.File, "library: true", "library: false")
		c.k.Run(t, "create", "-f", c.site.Path("limits-kind.yaml")).OK(t)
		harness.Eventually(t, "a constraint", func() error { return c.k.Run(t, "create", "-f", c.site.Path("limits.yaml")).Err() })
		said := g.apply(t, "--allow-remove", "addon/policy-library").Output()
		assert.Check(t, cmp.Contains(said, "ConstraintTemplate limits is kept, because it holds Limits theirs"))
		assert.Check(t, !c.has(t, "", "constrainttemplate/owners"))
		assert.DeepEqual(t, c.releases(t, "gatekeeper-system"), []string{"gatekeeper-3.23.0 deployed"})
	})
	step("destroy waits for the finalizer", func(t *testing.T) {
		c.k.Run(t, "-n", configSyncNamespace, "annotate", "--overwrite", "rootsync/root-sync", propagationPolicy+"=Foreground").OK(t)
		run := g.Begin(t, "destroy", "--confirm", "fleet", "-v")
		c.k.Run(t, "-n", configSyncNamespace, "wait", "--for", "jsonpath={.metadata.deletionTimestamp}", "--timeout", "3m", "rootsync/root-sync").OK(t)
		g.printed.WriteString(run.Kill(t).Output())

		run = g.Begin(t, "destroy", "--confirm", "fleet", "-v")
		run.AwaitStep(t, "start", "addon/gitops-sync/remove")
		assert.Check(t, cmp.Equal(c.field(t, configSyncNamespace, "deployment/reconciler-manager", ".metadata.deletionTimestamp"), ""))
		assert.Check(t, c.has(t, configSyncNamespace, "secret/git-creds"))
		controller.become(finalizing)
		said := run.Wait().Expect(t, 0).Output()
		g.printed.WriteString(said)
		expectInOrder(t, said, `done +addon/gitops-sync/remove`, `start +addon/gitops/remove`)
		for object, stays := range map[string]bool{
			"configmap/" + syncedWorkload: true, "namespace/widgets": true, "namespace/" + configSyncNamespace: false, "namespace/gatekeeper-system": false,
			"crd/rootsyncs.configsync.gke.io": false, "constrainttemplate/limits": true,
		} {
			assert.Check(t, cmp.Equal(c.has(t, "default", object), stays), object)
		}
	})

	pieces, keys := keyPieces(privateKey + google.Key)
	assert.Equal(t, keys, 2)
	assert.Check(t, strings.Contains(g.printed.String(), "ssh: (masked)"), "the Secret was not shown")
	g.expectUnsaid(t, append(pieces, google.Tokens()...)...)
}
