package kubeconfig

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"

	"slipway/internal/fail"
)

const twoContexts = `apiVersion: v1
kind: Config
current-context: a
clusters:
- {name: a, cluster: {server: "https://a.example.com", certificate-authority: ca.crt}}
- {name: b, cluster: {server: "https://b.example.com"}}
contexts:
- {name: a, context: {cluster: a, user: a}}
- {name: b, context: {cluster: b, user: b}}
users:
- {name: a, user: {token: hunter2}}
- {name: b, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}}
`

func TestLoadChoosesAsKubectlDoes(t *testing.T) {
	dir := fs.NewDir(t, "kube", fs.WithFiles(map[string]string{"config": twoContexts, "first": "current-context: b", "ca.crt": "ca"}))
	t.Setenv("KUBECONFIG", dir.Join("first")+":"+dir.Join("absent")+":"+dir.Join("config"))

	named, err := Load(dir.Join("config"), "")
	assert.NilError(t, err)
	assert.DeepEqual(t, []string{named.Host, named.BearerToken, named.CAFile}, []string{"https://a.example.com", "hunter2", dir.Join("ca.crt")})

	for path, context := range map[string]string{dir.Join("config"): "b", "": ""} {
		other, err := Load(path, context)
		assert.NilError(t, err)
		assert.DeepEqual(t, []string{other.Host, other.ExecProvider.Command}, []string{"https://b.example.com", dir.Join("login")})
	}
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	dir := fs.NewDir(t, "kube", fs.WithFiles(map[string]string{
		"config": twoContexts, "empty": "", "broken": "users: *hunter2", "dangling": strings.Replace(twoContexts, "cluster: b,", "cluster: gone,", 1),
	}))
	t.Setenv("KUBECONFIG", dir.Join("absent"))
	for _, c := range []struct{ path, context, want string }{
		{dir.Join("absent"), "", "correct provider.kubeconfig.path"},
		{"", "", "there is no context in " + dir.Join("absent")},
		{dir.Join("empty"), "", "there is no context in " + dir.Join("empty")},
		{dir.Join("broken"), "", dir.Join("broken") + " is not a valid kubeconfig"},
		{dir.Join("config"), "c", "set provider.kubeconfig.context to one of a, b"},
		{dir.Join("config"), "a", "ca.crt"},
		{dir.Join("dangling"), "b", "context b in " + dir.Join("dangling")},
	} {
		_, err := Load(c.path, c.context)
		if assert.Check(t, cmp.ErrorContains(err, c.want)) {
			assert.Check(t, fail.KindOf(err) == fail.Invalid && fail.HasNext(err) && !strings.Contains(err.Error(), "hunter2"), err)
		}
	}
}
