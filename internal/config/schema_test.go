package config_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

type schema struct {
	Title, Description string
	Default            json.RawMessage
	Enum               []string
	Properties         map[string]schema
	Items              *schema
}

// schemaKeys lists slipway's own keys by path. The kubelet's are upstream's to describe.
func schemaKeys(t *testing.T) map[string]schema {
	data, err := config.Schema()
	assert.NilError(t, err)
	var root schema
	assert.NilError(t, json.Unmarshal(data, &root))

	keys := map[string]schema{}
	var visit func(prefix string, s schema)
	visit = func(prefix string, s schema) {
		for name, child := range s.Properties {
			keys[prefix+name] = child
			if child.Items != nil {
				visit(prefix+name+"[].", *child.Items)
			} else if prefix+name != "kubernetes.kubelet" && child.Title != "Secret" {
				visit(prefix+name+".", child)
			}
		}
	}
	visit("", root)
	assert.Assert(t, len(keys) > 50, len(keys))
	return keys
}

func TestSchemaDefaultsAreTheRealOnes(t *testing.T) {
	want, checked := toJSON(t, mustParse(t, head)), 0
	for path, s := range schemaKeys(t) {
		if s.Default == nil {
			continue
		}
		text := string(s.Default)
		for keys := strings.Split(path, "."); len(keys) > 0; keys = keys[:len(keys)-1] {
			if key := keys[len(keys)-1]; key == "pools[]" {
				text = "pools: [{name: node, roles: [control-plane, etcd, worker], " + text + "}]"
			} else if text == string(s.Default) {
				text = key + ": " + text
			} else {
				text = key + ": {" + text + "}"
			}
		}
		if !strings.HasPrefix(text, "provider") {
			text += "\nprovider: {local: {}}"
		}
		assert.Equal(t, toJSON(t, mustParse(t, "apiVersion: slipway/v1\nname: demo\n"+text)), want, path)
		checked++
	}
	assert.Equal(t, checked, 16)
}

func TestDocumentedExamplesParse(t *testing.T) {
	docs, err := os.ReadFile("../../docs/file.md")
	assert.NilError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(docs), -1)
	assert.Assert(t, len(blocks) > 1)
	for _, block := range blocks {
		text := block[1]
		if !strings.HasPrefix(text, "apiVersion") {
			text = head + text
		}
		_, err := parse(text)
		assert.Check(t, err)
	}
}
