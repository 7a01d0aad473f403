package helm

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	release "helm.sh/helm/v4/pkg/release/v1"

	"slipway/internal/addon"
	"slipway/internal/artifact"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

type (
	files = map[string]string
	tree  = map[string]any
)

const metadata = "apiVersion: v2\nname: shop\nversion: 1.2.3\n"

func write(t *testing.T, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		assert.NilError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

// shop writes a chart, with these files added or replaced.
func shop(t *testing.T, changed files) string {
	hook := func(event string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {name: " + event + ", annotations: {helm.sh/hook: " + event + "}}}"
	}
	content := files{
		"Chart.yaml":  metadata,
		"values.yaml": "password: unset\n",
		"templates/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n" +
			"  kubernetes: {{ .Capabilities.KubeVersion }}\n  login: me:{{ .Values.password }}\n",
		"templates/hook.yaml": hook("pre-install"), "templates/test.yaml": hook("test"), "templates/NOTES.txt": "Thanks.",
		"crds/widget.yaml":                "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}}",
		"charts/cache/Chart.yaml":         "apiVersion: v2\nname: cache\nversion: 0.1.0\n",
		"charts/cache/templates/pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: cache}}",
	}
	maps.Copy(content, changed)
	return write(t, content)
}

func newChart(t *testing.T, spec Spec) *Chart {
	spec.Target = addon.Release{Namespace: "team", Name: "web"}
	return New(Env{UID: "uid", Kubernetes: "1.34.3", ChartCache: artifact.NewChartCache(nil, artifact.Options{CacheDir: t.TempDir()})}, spec)
}

func withPassword(path, password string) Spec {
	return Spec{Path: path, Layers: []tree{{"password": password}}, Secrets: []string{password}}
}

func TestALocalChartRendersAlikeEachTime(t *testing.T) {
	spec := withPassword(shop(t, nil), "hunter2")
	spec.Patch = func(object kubeobj.Object) { kubeobj.Label(object, "patched", "yes") }
	c := newChart(t, spec)
	for range 2 {
		objects, err := c.Render(t.Context())
		assert.NilError(t, err)
		var got []string
		for _, ref := range kubeobj.Refs(objects) {
			got = append(got, ref.Title())
		}
		assert.DeepEqual(t, got, []string{"CustomResourceDefinition widgets.example.com", "ConfigMap team/web", "Pod team/cache", "Job pre-install"})
		assert.DeepEqual(t, objects[1].Object["data"], tree{"kubernetes": "v1.34.3", "login": "me:hunter2"})
		assert.Equal(t, objects[1].GetLabels()["patched"], "yes")
	}
}

func TestThePlanOfANewReleaseShowsAllButItsSecrets(t *testing.T) {
	compare := func(password string) []plan.Change {
		found, err := newChart(t, withPassword(shop(t, nil), password)).Compare(t.Context(), addon.View{})
		assert.NilError(t, err)
		assert.Check(t, len(found.Holds) == 2 && found.Warnings == nil && found.Deletes == nil, found)
		return found.Changes
	}
	changes := compare("hunter2")
	var got []string
	for _, change := range changes {
		got = append(got, strings.TrimSpace(fmt.Sprintln(change.Action, change.Subject, change.Detail)))
	}
	assert.DeepEqual(t, got, []string{
		"create Helm release team/web version 1.2.3", "create Namespace team", "create CustomResourceDefinition widgets.example.com",
		"create ConfigMap team/web", "create Pod team/cache", "create Job pre-install a pre-install hook",
	})
	assert.Check(t, cmp.Contains(changes[3].Diff, "login: me:(masked)"))
	assert.Check(t, !strings.Contains(fmt.Sprint(changes), "hunter2"))
	assert.Check(t, changes[0].Basis != compare("hunter3")[0].Basis)
}

func TestChartsThatCannotBeRendered(t *testing.T) {
	for want, changed := range map[string]files{
		"reading the chart":        {"Chart.yaml": "name: shop"},
		"is a library":             {"Chart.yaml": metadata + "type: library"},
		"helm dependency update /": {"Chart.yaml": metadata + "dependencies: [{name: db, version: 1.0.0}]"},
		"needs Kubernetes >=1.40, and the cluster has v1.34": {"Chart.yaml": metadata + "kubeVersion: '>=1.40'"},
		"(masked) is weak":                     {"templates/a.yaml": `{{ fail (print .Values.password " is weak") }}`},
		"/password":                            {"values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`},
		"a.yaml: Pod : it needs metadata.name": {"templates/a.yaml": "{apiVersion: v1, kind: Pod}"},
	} {
		_, err := newChart(t, withPassword(shop(t, changed), "hunter2")).Render(t.Context())
		if assert.Check(t, cmp.ErrorContains(err, want)) {
			assert.Check(t, fail.HasNext(err) && !strings.Contains(err.Error(), "hunter2"), err)
		}
	}
}

func TestATemplateMayFailUntilEarlierAddonsAreThere(t *testing.T) {
	c := newChart(t, withPassword(shop(t, files{"templates/a.yaml": `{{ fail (print "no issuer for " .Values.password) }}`}), "hunter2"))
	_, err := c.Compare(t.Context(), addon.View{})
	assert.ErrorContains(t, err, "no issuer for (masked)")
	found, err := c.Compare(t.Context(), addon.View{EarlierAddonChanges: true})
	assert.NilError(t, err)
	assert.Equal(t, found.Changes[0].Action, plan.Verify)
	assert.Check(t, cmp.Contains(found.Changes[0].Detail, "no issuer for (masked)"))
}

func TestALocalChartIsKnownByItsContent(t *testing.T) {
	describe := func(values string) string {
		text, err := newChart(t, Spec{Path: shop(t, files{"values.yaml": values})}).description(t.Context())
		assert.NilError(t, err)
		return text
	}
	assert.Equal(t, describe("a: 1\n"), describe("a: 1\r\n"))
	assert.Check(t, describe("a: 1\n") != describe("a: 2\n"))
}

func TestLaterValuesWin(t *testing.T) {
	dir := write(t, files{"1.yaml": "\uFEFFm: {a: 1, b: 1, c: 1, d: 1}\r\nlist: [1, 1]\r\ngone: 1\r\n", "2.yaml": "m: {b: 2, c: 2, d: 2}\nlist: [2]", "empty.yaml": "", "list.yaml": "[a]"})
	in := func(name string) string { return filepath.Join(dir, name) }
	c := newChart(t, Spec{
		ValuesFiles: []string{in("1.yaml"), in("2.yaml"), in("empty.yaml")}, Secrets: []string{"hunter2"},
		Layers: []tree{{"m": tree{"c": 3, "d": 3}}, {"m": tree{"d": "hunter2"}, "gone": nil}},
	})
	shown, err := c.Values()
	assert.NilError(t, err)
	assert.Equal(t, shown, "gone: null\nlist:\n- 2\nm:\n  a: 1\n  b: 2\n  c: 3\n  d: (masked)\n")
	given, err := c.values()
	assert.NilError(t, err)
	assert.Equal(t, given["m"].(tree)["d"], "hunter2")

	for _, name := range []string{"absent.yaml", "list.yaml"} {
		assert.ErrorContains(t, newChart(t, Spec{ValuesFiles: []string{in(name)}}).Check(t.Context()), "the values in "+in(name))
	}
}

func TestWhatWasOnceASecretStaysOne(t *testing.T) {
	labels := func(values tree, secret string) map[string]string {
		return New(Env{}, Spec{Secrets: []string{secret}}).secretLabels(values)
	}
	old := tree{"users": []any{tree{"key": "dropped"}}, "token": "was plain", "name": "public"}
	found := formerSecrets([]*release.Release{{Config: old, Labels: labels(old, "dropped")}}, labels(tree{"token": "new", "name": "public"}, "new"))
	slices.Sort(found)
	assert.DeepEqual(t, found, []string{"dropped", "was plain"})
}

func TestAPlanMasksWhatAChartDrawsAtRandom(t *testing.T) {
	path := shop(t, files{"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: k{{ randAlpha 20 }}, plain: text}}"})
	found, err := newChart(t, Spec{Path: path}).Compare(t.Context(), addon.View{})
	assert.NilError(t, err)
	assert.Check(t, cmp.Contains(fmt.Sprint(found.Changes), "+  key: (masked)\n+  plain: text\n"))
}

func TestAStrangersValuesAreShownOnlyWhereTheFileHasThemToo(t *testing.T) {
	theirs := tree{"same": "a", "changed": "b", "list": []any{"c", "d"}, "size": 1.0, "deep": tree{"key": "e"}}
	assert.DeepEqual(t, hideChanged(theirs, tree{"same": "a", "changed": "x", "list": []any{"c"}, "deep": "e"}),
		tree{"same": "a", "changed": "(masked)", "list": []any{"c", "(masked)"}, "size": 1.0, "deep": tree{"key": "(masked)"}})
}

func TestWhatATemplateMakesOfASecretIsMasked(t *testing.T) {
	const template = `apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  file: |
    port 80
    loud {{ upper .Values.password }}
    twice {{ print "u:" .Values.password | b64enc | b64enc }}
`
	a := addon.Addon{Chart: newChart(t, withPassword(shop(t, files{"templates/a.yaml": template}), "hunter2"))}
	found, err := a.Chart.Compare(t.Context(), addon.View{})
	assert.NilError(t, err)
	assert.Check(t, cmp.Contains(fmt.Sprint(found.Changes), "+    port 80\n+    (masked)\n+    (masked)\n"))
	objects, err := a.Preview(t.Context())
	assert.NilError(t, err)
	assert.Check(t, cmp.Contains(a.YAML(objects), "    port 80\n    (masked)\n    (masked)\n"))
}
