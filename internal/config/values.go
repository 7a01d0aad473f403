package config

import (
	"maps"
	"regexp"
	"slices"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v4"
	helmyaml "sigs.k8s.io/yaml"
)

// Values are a chart's, so they have no shape that slipway knows. Once checked, each secret in them is a *Secret.
type Values map[string]any

const valuesTitle = "Values"

// JSONSchemaExtend marks the schema for the walk.
func (Values) JSONSchemaExtend(s *jsonschema.Schema) { s.Title = valuesTitle }

// Only a name in capitals makes {env: NAME} a secret, since {env: prod} is a common label.
var secretNamePattern = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// free reads values with the types that Helm would give them, YAML 1.1's yes and no included.
func (w walker) free(path string, n *yaml.Node) any {
	switch n = deref(n); {
	case hasForeignTag(n):
		w.reject(path, "the YAML tag %s is not supported; write the value itself", quote(n.Tag))
	case n.Kind == yaml.MappingNode:
		out := map[string]any{}
		for _, e := range w.entries(path, n) {
			at := field(path, e.key.Value)
			w.values[at] = positionOf(e.value)
			out[e.key.Value] = w.free(at, e.value)
		}
		return out
	case n.Kind == yaml.SequenceNode:
		out := make([]any, len(n.Content))
		for i, child := range n.Content {
			w.values[item(path, i)] = positionOf(child)
			out[i] = w.free(item(path, i), child)
		}
		return out
	case isNull(n):
	default:
		return freeScalar(n)
	}
	return nil
}

func freeScalar(n *yaml.Node) any {
	var value any
	if n.Style != 0 && n.Style != yaml.TaggedStyle || n.Style != 0 && n.ShortTag() == "!!str" || helmyaml.Unmarshal([]byte(n.Value), &value) != nil {
		return n.Value
	}
	switch value.(type) {
	case bool, float64:
		return value
	}
	return n.Value
}

// findSecrets returns the value with each reference replaced by a *Secret, and lists those.
func findSecrets(path string, value any, found *[]secretAt) any {
	switch v := value.(type) {
	case *Secret:
		*found = append(*found, secretAt{path, v})
	case []any:
		for i := range v {
			v[i] = findSecrets(item(path, i), v[i], found)
		}
	case map[string]any:
		env, _ := v["env"].(string)
		if file, _ := v["file"].(string); len(v) == 1 && (secretNamePattern.MatchString(env) || file != "") {
			return findSecrets(path, &Secret{Env: env, File: file}, found)
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = findSecrets(field(path, key), v[key], found)
		}
	}
	return value
}

func (v Values) secrets(path string) (found []secretAt) {
	for _, key := range slices.Sorted(maps.Keys(v)) {
		v[key] = findSecrets(field(path, key), v[key], &found)
	}
	return found
}

// Resolve returns a copy with each secret's text in its place, and those texts. secret supplies them.
func (v Values) Resolve(secret func(Secret) string) (plain map[string]any, secrets []string) {
	var resolve func(any) any
	resolve = func(value any) any {
		switch v := value.(type) {
		case *Secret:
			secrets = append(secrets, Line(secret(*v)))
			return secrets[len(secrets)-1]
		case []any:
			out := make([]any, len(v))
			for i := range v {
				out[i] = resolve(v[i])
			}
			return out
		case map[string]any:
			out := make(map[string]any, len(v))
			for key := range v {
				out[key] = resolve(v[key])
			}
			return out
		}
		return value
	}
	return resolve(map[string]any(v)).(map[string]any), secrets
}
