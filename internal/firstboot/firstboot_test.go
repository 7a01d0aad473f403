package firstboot

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"io"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"go.yaml.in/yaml/v4"
	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/node"
)

func unpack(t assert.TestingT, packed string) string {
	zipped, err := base64.StdEncoding.DecodeString(packed)
	assert.NilError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	assert.NilError(t, err)
	content, err := io.ReadAll(reader)
	assert.NilError(t, err)
	return string(content)
}

func TestAnyContentArrivesAsItIs(t *testing.T) {
	awkward := rapid.SampledFrom([]string{"yes", "0644", "~", " a\n  b\n\n", "#cloud-config", "## template: jinja\n{{ x }}", "\u0085\u2028", "a\r\n", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.OneOf(awkward, rapid.StringN(0, 600, -1)).Draw(t, "content")
		m := Machine{LoginKeys: []string{"ssh-ed25519 AAAA"}, Units: []string{"a.service"}, Files: []node.File{node.Secret("/etc/a", content, "")}}

		data, err := m.Render(CloudConfig)
		assert.NilError(t, err)
		var parsed struct {
			Files []struct{ Permissions, Encoding, Content string } `yaml:"write_files"`
		}
		assert.NilError(t, yaml.Unmarshal(data, &parsed))
		file := parsed.Files[0]
		if file.Encoding != "" {
			file.Content = unpack(t, file.Content)
		}
		assert.Equal(t, file.Permissions+file.Content, "0600"+content)

		data, err = m.Render(Ignition)
		assert.NilError(t, err)
		config, report, err := ignition.Parse(data)
		assert.NilError(t, err, report.String())
		assert.Equal(t, unpack(t, strings.TrimPrefix(*config.Storage.Files[0].Contents.Source, "data:;base64,")), content)
	})
}

func TestTooMuchIsRefused(t *testing.T) {
	large := node.File{Path: "/etc/large", Content: make([]byte, Limit)}
	_, _ = rand.Read(large.Content)
	for _, format := range []Format{CloudConfig, Ignition} {
		_, err := Machine{Files: []node.File{node.Text("/etc/small", "x"), large}}.Render(format)
		assert.ErrorContains(t, err, "its largest file is /etc/large")
	}
}
