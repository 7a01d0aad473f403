package kubeconfig

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/fail"
)

// others is laid out as kubectl writes it, so that a merge must keep every line.
const others = `apiVersion: v1
clusters:
- cluster:
    certificate-authority: certs/prod.crt
    extensions:
    - extension:
        provider: minikube
      name: cluster_info
    server: https://prod.example.test
  name: prod
- cluster:
    from-a-newer-kubectl: 9007199254740993
    server: https://staging.example.test
  name: staging
contexts:
- context:
    cluster: prod
    namespace: shop
    user: admin
  name: prod
- context:
    cluster: staging
    user: ann@edge
  name: edge
current-context: prod
extensions:
- extension:
    theme: dark
  name: viewer
kind: Config
users:
- name: admin
  user:
    client-key: ../keys/prod.key
- name: ann@edge
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: ./login
`

func existing(t *testing.T, content string) (dir *fs.Dir, path string) {
	t.Helper()
	dir = fs.NewDir(t, "", fs.WithFile("config", content, fs.WithMode(0o644)))
	return dir, dir.Join("config")
}

func load(t *testing.T, path string) *api.Config {
	t.Helper()
	config, err := clientcmd.LoadFromFile(path)
	assert.NilError(t, err)
	return config
}

func TestMergeKeepsOtherClusters(t *testing.T) {
	dir, path := existing(t, others)
	assert.NilError(t, Merge(t.Context(), path, access("demo", "admin")))

	data, err := os.ReadFile(path)
	assert.NilError(t, err)
	rest := string(data)
	for line := range strings.Lines(strings.Replace(others, "current-context: prod", "current-context: demo", 1)) {
		var found bool
		_, rest, found = strings.Cut(rest, line)
		assert.Assert(t, found, "lost %q in:\n%s", line, data)
	}
	got := load(t, path)
	assert.Equal(t, string(got.AuthInfos[got.Contexts["demo"].AuthInfo].ClientKeyData), "key for demo")
	assert.Assert(t, fs.Equal(dir.Path(), fs.Expected(t, fs.WithFile("config", string(data), fs.WithMode(0o600)))))
}

func TestMergeStartsAFile(t *testing.T) {
	paths := []string{fs.NewDir(t, "").Join(".kube", "config")}
	for _, content := range []string{"", "\n# nothing yet\n", "clusters: null\nusers: []\n", `{"kind": "Config"}`} {
		_, path := existing(t, content)
		paths = append(paths, path)
	}
	for _, path := range paths {
		assert.NilError(t, Merge(t.Context(), path, access("demo", "admin")))
		assert.NilError(t, clientcmd.ConfirmUsable(*load(t, path), ""))
	}
}

func TestMergeUpdatesOurEntriesAfterKubectlEditedThem(t *testing.T) {
	if _, err := exec.LookPath("kubectl"); err != nil {
		t.Skip("kubectl is not on PATH")
	}
	dir, path := existing(t, others)
	t.Setenv("HOME", dir.Path())
	a := access("demo", "admin")
	assert.NilError(t, Merge(t.Context(), path, a))
	out, err := exec.CommandContext(t.Context(), "kubectl", "--kubeconfig", path,
		"config", "set-context", "--current", "--namespace", "web").CombinedOutput()
	assert.NilError(t, err, "%s", out)

	a.Server, a.Credentials.Key = "https://192.0.2.1:6443", "renewed"
	assert.NilError(t, Merge(t.Context(), path, a))
	got := load(t, path)
	assert.Equal(t, got.Clusters["demo"].Server, a.Server)
	assert.Equal(t, string(got.AuthInfos["admin@demo"].ClientKeyData), "renewed")
	assert.Equal(t, got.Contexts["demo"].Namespace, "web")
}

func TestMergeRefusesAndTouchesNothing(t *testing.T) {
	for _, tt := range []struct {
		content, want string
		access        Access
	}{
		{others, `cluster named "staging"`, access("staging", "admin")},
		{others, `user named "ann@edge"`, access("edge", "ann")},
		{others, `context named "edge"`, access("edge", "admin")},
		{"users: [CANARY", "not a valid kubeconfig", access("demo", "admin")},
		{"users: CANARY", "not a valid kubeconfig", access("demo", "admin")},
		{"apiVersion: slipway/v1\nname: demo\n", "not a valid kubeconfig", access("demo", "admin")},
	} {
		dir, path := existing(t, tt.content)
		before := fs.ManifestFromDir(t, dir.Path())
		err := Merge(t.Context(), path, tt.access)
		assert.ErrorContains(t, err, tt.want)
		assert.Equal(t, fail.KindOf(err), fail.Refused)
		assert.Assert(t, !strings.Contains(err.Error(), "CANARY"))
		assert.Assert(t, fs.Equal(dir.Path(), before))
	}
}

func TestConcurrentMergesThroughALinkLoseNothing(t *testing.T) {
	_, target := existing(t, others)
	link := fs.NewDir(t, "").Join("config")
	assert.NilError(t, os.Symlink(target, link))
	const merges = 6
	var group errgroup.Group
	for i := range merges {
		group.Go(func() error {
			return Merge(t.Context(), []string{link, target}[i%2], access("c"+strconv.Itoa(i), "admin"))
		})
	}
	assert.NilError(t, group.Wait())
	got := load(t, target)
	assert.DeepEqual(t, []int{len(got.Clusters), len(got.AuthInfos), len(got.Contexts)}, []int{2 + merges, 2 + merges, 2 + merges})
	still, err := os.Readlink(link)
	assert.NilError(t, err)
	assert.Equal(t, still, target)
}

func TestMergeRespectsKubectlsLock(t *testing.T) {
	dir, path := existing(t, others)
	fs.Apply(t, dir, fs.WithFile("config.lock", ""))
	before := fs.ManifestFromDir(t, dir.Path())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Merge(ctx, path, access("demo", "admin"))
	assert.ErrorContains(t, err, "remove "+path+".lock")
	assert.Equal(t, fail.KindOf(err), fail.Locked)
	assert.Assert(t, fs.Equal(dir.Path(), before))
}
