package firstboot

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"github.com/vincent-petithory/dataurl"
	"go.yaml.in/yaml/v4"
	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/node"
)

func unzip(t assert.TestingT, zipped []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	assert.NilError(t, err)
	content, err := io.ReadAll(reader)
	assert.NilError(t, err)
	return content
}

// firstInCloudConfig returns the mode and the content that cloud-init, and then tar, give the first file.
func firstInCloudConfig(t assert.TestingT, data []byte) string {
	var parsed struct {
		Files []struct{ Path, Permissions, Encoding, Content string } `yaml:"write_files"`
	}
	assert.NilError(t, yaml.Unmarshal(data, &parsed))
	file := parsed.Files[0]
	if file.Encoding == "" {
		return file.Permissions + file.Content
	}
	zipped, err := base64.StdEncoding.DecodeString(file.Content)
	assert.NilError(t, err)
	if file.Path != archivePath {
		return file.Permissions + string(unzip(t, zipped))
	}
	archive := tar.NewReader(bytes.NewReader(unzip(t, zipped)))
	header, err := archive.Next()
	assert.NilError(t, err)
	content, err := io.ReadAll(archive)
	assert.NilError(t, err)
	return fmt.Sprintf("%04o%s", header.Mode, content)
}

func firstInIgnition(t assert.TestingT, data []byte) string {
	config, report, err := ignition.Parse(data)
	assert.NilError(t, err, report.String())
	if merged := config.Ignition.Config.Merge; merged != nil {
		inner, err := dataurl.DecodeString(*merged[0].Source)
		assert.NilError(t, err)
		return firstInIgnition(t, unzip(t, inner.Data))
	}
	file := config.Storage.Files[0]
	content, err := dataurl.DecodeString(*file.Contents.Source)
	assert.NilError(t, err)
	return fmt.Sprintf("%04o%s", *file.Mode, content.Data)
}

func TestAnyContentArrivesAsItIs(t *testing.T) {
	awkward := rapid.SampledFrom([]string{"yes", "0644", "~", " a\n  b\n\n", "#cloud-config", "## template: jinja\n{{ x }}", "\u0085\u2028", "a\r\n", "\xff", "a+b %41 #?"})
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.OneOf(awkward, rapid.StringN(0, 600, -1)).Draw(t, "content")
		filler := node.Text("/etc/b", strings.Repeat("b", rapid.SampledFrom([]int{1, 5000}).Draw(t, "filler")))
		m := Machine{LoginKeys: []string{"ssh-ed25519 AAAA"}, Units: []string{"a.service"}, Files: []node.File{node.Secret("/etc/a", content, ""), filler}}

		data, err := m.Render(CloudConfig)
		assert.NilError(t, err)
		assert.Equal(t, firstInCloudConfig(t, data), "0600"+content)

		data, err = m.Render(Ignition)
		assert.NilError(t, err)
		assert.Equal(t, firstInIgnition(t, data), "0600"+content)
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
