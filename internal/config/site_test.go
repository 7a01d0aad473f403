package config

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func parseSite(body string) (*Cluster, error) {
	return Parse([]byte("apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n"+body), Source{Name: "f"})
}

func TestSiteMistakes(t *testing.T) {
	const pool = "pools: [{name: a, roles: [control-plane, etcd], files: "
	for body, want := range map[string]string{
		"registries: [{host: 'https://docker.io'}]":                          "and not a URL",
		"registries: [{host: docker.io}, {host: Docker.IO}]":                 "docker.io is listed twice",
		"registries: [{host: a.test, mirrors: ['https://u:CANARY@m.test']}]": "must not hold credentials",
		"registries: [{host: a.test, mirrors: [m.test]}]":                    "starts with http:// or https://",
		"registries: [{host: a.test, username: u}]":                          "both username and password",
		"registries: [{host: a.test, username: u, password: CANARY}]":        "never written in this file",
		"proxy: {url: 'http://u:CANARY@p.test'}":                             "must not hold credentials",
		"proxy: {url: 'http://p.test', noProxy: ['a.test, b.test']}":         "must be one name",
		"artifacts: {mirror: 'ftp://m.test'}":                                "starts with http:// or https://",
		pool + "[{path: etc/a, content: x}]}]":                               "must be a full path",
		pool + "[{path: /etc/../a, content: x}]}]":                           "must be a full path",
		pool + "[{path: /var/lib/slipway/found, content: x}]}]":              "slipway keeps its records",
		pool + "[{path: /etc/a}]}]":                                          "exactly one of content and from",
		pool + "[{path: /etc/a, content: x}, {path: /etc/a, content: y}]}]":  "listed twice",
	} {
		_, err := parseSite(body + "\n")
		if assert.Check(t, cmp.ErrorContains(err, want), body) {
			assert.Check(t, !strings.Contains(err.Error(), "CANARY"), body)
		}
	}
}

func TestLoginsReachURLsAsText(t *testing.T) {
	c, err := parseSite("proxy: {url: 'http://p.test:3128', username: ana, password: {env: PROXY_PASSWORD}}\n")
	assert.NilError(t, err)
	t.Setenv("PROXY_PASSWORD", "")
	assert.ErrorContains(t, c.CheckSecrets(), "proxy.password")
	t.Setenv("PROXY_PASSWORD", "it's a/b@c\r\n")
	assert.Equal(t, c.Proxy.At(c.Proxy.URL, c.ReadSecrets("")), "http://ana:it%27s%20a%2Fb%40c@p.test:3128")
	for _, saved := range []string{"\ufeffpw\r\n", "\xff\xfep\x00w\x00\r\x00\n\x00"} {
		assert.Equal(t, c.Proxy.PasswordFrom(func(Secret) string { return saved }), "pw")
	}
}

func TestRegistryCAIsOnlyItsCertificates(t *testing.T) {
	c, err := parseSite("registries: [{host: a.test, ca: {env: REGISTRY_CA}}]\n")
	assert.NilError(t, err)
	block := func(kind string) string { return "-----BEGIN " + kind + "-----\nAAAA\n-----END " + kind + "-----\n" }
	certificate, key := block("CERTIFICATE"), block("PRIVATE KEY")
	t.Setenv("REGISTRY_CA", "\ufeff"+strings.ReplaceAll(certificate+key+certificate, "\n", "\r\n"))
	assert.NilError(t, c.CheckSecrets())
	assert.Equal(t, c.Registries[0].Certificates(c.ReadSecrets("")), certificate+certificate)
	t.Setenv("REGISTRY_CA", key)
	assert.ErrorContains(t, c.CheckSecrets(), "registries[0].ca: it holds no PEM certificate")
}
