//go:build e2e

package e2e

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

//go:embed testdata/flux.yaml
var fluxManifest string

// built locates what scripts/controllers has made.
func built(t *testing.T, name string) string {
	return filepath.Join(harness.Tool(t, "SLIPWAY_CONTROLLERS"), name)
}

// TestControllers runs metrics-server and Flux from a bundle, with the site from which that was made gone.
func TestControllers(t *testing.T) {
	runsIn(t, full, needControllers)
	site := harness.NewRepository(t)
	site.Publish(t, "kubernetes-sigs.github.io/metrics-server", built(t, "metrics-server-chart"), "3.13.1")
	site.PushProgram(t, kubernetes, "metrics-server/metrics-server:test", built(t, "metrics-server"))
	publishFlux(t, site)
	c := &stocked{site: site, Cluster: harness.NewCluster(t, `provider: {local: {}}
kubernetes: {version: `+kubernetes+`}
artifacts: {mirror: '`+site.URL+`'}
pools:
  - {name: cp, count: 1, roles: [control-plane, etcd]}
  - {name: work, count: 1, roles: [worker]}
`)}
	c.apply(t)
	c.k = c.Kubectl(t)
	gateway := netip.MustParsePrefix(c.Outputs(t).Nodes[0].Address + "/24").Masked().Addr().Next()
	git := harness.NewGitServer(t, gateway.String())
	push := func(version string) string {
		return git.Push(t, "clusters/one/settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: synced, namespace: default}, data: {version: "+version+"}}\n")
	}
	commit := push("first")
	c.add(t, "addons: [{name: metrics, preset: metrics-server, values: {image: {tag: test}}}]\n")
	withoutGitOps := c.Read(t, harness.File)
	c.add(t, "gitops: {engine: flux, repo: '"+git.URL+"', branch: main, dir: clusters/one, auth: {ssh: {generate: true}}}\n")

	step := inOrder(t)
	step("bundle", func(t *testing.T) {
		c.run(t, "bundle", "--out", "bundle").OK(t)
		site.Close()
		c.UseBundle(c.Path("bundle"))
	})
	step("the key is the next step", func(t *testing.T) {
		c.run(t, "apply", "--yes").Expect(t, exitRefused, "the Git server's host key is not known")
		said := c.run(t, "apply", "--yes", "--accept-new-host-keys").Expect(t, 0).Output()
		expectInOrder(t, said, "The deploy key is:", "ssh-ed25519 ", "next: give it read access")
		assert.Check(t, !c.has(t, "default", "configmap/synced"))
	})
	step("kubectl top", func(t *testing.T) {
		harness.Eventually(t, "the nodes' metrics", func() error {
			top := c.k.Run(t, "top", "nodes", "--no-headers")
			if top.Code != 0 || strings.Contains(top.Stdout, "unknown") {
				return fmt.Errorf("kubectl says: %s", top.Output())
			}
			assert.Check(t, cmp.Regexp(`(?s)cp-1 +\d+m.*work-1 +\d+m`, top.Stdout))
			return nil
		})
		args := c.field(t, "kube-system", "deployment/metrics-server", ".spec.template.spec.containers[0].args")
		assert.Check(t, strings.Contains(args, "--kubelet-") && !strings.Contains(args, "insecure"), args)
	})
	step("sync", func(t *testing.T) {
		git.Authorise(t, c.run(t, "output", "deployKey").OK(t))
		// The controllers keep trying, and may be done before the plan.
		assert.Check(t, cmp.Regexp(`No changes\.|Synced commit `+commit, c.apply(t).Output()))
		assert.Equal(t, c.field(t, "default", "configmap/synced", ".data.version"), "first")

		commit = push("second")
		c.k.Run(t, "wait", "--for", "jsonpath={.data.version}=second", "--timeout", "3m", "configmap/synced").OK(t)
		harness.Eventually(t, "the commit in status", func() error {
			if said := c.run(t, "status").Output(); !strings.Contains(said, commit) {
				return fmt.Errorf("it says: %s", said)
			}
			return nil
		})
	})
	step("mistakes", func(t *testing.T) {
		file := c.Read(t, harness.File)
		for _, mistake := range [][3]string{
			{"branch: main", "branch: mian", `couldn't find remote ref "refs/heads/mian"`},
			{"dir: clusters/one", "dir: clusters/none", "kustomization path not found"},
			{"generate: true", "generate: true, hostKeys: ['" + harness.NewGitServer(t, "127.0.0.1").HostKey + "']", "key mismatch"},
		} {
			c.Write(t, harness.File, strings.Replace(file, mistake[0], mistake[1], 1))
			c.run(t, "apply", "--yes").Expect(t, exitFailed, mistake[2], "next: ")
		}
		c.Write(t, harness.File, strings.Replace(file, "generate: true", "generate: true, hostKeys: ['"+git.HostKey+"']", 1))
		assert.Check(t, cmp.Contains(c.apply(t).Output(), "Synced commit "+commit))
	})
	step("removal leaves what was synced", func(t *testing.T) {
		c.Write(t, harness.File, withoutGitOps)
		c.apply(t, "--allow-remove", "addon/gitops")
		assert.Check(t, !c.has(t, "", "namespace/flux-system"))
		assert.Check(t, cmp.Equal(c.field(t, "default", "configmap/synced", ".data.version"), "second"))
	})
	c.expectUnsaid(t, "-----BEGIN OPENSSH PRIVATE KEY")
}

func publishFlux(t *testing.T, site *harness.Repository) {
	manifest := fluxManifest
	for _, name := range []string{"source-controller", "kustomize-controller"} {
		site.PushProgram(t, kubernetes, "fluxcd/"+name+":test", built(t, name))
		paths, err := filepath.Glob(built(t, name+"-crds/*.yaml"))
		assert.NilError(t, err)
		for _, path := range paths {
			definition, err := os.ReadFile(path)
			assert.NilError(t, err)
			manifest += "---\n" + string(definition)
		}
	}
	const assets = "github.com/fluxcd/flux2/releases/download/v2.9.4/"
	site.Write(t, assets+"install.yaml", manifest)
	site.Write(t, assets+"flux_2.9.4_checksums.txt", fmt.Sprintf("%x  install.yaml\n", sha256.Sum256([]byte(manifest))))
}
