package config_test

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
)

func TestValuesHaveHelmsTypesAndSecrets(t *testing.T) {
	c := mustParse(t, head+`addons:
  - name: a
    preset: kured
    values:
      types: [1, 1.10, "1.10", yes, "yes", !!str 3, 2030-01-31, null, $HOME, "a: b", {}]
      labels: {env: prod}
      deep: [{key: {env: KEY}}, {file: token}]
`)
	plain, secrets := c.Addons[0].Values.Resolve(func(s config.Secret) string { return "\uFEFF<" + s.Env + s.File + ">\r\n" })
	assert.DeepEqual(t, plain, map[string]any{
		"types":  []any{1.0, 1.1, "1.10", true, "yes", "3", "2030-01-31", nil, "$HOME", "a: b", map[string]any{}},
		"labels": map[string]any{"env": "prod"},
		"deep":   []any{map[string]any{"key": "<KEY>"}, "</project/token>"},
	})
	assert.Check(t, cmp.Len(secrets, 2))
	t.Setenv("KEY", "")
	assert.ErrorContains(t, c.CheckSecrets(), "addons[0].values.deep[0].key: the environment variable KEY is unset")
}

func TestOtherKeysBringPresets(t *testing.T) {
	c := mustParse(t, cloudHead+`provider: {linode: {region: us-east}}
network: {cni: calico}
gitops: {engine: flux, repo: 'https://example.com/a.git', policy: {enabled: true}}
addons: [{name: net, preset: calico, values: {a: 1}}, {name: storage, preset: csi, after: [ccm]}]
`)
	var got []string
	for _, a := range c.Addons {
		got = append(got, a.Name+"="+a.Preset)
	}
	assert.DeepEqual(t, got, []string{"net=calico", "storage=csi", "ccm=ccm", "policy=gatekeeper"})
}

func TestRepositoryAddresses(t *testing.T) {
	for typed, want := range map[string]string{
		"git@example.com:team/a.git":            "ssh://git@example.com/team/a.git",
		"ssh://git@example.com:2222/team/a.git": "ssh://git@example.com:2222/team/a.git",
	} {
		assert.Equal(t, mustParse(t, head+"gitops: {engine: flux, auth: {ssh: {generate: true}}, repo: '"+typed+"'}").GitOps.URL().String(), want)
	}
}

func TestAddonMistakes(t *testing.T) {
	gitops := func(keys string) string { return head + "gitops: {engine: flux, " + keys + "}" }
	for text, want := range map[string]string{
		head + "addons: [{name: a}]":                                                                 "exactly one of manifests, chart and preset",
		head + "addons: [{name: coredns, preset: kured}]":                                            "an add-on of its own",
		head + "addons: [{name: a, preset: kured}, {name: a, manifests: [b]}]":                       "also the name of addons[0]",
		head + "addons: [{name: a, preset: kured, after: [b]}]":                                      `no add-on called "b"`,
		head + "addons: [{name: a, preset: kured, after: [a]}]":                                      "wait for itself",
		head + "addons: [{name: a, preset: csi}]":                                                    "needs the provider hetzner",
		head + "addons: [{name: a, preset: cilium}]":                                                 "needs network.cni: cilium",
		head + "addons: [{name: a, manifests: ['https://example.com/a.yaml']}]":                      "must end in #sha256=",
		head + "addons: [{name: a, chart: {path: c}, values: {a: 1}}]":                               "put it inside chart",
		head + "addons: [{name: a, chart: {repo: 'oci://example.com/c', name: c}}]":                  "give repo, name and version",
		head + "addons: [{name: a, chart: {repo: 'https://example.com', name: c, version: ^1.2.3}}]": "not one exact version",
		head + "addons: [{name: flannel, preset: kured}]\nnetwork: {cni: flannel}":                   "which another key brings",
		gitops("repo: 'git@example.com:a'"):                                                          "needs a key",
		gitops("repo: 'https://a:hunter2@example.com/a'"):                                            "must not hold credentials",
		gitops("repo: 'http://example.com/a', auth: {token: {env: A}}"):                              "unencrypted",
		gitops("repo: 'https://example.com/a', dir: ../b"):                                           "inside the repository",
		gitops("repo: 'https://example.com/a', policy: {library: true}"):                             "needs Gatekeeper",
		cloudHead + "provider: {kubeconfig: {}}\npools: [{name: a, roles: [etcd, control-plane]}]":   "does not manage the machines",
	} {
		_, err := parse(text)
		got := problems(t, err)
		assert.Check(t, cmp.Contains(got, want))
		assert.Check(t, !strings.Contains(got, "\n") && !strings.Contains(got, "hunter2"), got)
	}
}
