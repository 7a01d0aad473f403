//go:build linux

package main

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestConfigRejections(t *testing.T) {
	const joins = "server: https://cp-1:9345\ntoken: secret\n"
	for _, c := range []struct {
		server     bool
		file, want string
	}{
		{true, "tls-sans: [a]", `unknown key "tls-sans"`},
		{false, joins + "tls-san: [a]", "a server's key"},
		{false, "token: secret", "--server is required"},
		{true, "node-label: [node-role.kubernetes.io/worker=true]", "node-role.kubernetes.io/worker"},
		{true, "node-external-ip: 203.0.113.1\ncloud-provider-name: external", "node-external-ip"},
		{true, "disable: [coredns]", `unknown item "coredns"`},
		{true, "disable-etcd: true", "--server is required with --disable-etcd"},
		{true, joins + "cluster-reset: true", "server URL is set"},
	} {
		dir := t.TempDir()
		assert.NilError(t, write(dir+"/config.yaml", []byte(c.file)))
		_, err := loadConfig(dir, c.server, nil)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestConfigLayers(t *testing.T) {
	dir := t.TempDir()
	assert.NilError(t, writeAll(map[string][]byte{
		dir + "/config.yaml":          []byte("server: https://cp-1:9345\ntls-san: [a]\ncni: canal\nnode-label: [node.kubernetes.io/pool=a]"),
		dir + "/config.yaml.d/1.yaml": []byte("tls-san+: b\ncni: cilium\nservice-cidr: 10.96.0.0/12"),
	}))
	c, err := loadConfig(dir, true, []string{"--server=", "--cluster-reset", "--cluster-reset-restore-path", "/snapshot"})
	assert.NilError(t, err)
	assert.DeepEqual(t, c["tls-san"], []string{"a", "b"})
	assert.Equal(t, c.get("cluster-reset-restore-path"), "/snapshot")
	ours, err := c.settings()
	assert.NilError(t, err)
	assert.Equal(t, ours["cni"]+" "+ours["cluster-dns"], "cilium 10.96.0.10")
	defaults, err := config{}.settings()
	assert.NilError(t, err)
	assert.ErrorContains(t, ours.match(defaults), "service-cidr")
}

func TestTokenRejections(t *testing.T) {
	ca := []byte("a CA\n")
	prefix := "K10" + digest(ca) + "::"
	known := config{"token": {prefix + "server:big"}, "agent-token": {"small"}}.passwords()
	for text, want := range map[string][2]bool{
		prefix + "server:big": {true, true}, prefix + "node:small": {false, true}, prefix + "server:small": {}, "wrong": {},
	} {
		given, err := parseToken(text, "server")
		assert.NilError(t, err)
		assert.NilError(t, given.trusts(ca))
		assert.Equal(t, [2]bool{known.admitsServer(given.user, given.password), known.admitsAgent(given.user, given.password)}, want, text)
	}
	_, err := parseToken("K10short::server:big", "server")
	assert.ErrorContains(t, err, "hash length")

	given, err := parseToken(prefix+"abcdef.0123456789abcdef", "node")
	assert.NilError(t, err)
	assert.Assert(t, given.bootstrap)
	assert.ErrorContains(t, given.trusts([]byte("another CA\n")), "does not match")
	secret := corev1.Secret{Type: corev1.SecretTypeBootstrapToken, Data: map[string][]byte{
		"token-id": []byte("abcdef"), "token-secret": []byte("0123456789abcdef"), "usage-bootstrap-authentication": []byte("true"),
	}}
	assert.Assert(t, admitsToken(secret, given.password))
	secret.Data["expiration"] = []byte("2020-01-01T00:00:00Z")
	assert.Assert(t, !admitsToken(secret, given.password))
}

func TestSnapshotNeedsItsToken(t *testing.T) {
	older, newer := bootstrap{Saved: time.Unix(1, 0)}, bootstrap{Saved: time.Unix(2, 0)}
	snapshot := []byte("\x00" + newer.seal("big") + sealMark + "torn\x00" + older.seal("big"))
	found, err := unseal(snapshot, "big")
	assert.NilError(t, err)
	assert.Assert(t, found.Saved.Equal(newer.Saved))
	_, err = unseal(snapshot, "small")
	assert.ErrorContains(t, err, "different token")
}
