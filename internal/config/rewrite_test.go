package config

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestWithVersions(t *testing.T) {
	const head = "\ufeff# ours\r\napiVersion: slipway/v1\r\nname: demo # kept\r\nprovider: {local: {}}\r\n"
	for _, agreeing := range []string{"", "kubernetes: {version: 1.33}", "kubernetes: {version: V1.33.4, components: {etcd: v3.5.16}}"} {
		text, err := WithVersions([]byte(head+agreeing), "1.33.4", "3.5.16")
		assert.NilError(t, err)
		assert.Equal(t, string(text), head+agreeing)
	}
	for _, newer := range []string{"1.34", "1.33.40", `"v1.34.3"`} {
		text, err := WithVersions([]byte(head+"kubernetes: {version: "+newer+", components: {etcd: 3.6.5}}"), "1.33.4", "3.5.16")
		assert.NilError(t, err)
		c, err := Parse(text, Source{})
		assert.NilError(t, err, "%s", text)
		assert.Equal(t, c.Kubernetes.Version+" "+c.Kubernetes.Components.Etcd, "1.33.4 3.5.16")
		assert.Assert(t, strings.Contains(string(text), "# kept"), "%s", text)
	}
}
