package manifest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
)

type files = map[string]string

func write(t *testing.T, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		assert.NilError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

// titles reads the locations, and names what they hold.
func titles(t *testing.T, cache *artifact.ChartCache, places ...string) (string, error) {
	var locations []config.Location
	for _, place := range places {
		locations = append(locations, config.Location(place))
	}
	objects, err := At(cache, locations...)(t.Context())
	var found []string
	for _, ref := range kubeobj.Refs(objects) {
		found = append(found, ref.Title())
	}
	return strings.Join(found, ", "), err
}

func serve(t *testing.T, content string) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/a.yaml", requests
}

func checksum(content string) string {
	return fmt.Sprintf("#sha256=%x", sha256.Sum256([]byte(content)))
}

func TestFoldersAndKustomizations(t *testing.T) {
	dir := write(t, files{
		"plain/b.YML": configMap("b"), "plain/a.yaml": configMap("a"), "plain/c d/e.json": `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "e"}}`,
		"plain/empty.yaml": "", "plain/README.md": "text", "plain/a.yaml~": "text", "plain/.git/f.yaml": "text", "plain/._a.yaml": "text",
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("a"), "base/unlisted.yaml": configMap("unlisted"),
		"made/kustomization.yaml": "generatorOptions: {disableNameSuffixHash: true}\nconfigMapGenerator: [{name: m, files: [a, key=a], envs: [b]}]", "made/a": "text", "made/b": "B=1",
		"envs/prod/kustomization.yml": crlf("namespace: prod\nnamePrefix: p-\nresources: [../../base]\npatches:\n- patch: |\n    " +
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {site: 'https://example.com'}}\n"),
	})
	for path, want := range map[string]string{
		"plain":                   "ConfigMap a, ConfigMap b, Pod e",
		"plain/b.YML":             "ConfigMap b",
		"base":                    "ConfigMap a",
		"base/kustomization.yaml": "ConfigMap a",
		"made":                    "ConfigMap m",
		"envs":                    "ConfigMap prod/p-a",
	} {
		got, err := titles(t, nil, filepath.Join(dir, path))
		assert.Check(t, err, path)
		assert.Check(t, cmp.Equal(got, want), path)
	}
}

func TestUnusableFolders(t *testing.T) {
	kustomized := func(text string) files { return files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": text} }
	many := `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Repeat(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}},`, maxObjects/2) +
		`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}]}`
	for _, c := range []struct {
		content files
		want    string
	}{
		{files{"README.md": "text", "a.yaml": "# nothing"}, "holds no objects"},
		{files{"a.yaml": configMap("a"), "values.yaml": "password: hunter2"}, "values.yaml: document 1: it is not a Kubernetes object"},
		{files{strings.Repeat("d/", maxDepth+1) + "a.yaml": configMap("a")}, "more than 16 folders deep"},
		{files{"a.json": many, "b.json": many}, "b.json: an add-on may have up to 32 MiB and 5000 objects"},
		{files{"kustomization.yaml": "resourcse: [a.yaml]"}, "resourcse"},
		{files{"kustomization.yaml": "resources: [gone.yaml]"}, "names gone.yaml, which is not on this computer"},
		{kustomized("apiVersion: v1\nkind: Secret\nstringData: {password: hunter2}"), "metadata.name"},
		{kustomized(secretHead + "stringData:\n  password: *hunter2"), "a.yaml"},
		{files{"kustomization.yaml": "secretGenerator: [{name: a, literals: [password=hunter2, user]}]"}, "literal"},
		{files{"kustomization.yaml": "patches: [{patch: 'stringData: {password: hunter2}'}]"}, "unable to parse SM or JSON patch"},
	} {
		_, err := titles(t, nil, write(t, c.content))
		if assert.Check(t, cmp.ErrorContains(err, c.want)) {
			assert.Check(t, fail.KindOf(err) == fail.Invalid && fail.HasNext(err) && !strings.Contains(err.Error(), "hunter2"), err)
		}
	}
}

func TestAMissingOrHugeFile(t *testing.T) {
	dir := write(t, files{"huge.yaml": ""})
	assert.NilError(t, os.Truncate(filepath.Join(dir, "huge.yaml"), maxMiB<<20+1))
	_, err := titles(t, nil, dir)
	assert.ErrorIs(t, err, errTooLarge)
	_, err = titles(t, nil, filepath.Join(dir, "gone.yaml"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestAKustomizationDownloadsNothing(t *testing.T) {
	address, requests := serve(t, configMap("a"))
	for _, text := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "transformers: [URL]", "patches: [{path: URL}]",
		"patchesStrategicMerge: [URL]", "patchesJson6902: [{path: URL, target: {name: a}}]", "replacements: [{path: URL}]", "openapi: {path: URL}",
		"configMapGenerator: [{name: a, files: [key=URL]}]", "secretGenerator: [{name: a, envs: [URL]}]",
	} {
		dir := write(t, files{"kustomization.yaml": "resources: [base]", "base/kustomization.yaml": strings.ReplaceAll(text, "URL", address)})
		_, err := titles(t, nil, dir)
		assert.Check(t, cmp.ErrorContains(err, address+", which is not on this computer"), text)
		assert.Check(t, cmp.Equal(requests.Swap(0), int32(0)), text)
	}
}

func TestAURLMustMatchItsChecksum(t *testing.T) {
	address, _ := serve(t, configMap("a"))
	cache := artifact.NewChartCache(nil, artifact.Options{CacheDir: t.TempDir()})
	got, err := titles(t, cache, write(t, files{"b.yaml": configMap("b")}), address+checksum(configMap("a")))
	assert.NilError(t, err)
	assert.Equal(t, got, "ConfigMap b, ConfigMap a")

	got, err = titles(t, cache, address+"?token=hunter2"+checksum("other"))
	assert.ErrorContains(t, err, address+" has digest")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
	assert.Equal(t, got, "")

	address, _ = serve(t, "<html>")
	_, err = titles(t, cache, address+"?token=hunter2"+checksum("<html>"))
	assert.ErrorContains(t, err, address+": document 1")
}

func TestBeingOfflineHidesNoMistake(t *testing.T) {
	address, requests := serve(t, configMap("a"))
	cache := artifact.NewChartCache(nil, artifact.Options{CacheDir: t.TempDir()})
	cache.Offline = true
	_, err := titles(t, cache, address+checksum(configMap("a")))
	assert.ErrorIs(t, err, artifact.ErrOffline)
	_, err = titles(t, cache, address+checksum(configMap("a")), t.TempDir())
	assert.ErrorContains(t, err, "holds no objects")
	assert.Equal(t, requests.Load(), int32(0))
}

func TestARunGetsWhatItsPlanRead(t *testing.T) {
	dir := write(t, files{"a.yaml": configMap("a")})
	source := At(nil, config.Location(dir))
	for range 2 {
		objects, err := source(t.Context())
		assert.NilError(t, err)
		assert.DeepEqual(t, objects, mustParse(t, configMap("a")))
		assert.NilError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(configMap("edited")), 0o600))
	}
}
