package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
)

func reread(t *testing.T, twin *config.Twin) (*config.Cluster, string) {
	t.Helper()
	text, err := twin.File()
	assert.NilError(t, err)
	return mustParse(t, string(text)), string(text)
}

func TestEveryExampleHasATwin(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/*.yaml")
	shared, _ := filepath.Glob("../../../shared/examples/*.yaml")
	if shared == nil {
		t.Log("the shared examples are absent, and left out")
	}
	assert.Assert(t, len(paths) > 0)
	for _, path := range append(paths, shared...) {
		c, err := config.Load(path, nil, "")
		assert.NilError(t, err)
		if c.Provider.Attaches() {
			continue
		}
		before := toJSON(t, c)
		twin := c.Twin(nil)
		got, _ := reread(t, twin)
		assert.Check(t, got.Provider.Local.Isolated, path)
		assert.Check(t, cmp.Equal(got.Kubernetes.Distribution, c.Kubernetes.Distribution), path)
		assert.Check(t, got.Network == c.Network, path)
		held, _ := reread(t, c.BackupTwin(false))
		for _, n := range held.Nodes() {
			assert.Check(t, strings.HasPrefix(n.Name, "twin-"), path)
		}
		assert.Equal(t, toJSON(t, c), before, "%s was changed", path)
	}
}

func TestATwinKnowsNothingThatOpensProduction(t *testing.T) {
	twin := mustParse(t, `apiVersion: slipway/v1
name: a-name-too-long-to-go-after-twin
provider: {hetzner: {location: fsn1, labels: {real: real}}}
kubernetes:
  version: "1.34"
  api: {endpoint: real.example.com}
  extraArgs: {apiServer: {v: 010, audit-policy-file: /etc/audit.yaml}}
  kubelet: {maxPods: 73}
pki: {ca: {cert: {file: real.crt}, key: {env: REAL_KEY}}}
state: {s3: {bucket: real}}
registries: [{host: docker.io, username: real, password: {env: REAL}}]
proxy: {url: "http://proxy.example.com", username: real, password: {env: REAL}}
gitops: {engine: flux, repo: "https://real.example.com/x", auth: {token: {env: REAL}}}
pools:
  - name: all
    roles: [control-plane, etcd, worker]
    files: [{path: /etc/cloud.conf, from: {env: REAL}}, {path: /etc/audit.yaml, from: {file: audit.yaml}}]
addons:
  - {name: disks, preset: csi}
  - {name: cloud, preset: ccm}
  - {name: dns, after: [disks], chart: {path: dns, values: {on: "yes", tokens: [{env: REAL}]}}}
  - {name: certs, preset: cert-manager, values: {key: {file: real.key}}}
`).Twin(nil)
	got, text := reread(t, twin)
	assert.Check(t, !strings.Contains(strings.ToLower(text), "real"), text)
	assert.Check(t, cmp.Len(got.Addons, 2))
	assert.Check(t, cmp.DeepEqual(got.Kubernetes.ExtraArgs.APIServer, config.Args{"v": "010", "audit-policy-file": "/etc/audit.yaml"}))
	assert.Check(t, cmp.Len(got.Pools[0].Files, 1))
	assert.Check(t, cmp.Equal(got.Addons[0].Chart.Values["on"], "yes"))
	for _, unlike := range []string{"OS image", "cloud controller", "volumes", "GitOps", "pki.ca", "api.endpoint", "values of dns", "values of certs", "/etc/cloud.conf"} {
		assert.Check(t, cmp.Contains(strings.Join(twin.Unlike, "\n"), unlike))
	}
}

func TestAShrunkPoolStillGrowsAndShrinks(t *testing.T) {
	with := func(workers int) *config.Cluster {
		return mustParse(t, head+fmt.Sprintf("pools: [{name: cp, roles: [control-plane, etcd], count: 5}, {name: work, roles: [worker], count: %d}]", workers))
	}
	for _, c := range []struct{ from, to, twin int }{{40, 40, 2}, {40, 50, 3}, {40, 30, 1}, {40, 0, 0}, {1, 1, 1}, {1, 2, 2}, {2, 1, 1}} {
		assert.Check(t, cmp.Len(with(c.to).Twin(with(c.from)).Nodes(), 5+c.twin), "%+v", c)
	}
}
