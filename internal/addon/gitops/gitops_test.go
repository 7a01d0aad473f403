package gitops

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/golden"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/config"
	"slipway/internal/kubeobj"
)

func setup(t *testing.T, keys string) Setup {
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\ngitops: {"+keys+"}"), config.Source{Name: "test", Dir: t.TempDir()})
	assert.NilError(t, err)
	return Setup{GitOps: cfg.GitOps, Login: func() Login { return Login{Token: "the token", PrivateKey: "the key", KnownHosts: "the hosts"} }}
}

func TestObjectsOfEachEngineAndLogin(t *testing.T) {
	for _, engine := range []string{config.Flux, config.ConfigSync} {
		var got strings.Builder
		for _, keys := range []string{
			"repo: 'https://example.com/a.git'",
			"repo: 'https://example.com/a.git', branch: live, dir: /clusters/a/, auth: {token: {env: TOKEN}}",
			"repo: 'git@example.com:team/a.git', dir: .config, clusterName: other, auth: {ssh: {generate: true}}",
		} {
			sync := setup(t, "engine: "+engine+", "+keys).Addons([]string{"policy"})[1]
			assert.DeepEqual(t, sync.After, []string{Controllers, "policy"})
			objects, err := sync.Objects(t.Context())
			assert.NilError(t, err)
			got.WriteString("=== " + keys + "\n" + sync.YAML(objects))
			if secret, _ := kubeobj.As[corev1.Secret](objects[0]); secret.Kind == "Secret" {
				fmt.Fprintf(&got, "# unmasked: %q\n", secret.Data)
			}
			for i, ref := range kubeobj.Refs(objects) {
				assert.Check(t, cmp.Equal(strings.Contains(OrphanPatch(ref), "Orphan"), i == len(objects)-1), ref.Title())
			}
		}
		golden.Assert(t, got.String(), engine+".golden")
	}
}

func TestConfigSyncsManagerGetsTheClustersName(t *testing.T) {
	controllers := func(text string) (string, error) {
		path := fs.NewFile(t, "manifest", fs.WithContent(text)).Path()
		a := setup(t, "engine: config-sync, repo: 'https://example.com/a', manifest: '"+path+"'").Addons(nil)[0]
		objects, err := a.Objects(t.Context())
		return a.YAML(objects), err
	}
	const manager = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: reconciler-manager, namespace: config-management-system},
  spec: {template: {spec: {containers: [{name: agent}, {name: reconciler-manager, env: [{name: CLUSTER_NAME, value: old}, {name: A}]}]}}}}`
	got, err := controllers(manager)
	assert.NilError(t, err)
	assert.Check(t, cmp.Contains(strings.Join(strings.Fields(got), " "), "- name: agent - env: - name: A - name: CLUSTER_NAME value: demo name: reconciler-manager"))
	_, err = controllers(strings.ReplaceAll(manager, "reconciler-manager", "config-management-operator"))
	assert.ErrorContains(t, err, "the manifest has no Deployment config-management-system/reconciler-manager")
}

func TestOnlyAGeneratedKeyIsTakenToBeUnregistered(t *testing.T) {
	with := func(key string) watcher {
		return watcher{Setup: Setup{Login: func() Login { return Login{DeployKey: key} }}}
	}
	for err, want := range map[error]bool{
		reported("ssh: handshake failed: ssh: unable to authenticate"): true,
		reported("git@example.com: Permission denied (publickey)."):    true,
		reported("knownhosts: key mismatch"):                           false,
		errors.New("the API is unable to authenticate"):                false,
		nil: false,
	} {
		assert.Check(t, with("ssh-ed25519 A").keyRefused(err) == want && !with("").keyRefused(err), err)
	}
}

func archive(t *testing.T, namesAndTexts ...string) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	for i := 0; i < len(namesAndTexts); i += 2 {
		assert.NilError(t, w.WriteHeader(&tar.Header{Name: namesAndTexts[i], Size: int64(len(namesAndTexts[i+1]))}))
		_, err := w.Write([]byte(namesAndTexts[i+1]))
		assert.NilError(t, err)
	}
	assert.NilError(t, errors.Join(w.Close(), zipped.Close()))
	return packed.Bytes()
}

func TestOnlyTheLibrarysTemplatesAreTaken(t *testing.T) {
	template := func(name string) string {
		return "{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: " + name + "}}"
	}
	whole := archive(t, "top/library/general/a/template.yaml", template("a"), "top/library/general/a/samples/x/constraint.yaml", "{",
		"top/artifacthub/library/general/a/1.0.0/template.yaml", template("old"), "top/library/pod-security-policy/b/template.yaml", template("b"))
	templates, err := templatesIn(whole)
	assert.NilError(t, err)
	assert.Assert(t, cmp.Len(templates, 2))
	assert.Equal(t, templates[0].GetName()+templates[1].GetName(), "ab")

	for want, packed := range map[string][]byte{
		"invalid header":                  []byte("<html>Log in</html>"),
		"unexpected EOF":                  whole[:len(whole)/2],
		"it holds no templates":           archive(t, "top/README.md", "text"),
		"g/a/template.yaml: document 1: ": archive(t, "top/library/g/a/template.yaml", "{"),
	} {
		_, err := templatesIn(packed)
		assert.Check(t, cmp.ErrorContains(err, want))
	}
}
