package helm

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"slipway/internal/artifact"
	"slipway/internal/fail"
)

func packedShop(t *testing.T) string {
	loaded, err := loader.Load(shop(t, nil))
	assert.NilError(t, err)
	path, err := chartutil.Save(loaded, t.TempDir())
	assert.NilError(t, err)
	packed, err := os.ReadFile(path)
	assert.NilError(t, err)
	return string(packed)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func site(content files) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch text, found := content[r.URL.Path]; {
		case !found:
			http.NotFound(w, r)
		case strings.HasPrefix(text, "http://"):
			http.Redirect(w, r, text, http.StatusFound)
		default:
			_, _ = io.WriteString(w, text)
		}
	}
}

func private(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func login(password string) artifact.Access {
	return artifact.Access{Login: url.UserPassword("me", password)}
}

// assertFetch wants the chart, or else a refusal with that text.
func assertFetch(t *testing.T, spec Spec, want string) {
	t.Helper()
	loaded, err := newChart(t, spec).load(t.Context())
	if want == "" {
		assert.NilError(t, err, spec.Version)
		assert.Equal(t, loaded.Name(), "shop")
	} else if assert.Check(t, cmp.ErrorContains(err, want)) {
		assert.Check(t, fail.KindOf(err) == fail.Refused && !strings.Contains(err.Error(), "hunter"), err)
	}
}

func TestChartsFromARepository(t *testing.T) {
	packed := packedShop(t)
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Check(t, cmp.Equal(r.Header.Get("Authorization"), ""), "the login went to another host")
		_, _ = io.WriteString(w, packed)
	}))
	host := serve(t, private(site(files{
		"/charts/index.yaml": fmt.Sprintf(`entries:
  shop:
  - {version: 1.0.0, urls: [shop.tgz], digest: "%x"}
  - {version: v2.0.0, urls: [/charts/shop.tgz]}
  - {version: 3.0.0, urls: ["%s/shop.tgz"]}
  - {version: 4.0.0, urls: [moved.tgz]}
  - {version: 5.0.0, urls: [shop.tgz], digest: "sha256:abc"}
  - {version: 6.0.0, urls: [page.html]}
  - {version: 7.0.0}
`, sha256.Sum256([]byte(packed)), elsewhere),
		"/charts/shop.tgz": packed, "/charts/moved.tgz": elsewhere, "/charts/page.html": "<html>", "/index.yaml": "<html>",
	})))
	repo := host + "/charts"
	for version, want := range map[string]string{
		"1.0.0": "", "v1.0.0": "", "2.0.0": "", "3.0.0": "", "4.0.0": "", "5.0.0": ", not abc", "6.0.0": "is no chart",
		"7.0.0": "has no version 7.0.0", "8.0.0": "has no version 8.0.0 of shop\nnext: choose one that it has, such as 1.0.0",
	} {
		assertFetch(t, Spec{Repo: repo, Name: "shop", Version: version, Access: login("hunter2")}, want)
	}
	assertFetch(t, Spec{Repo: repo, Name: "shpo", Version: "1.0.0", Access: login("hunter2")}, "has no chart shpo")
	assertFetch(t, Spec{Repo: host, Name: "shop", Version: "1.0.0", Access: login("hunter2")}, "is not the index of a chart repository")
	assertFetch(t, Spec{Repo: repo, Name: "shop", Version: "1.0.0", Access: login("hunter3")}, "401 Unauthorized")
}

func TestChartsFromARegistry(t *testing.T) {
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, t.TempDir()+"/absent")
	}
	charts := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	open, closed := strings.TrimPrefix(serve(t, charts), "http://"), strings.TrimPrefix(serve(t, private(charts)), "http://")
	other, err := mutate.AppendLayers(empty.Image, static.NewLayer([]byte("signature"), "application/vnd.cncf.helm.chart.provenance.v1.prov"))
	assert.NilError(t, err)
	chart, err := mutate.AppendLayers(other, static.NewLayer([]byte(packedShop(t)), "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
	assert.NilError(t, err)
	for version, content := range map[string]remote.Taggable{"1.2.3_build": chart, "2.0.0": other} {
		tag, err := name.NewTag(open + "/team/shop:" + version)
		assert.NilError(t, err)
		assert.NilError(t, remote.Push(tag, content))
	}

	for version, want := range map[string]string{"1.2.3+build": "", "2.0.0": "it has no layer of type", "3.0.0": "team/shop:3.0.0"} {
		assertFetch(t, Spec{Repo: "oci://" + open + "/team", Name: "shop", Version: version}, want)
	}
	for password, want := range map[string]string{"hunter2": "", "hunter3": "401"} {
		assertFetch(t, Spec{Repo: "oci://" + closed + "/team", Name: "shop", Version: "1.2.3+build", Access: login(password)}, want)
	}
	index := site(files{"/index.yaml": "entries: {shop: [{version: 1.2.3, urls: ['oci://" + open + "/team/shop:1.2.3+build']}]}"})
	assertFetch(t, Spec{Repo: serve(t, index), Name: "shop", Version: "1.2.3"}, "")
}
