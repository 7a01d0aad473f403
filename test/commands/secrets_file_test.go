package commands

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/pki"
	"slipway/test/leak"
)

// form is how a cluster file gives a value that can be a secret.
type form int

const (
	leftOut form = iota
	asSecret
	inClear
)

// planting is one such value, in one version of the file.
type planting struct {
	form  form
	value leak.Canary
	// moved puts it in its other place: another registry, path, key or name.
	moved bool
}

func (p planting) place(first, second string) string {
	if p.moved {
		return second
	}
	return first
}

// secretKind is a place where a user can put a secret.
type secretKind struct {
	// key is its path in the cluster file.
	key string
	// canBeClear is set where the same place takes a value that is no secret.
	canBeClear bool
}

// inManifest is the one kind that the cluster file has no key for.
const inManifest = "a Secret among an add-on's manifests"

var secretKinds = []secretKind{
	{key: "registries.password"},
	{key: "registries.ca"},
	{key: "proxy.password"},
	{key: "artifacts.password"},
	{key: "pools.files.from", canBeClear: true},
	{key: "addons.values", canBeClear: true},
	{key: "addons.chart.values", canBeClear: true},
	{key: "addons.chart.password"},
	{key: "gitops.auth.token"},
	{key: "gitops.auth.ssh.key"},
	{key: "provider.ssh.passphrase"},
	{key: "provider.ssh.sudoPassword"},
	{key: "pki.ca.key"},
	{key: "pki.ca.etcd.key"},
	{key: "pki.ca.frontProxy.key"},
	{key: inManifest, canBeClear: true},
}

// leakyChart repeats its values in every way that charts do, outside any Secret.
const leakyChart = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
{{- range $key, $value := .Values }}
  {{ $key }}: {{ $value | quote }}
  {{ $key }}-url: {{ print "db://u:" (urlquery $value) | quote }}
  {{ $key }}-basic: {{ print "u:" $value | b64enc }} {{ print "me:" $value | b64enc }} {{ print "you:" $value | b64enc }}
  {{ $key }}-changed: {{ replace "&" "and" $value | quote }}
{{- end }}
`

// startChartSite serves leakyChart under any name and path, as a repository and as the mirror of the presets' repositories.
func startChartSite(t *testing.T) string {
	var index strings.Builder
	index.WriteString("entries:\n")
	archives := map[string][]byte{}
	for name, version := range map[string]string{"shop": "1.0.0", "kured": "6.1.0"} {
		var packed bytes.Buffer
		compressed := gzip.NewWriter(&packed)
		archive := tar.NewWriter(compressed)
		files := map[string]string{"Chart.yaml": "{apiVersion: v2, name: " + name + ", version: " + version + "}", "templates/a.yaml": leakyChart}
		for file, text := range files {
			assert.NilError(t, archive.WriteHeader(&tar.Header{Name: name + "/" + file, Size: int64(len(text))}))
			_, err := archive.Write([]byte(text))
			assert.NilError(t, err)
		}
		assert.NilError(t, archive.Close())
		assert.NilError(t, compressed.Close())
		archives[name+".tgz"] = packed.Bytes()
		fmt.Fprintf(&index, "  %s: [{version: %s, urls: [%[1]s.tgz], digest: '%[3]x'}]\n", name, version, sha256.Sum256(packed.Bytes()))
	}
	archives["index.yaml"] = []byte(index.String())
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(archives[path.Base(r.URL.Path)])
	}))
}

// plantedFile writes one version of a cluster file, and the files that it refers to.
type plantedFile struct {
	t                       *testing.T
	dir, site, distribution string
	// plantings are by the kinds' keys.
	plantings map[string]planting
	// cas are the user's own. With unfitKeys, the file gives other keys for them.
	cas       *pki.Secrets
	unfitKeys bool
}

// write returns the file's path.
func (f plantedFile) write(name, content string) string {
	path := filepath.Join(f.dir, name)
	assert.NilError(f.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// secret returns a reference to a file of that content.
func (f plantedFile) secret(content string) string {
	return "{file: " + f.write(fmt.Sprintf("%.8x.secret", sha256.Sum256([]byte(content))), content) + "}"
}

// ifSecret fills the format with a reference to the kind's secret. It is empty if there is none.
func (f plantedFile) ifSecret(key, format string) string {
	if p := f.plantings[key]; p.form == asSecret {
		return fmt.Sprintf(format, f.secret(p.value.Value()+"\n"))
	}
	return ""
}

// privateKey is a real one, with the canary as its comment.
func (f plantedFile) privateKey(key string) string {
	block, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), f.plantings[key].value.Value())
	assert.NilError(f.t, err)
	return string(pem.EncodeToMemory(block))
}

const someCertificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"

func (f plantedFile) text() string {
	registry := f.plantings["registries.password"].place("one.test", "two.test")
	registryCA := ""
	if f.plantings["registries.ca"].form == asSecret {
		registryCA = ", ca: " + f.secret(someCertificate+f.privateKey("registries.ca"))
	}
	const login = ", username: me, password: %s"
	return strings.Join([]string{
		"apiVersion: slipway/v1",
		"name: demo",
		"provider: {ssh: {user: me" + f.ifSecret("provider.ssh.passphrase", ", passphrase: %s") +
			f.ifSecret("provider.ssh.sudoPassword", ", sudoPassword: %s") + "}}",
		"kubernetes: {distribution: " + f.distribution + "}",
		"network: {cni: none}",
		"registries: [{host: " + registry + ", mirrors: ['https://mirror.test']" + registryCA + f.ifSecret("registries.password", login) + "}]",
		"proxy: {url: 'http://proxy.test:3128'" + f.ifSecret("proxy.password", login) + "}",
		"artifacts: {mirror: '" + f.site + "'" + f.ifSecret("artifacts.password", login) + "}",
		"pools:",
		"  - {name: cp, roles: [control-plane, etcd], hosts: [{name: cp, address: 192.0.2.1}], files: [" + f.poolFile() + "]}",
		"  - {name: work, roles: [worker], hosts: [{name: work, address: 192.0.2.2}], files: [" + f.poolFile() + "]}",
		"addons:",
		"  - {name: app, manifests: [" + f.write("app.yaml", f.manifest()) + "]}",
		"  - {name: kured, preset: kured, values: {" + f.values("addons.values") + "}}",
		f.chart(),
		f.gitOps(),
		f.ownCAs(),
	}, "\n")
}

func (f plantedFile) poolFile() string {
	p := f.plantings["pools.files.from"]
	at := "{path: /etc/app/" + p.place("one", "two")
	switch p.form {
	case asSecret:
		return at + ", from: " + f.secret("user ana\n"+p.value.Value()+"\n") + "}"
	case inClear:
		return fmt.Sprintf("%s, content: %q}", at, "user bo\n"+p.value.Value()+"\n")
	}
	return ""
}

func (f plantedFile) values(key string) string {
	p := f.plantings[key]
	if p.form == inClear {
		return fmt.Sprintf("%s: %q", p.place("one", "two"), p.value.Value())
	}
	return f.ifSecret(key, p.place("one", "two")+": %s")
}

// chart leaves the ConfigMap to a manifest when its value is taken out and moved, so that the manifest takes over the chart's object.
func (f plantedFile) chart() string {
	if p := f.plantings["addons.chart.values"]; p.form == leftOut && p.moved {
		const heir = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {added: text}}"
		return "  - {name: heir, manifests: [" + f.write("heir.yaml", heir) + "]}"
	}
	return "  - {name: shop, chart: {repo: '" + f.site + "', name: shop, version: 1.0.0, namespace: default, values: {" +
		f.values("addons.chart.values") + "}" + f.ifSecret("addons.chart.password", ", username: me, password: %s") + "}}"
}

// manifest repeats a Secret's value in a ConfigMap, as kustomize's replacements do.
func (f plantedFile) manifest() string {
	p := f.plantings[inManifest]
	object := func(kind, name, field, value string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: %s, metadata: {name: %s}, %s: {value: %q}}\n", kind, name, field, value)
	}
	switch name := p.place("one", "two"); p.form {
	case asSecret:
		return object("Secret", name, "stringData", p.value.Value()) + object("ConfigMap", "settings", "data", "login "+p.value.Value())
	case inClear:
		return object("ConfigMap", name, "data", p.value.Value()) + object("ConfigMap", "settings", "data", "none")
	}
	return object("ConfigMap", "settings", "data", "none")
}

func (f plantedFile) gitOps() string {
	const controllers = "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}"
	head := "gitops: {engine: flux, manifest: " + f.write("flux.yaml", controllers)
	if f.plantings["gitops.auth.token"].form == asSecret || f.plantings["gitops.auth.ssh.key"].form != asSecret {
		return head + ", repo: 'https://git.test/repo'" + f.ifSecret("gitops.auth.token", ", auth: {token: %s}") + "}"
	}
	hostKey, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	assert.NilError(f.t, err)
	key := f.secret(f.privateKey("gitops.auth.ssh.key"))
	return head + ", repo: 'git@git.test:repo', auth: {ssh: {key: " + key + ", hostKeys: ['" + host.KeyLine(hostKey) + "']}}}"
}

// newCAs returns some that are valid in the simulator's time.
func newCAs(t *testing.T) *pki.Secrets {
	cfg, err := config.Parse([]byte("{apiVersion: slipway/v1, name: demo, provider: {local: {}}}"), config.Source{Name: "test"})
	assert.NilError(t, err)
	cas, err := pki.NewSecrets(cfg.PKI, time.Date(2026, time.December, 1, 0, 0, 0, 0, time.UTC))
	assert.NilError(t, err)
	return cas
}

func (f plantedFile) hasOwnCAs() bool { return f.plantings["pki.ca.key"].form == asSecret }

// ownCAs has each canary before its key, where PEM allows any text.
func (f plantedFile) ownCAs() string {
	if !f.hasOwnCAs() {
		return ""
	}
	pair := func(kind string, ca pki.Pair) string {
		if f.unfitKeys {
			ca.Key = f.privateKey(kind)
		}
		return "cert: " + f.secret(ca.Cert) + ", key: " + f.secret(f.plantings[kind].value.Value()+"\n"+ca.Key)
	}
	return fmt.Sprintf("pki: {ca: {%s, etcd: {%s}, frontProxy: {%s}}}",
		pair("pki.ca.key", f.cas.Cluster), pair("pki.ca.etcd.key", f.cas.Etcd), pair("pki.ca.frontProxy.key", f.cas.FrontProxy))
}
