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

var cloudPrefix = regexp.MustCompile(`^provider\.(hetzner|linode|aws)\.`)

func TestEveryKeyIsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../docs/file.md")
	assert.NilError(t, err)
	for path, s := range schemaKeys(t) {
		assert.Check(t, s.Description != "", "%s has no description", path)
		if shared := cloudPrefix.ReplaceAllString(path, "provider.CLOUD."); strings.Contains(string(docs), "`"+shared+"`") {
			path = shared
		}
		for _, word := range append(s.Enum, path) {
			assert.Check(t, strings.Contains(string(docs), "`"+word+"`"), "docs/file.md does not mention %s", word)
		}
	}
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
	assert.Equal(t, checked, 13)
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

func TestStarter(t *testing.T) {
	for name, want := range map[string]string{
		"demo": "demo", "My Project_2": "my-project-2", "null": "null", "007": "007", "..": "demo", "": "demo",
		strings.Repeat("a", 63): strings.Repeat("a", 32),
	} {
		c := mustParse(t, string(config.Starter(name)))
		assert.Equal(t, c.Name, want)
		assert.Equal(t, len(c.Nodes()), 1)
		assert.Assert(t, c.Warnings() == nil)
	}
}

func TestStarterSuggestionsParse(t *testing.T) {
	text := regexp.MustCompile(`(?m)^# (\w+:$| )`).ReplaceAllString(string(config.Starter("demo")), "$1")
	c := mustParse(t, text)
	assert.Equal(t, len(c.Nodes()), 3)
	assert.Equal(t, c.Kubernetes.Version, "1.34")
}
