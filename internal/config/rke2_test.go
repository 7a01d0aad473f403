package config_test

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestRKE2Spellings(t *testing.T) {
	c := mustParse(t, head+"kubernetes: {distribution: RKE2, version: V1.34.10+RKE2R1}")
	assert.DeepEqual(t, []string{c.Kubernetes.Distribution, c.Kubernetes.Version, c.Network.CNI}, []string{"rke2", "1.34.10+rke2r1", "canal"})
	assert.Equal(t, mustParse(t, head+"kubernetes: {distribution: rke2, version: 1.34.10}").Kubernetes.Version, "1.34.10+rke2r1")
}

func TestRKE2Mistakes(t *testing.T) {
	with := func(keys string) string { return "kubernetes: {distribution: rke2, " + keys + "}\n" }
	for text, want := range map[string]string{
		"network: {cni: canal}":                                                  "only RKE2 brings canal",
		"kubernetes: {bundled: {rke2-coredns: {disabled: true}}}":                "only RKE2 brings charts",
		"kubernetes: {version: 1.34.10+rke2r1}":                                  "rke2",
		with("version: 1.31"):                                                    "1.32",
		with("") + "network: {cni: builtin}":                                     "its own pod network",
		with("components: {etcd: 3.6.1}"):                                        "fixes these versions",
		with("api: {port: 443}"):                                                 "only on 6443",
		with("bundled: {coredns: {disabled: true}}"):                             "such as rke2-coredns",
		with("bundled: {rke2-canal: {disabled: true}}"):                          "network.cni: none",
		with("bundled: {rke2-coredns: {disabled: true, values: {a: 1}}}"):        "only one of",
		with("bundled: {rke2-coredns: {values: {a: {env: KEY}}}}"):               "no Secret",
		with("") + "addons: [{name: rke2-a, preset: kured}]":                     "choose another",
		with("") + "addons: [{name: a, preset: metrics-server, version: 3.0.0}]": "fixes the version",
	} {
		_, err := parse(head + text)
		assert.Check(t, cmp.ErrorContains(err, want), text)
	}
}
