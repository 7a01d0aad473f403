package config_test

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// head is the three lines that every file needs, so a test's own text starts on line 4.
const head = "apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n"

func parse(text string) (*config.Cluster, error) {
	return config.Parse([]byte(text), config.Source{Name: "f", Dir: "/project"})
}

func mustParse(t assert.TestingT, text string) *config.Cluster {
	c, err := parse(text)
	assert.NilError(t, err)
	return c
}

func toJSON(t assert.TestingT, c *config.Cluster) string {
	out, err := json.MarshalIndent(c, "", "  ")
	assert.NilError(t, err)
	return string(out) + "\n"
}

// problems returns an error's text without its next action.
func problems(t assert.TestingT, err error) string {
	assert.Assert(t, err != nil, "the input was accepted")
	assert.Equal(t, fail.KindOf(err), fail.Invalid, err)
	text, _, hasNext := strings.Cut(err.Error(), "\nnext: ")
	assert.Assert(t, hasNext, err)
	return text
}

func TestDefaults(t *testing.T) {
	c := mustParse(t, head)
	golden.Assert(t, toJSON(t, c), "defaults.json")
	assert.Equal(t, c.Network.APIServiceAddress(), netip.MustParseAddr("10.96.0.1"))
}

func TestEverySection(t *testing.T) {
	golden.Assert(t, toJSON(t, mustParse(t, string(golden.Get(t, "full.yaml")))), "full.json")
}

func TestSpellingsOfTheSameFile(t *testing.T) {
	clean := string(golden.Get(t, "full.yaml"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	assert.NilError(t, err)
	want := toJSON(t, mustParse(t, clean))
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":             "\ufeff" + clean,
		"UTF-16":          utf16,
		"trailing spaces": strings.ReplaceAll(clean, "\n", " \t\n"),
		"markers":         "---\n" + clean + "---\n",
		"its own JSON":    want,
		"letter case": strings.NewReplacer("slipway/v1", "Slipway/V1", "podman", "Podman", "rsa-2048", "RSA-2048",
			"control-plane", "Control-Plane", "NoSchedule", "noschedule", "1.34.3", "V1.34.3", "corp.internal", "Corp.Internal.").Replace(clean),
		"booleans": strings.NewReplacer("Ports: true", "Ports: On", "Volume: true", "Volume: TRUE", "Scaling: false", "Scaling: no").Replace(clean),
		"quoted":   strings.NewReplacer("8443", `"8443"`, "count: 3", "count: '3'", "0755", "!!str 0755").Replace(clean),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, toJSON(t, mustParse(t, text)), want) })
	}
}

func TestEmptySectionsAreDefaults(t *testing.T) {
	text := "apiVersion: slipway/v1\nname: demo\nprovider: {local: }\nnetwork:\npools: []\nkubernetes: {featureGates: {}, api: {names: }}\n"
	assert.Equal(t, toJSON(t, mustParse(t, text)), toJSON(t, mustParse(t, head)))
}

func TestAnchorsAndMerges(t *testing.T) {
	got := mustParse(t, head+`pools:
  - &a {name: a, roles: [control-plane, etcd], count: 3, labels: &l {x: y}}
  - &b {name: b, roles: [worker], labels: *l}
  - {name: c, <<: [*b, *a]}`)
	want := mustParse(t, head+`pools:
  - {name: a, roles: [control-plane, etcd], count: 3, labels: {x: y}}
  - {name: b, roles: [worker], labels: {x: y}}
  - {name: c, roles: [worker], count: 3, labels: {x: y}}`)
	assert.Equal(t, toJSON(t, got), toJSON(t, want))
}

func TestBareMinorStaysAsWritten(t *testing.T) {
	assert.Equal(t, mustParse(t, head+"kubernetes: {version: 1.34}").Kubernetes.Version, "1.34")
}

func TestEndpoint(t *testing.T) {
	for _, tc := range []struct {
		endpoint, host string
		port           int
	}{
		{"", "", 7443},
		{"API.example.com", "api.example.com", 7443},
		{"api.example.com:443", "api.example.com", 443},
		{"HTTPS://192.0.2.1:8443/", "192.0.2.1", 8443},
		{"fd00::10", "fd00::10", 7443},
		{"[fd00::10]", "fd00::10", 7443},
		{"https://[fd00::10]:443", "fd00::10", 443},
	} {
		host, port := mustParse(t, head+"kubernetes: {api: {port: 7443, endpoint: '"+tc.endpoint+"'}}").Kubernetes.API.EndpointHostPort()
		assert.Equal(t, host, tc.host, tc.endpoint)
		assert.Equal(t, port, tc.port, tc.endpoint)
	}
}

func TestLoadResolvesPaths(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(dir)
	text := head + "pki: {ca: {cert: {file: ../ca.crt}, key: {file: ~/ca.key}}}"
	assert.NilError(t, os.Mkdir("sub", 0o700))
	assert.NilError(t, os.WriteFile("sub/c.yaml", []byte(text), 0o600))

	c, err := config.Load("sub/c.yaml", nil, "blue")
	assert.NilError(t, err)
	assert.Equal(t, c.Name, "demo-blue")
	assert.Equal(t, c.State.Path, filepath.Join(dir, "sub", ".slipway"))
	assert.Equal(t, c.PKI.CA.Cert.File, filepath.Join(dir, "ca.crt"))
	assert.Equal(t, c.PKI.CA.Key.File, filepath.Join(home, "ca.key"))

	c, err = config.Load("-", strings.NewReader(text), "")
	assert.NilError(t, err)
	assert.Equal(t, c.State.Path, filepath.Join(dir, ".slipway"))
}

func TestLoadFailures(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := config.Load("slipway.yaml", nil, "")
	assert.Error(t, err, "slipway.yaml does not exist\nnext: run `slipway init` to write a starter file, or name yours with -f PATH")
	_, err = config.Load(".", nil, "")
	assert.Equal(t, problems(t, err), "read .: is a directory")
	_, err = config.Load("https://user:CANARY@example.com/c.yaml", nil, "")
	assert.Equal(t, problems(t, err), "https://***@example.com/c.yaml does not exist")
}

func TestWorkspaceIsChecked(t *testing.T) {
	for workspace, want := range map[string]string{
		"../x":                  `the workspace "../x" is not a DNS label`,
		strings.Repeat("w", 60): "<stdin>:2:7: name: with the workspace it is",
		strings.Repeat("w", 55): "<stdin>:2:7: name: the container name",
	} {
		_, err := config.Load("-", strings.NewReader(head), workspace)
		assert.ErrorContains(t, err, want)
	}
}

func TestWarnings(t *testing.T) {
	assert.Assert(t, mustParse(t, head).Warnings() == nil)
	assert.DeepEqual(t, mustParse(t, head+"pki: {validity: 2m}\npools: [{name: a, roles: [control-plane, etcd], count: 8}]").Warnings(), []string{
		"8 etcd members survive no more failures than 7; use an odd number",
		"8 etcd members slow every write; 3 or 5 are enough",
		"no node has the worker role, so ordinary pods will not be scheduled; add it to a pool",
		"pki.validity is only 2m, and the cluster stops working when its certificates expire",
	})
	assert.DeepEqual(t, mustParse(t, head+"pools: [{name: a, roles: [control-plane], count: 2}, {name: b, roles: [etcd, worker]}]").Warnings(), []string{
		"2 control-plane nodes depend on one etcd member; use 3 members to survive the loss of a node",
	})
}

func TestExamples(t *testing.T) {
	paths, err := filepath.Glob("../../../shared/examples/*.yaml")
	assert.NilError(t, err)
	if paths == nil {
		t.Skip("no example files beside the repository")
	}
	nodes := map[string][]string{
		"local.yaml":   {"cp-1", "cp-2", "cp-3", "work-1", "work-2"},
		"linode.yaml":  {"cp-1", "work-1", "work-2", "work-3"},
		"aws.yaml":     {"etcd-1", "etcd-2", "etcd-3", "cp-1", "cp-2", "work-1", "work-2", "work-3"},
		"gke.yaml":     nil,
		"hetzner.yaml": {"cp-1", "cp-2", "cp-3", "work-1", "batch-1"},
		"bastion.yaml": {"controller-0", "controller-1", "controller-2", "worker-0", "worker-1"},
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			c, err := config.Load(path, nil, "")
			assert.NilError(t, err)
			var names []string
			for _, node := range c.Nodes() {
				names = append(names, node.Name)
			}
			assert.DeepEqual(t, names, nodes[filepath.Base(path)])
		})
	}
}
