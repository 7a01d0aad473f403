package config_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/config"
)

const referenceHead = `# File reference

<!-- Generated from the schema by: go test ./internal/config -update -->

Every key of [the cluster file](file.md). A *secret* is ` + "`{env: NAME}` or `{file: PATH}`" + `. A key is required only where its section is given.
`

const tableHead = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n"

func TestTheReferenceIsTheSchema(t *testing.T) {
	data, err := config.Schema()
	assert.NilError(t, err)
	var root jsonschema.Schema
	assert.NilError(t, json.Unmarshal(data, &root))

	page, sections := referenceHead+"\n"+tableHead, ""
	for key, s := range root.Properties.FromOldest() {
		page += referenceRow(t, &root, "", key, s)
		if rows := referenceRows(t, key, s); rows != "" {
			sections += fmt.Sprintf("\n## %s\n\n%s%s", key, tableHead, rows)
		}
	}
	path, err := filepath.Abs("../../docs/reference.md")
	assert.NilError(t, err)
	golden.Assert(t, page+sections, path)
}

// referenceRows leaves the kubelet's keys to upstream, and gives once those that the clouds share.
func referenceRows(t *testing.T, path string, parent *jsonschema.Schema) (rows string) {
	switch each := parent.AdditionalProperties; {
	case parent.Items != nil:
		return referenceRows(t, path+"[]", parent.Items)
	case each != nil && each.Properties != nil:
		return referenceRows(t, path+".NAME", each)
	case parent.Properties == nil || parent.Title == "Secret" || path == "kubernetes.kubelet":
		return ""
	}
	for key, s := range parent.Properties.FromOldest() {
		prefix := path + "."
		if slices.Contains([]string{"network", "existingNetwork", "publicNet", "sshKeys", "allow", "bastionType"}, key) {
			if path != "provider.aws" {
				continue
			}
			prefix = "provider.CLOUD."
		}
		rows += referenceRow(t, parent, prefix, key, s) + referenceRows(t, prefix+key, s)
	}
	return rows
}

func referenceRow(t *testing.T, parent *jsonschema.Schema, prefix, key string, s *jsonschema.Schema) string {
	assert.Check(t, s.Description != "", "%s%s has no description", prefix, key)
	fallback := ""
	if slices.Contains(parent.Required, key) {
		fallback = "required"
	} else if s.Default != nil {
		fallback = fmt.Sprintf("`%v`", s.Default)
	}
	return fmt.Sprintf("| `%s%s` | %s | %s | %s |\n", prefix, key, describeValue(s), fallback, s.Description)
}

func describeValue(s *jsonschema.Schema) string {
	var words []string
	for _, word := range s.Enum {
		words = append(words, fmt.Sprintf("`%v`", word))
	}
	switch {
	case s.Items != nil:
		return "list: " + describeValue(s.Items)
	case s.Title == "Secret":
		return "secret"
	case words != nil:
		return strings.Join(words, ", ")
	case s.Maximum != "":
		return fmt.Sprintf("%s to %s", s.Minimum, s.Maximum)
	case s.Type == "object" && s.Properties == nil:
		return "map"
	}
	names := map[string]string{"object": "section", "boolean": "boolean", "cidr": "range", "ipv4": "address", "go-duration": "duration"}
	return cmp.Or(names[s.Format], names[s.Type], "text")
}
