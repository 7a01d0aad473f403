package config

import (
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v4"
)

// walker turns YAML into values that encode as JSON of the schema's shape. A wrong value is reported
// and becomes nil, so that the rest of the file can still be decoded and checked.
type walker struct {
	*report
	root     *jsonschema.Schema
	document *yaml.Node
}

func walk(r *report, document *yaml.Node, schema *jsonschema.Schema) any {
	r.values[""] = positionOf(document)
	return walker{r, schema, document}.value("", document, schema)
}

func (w walker) value(path string, n *yaml.Node, s *jsonschema.Schema) any {
	n = deref(n)
	switch {
	case s.Title == secretTitle && !isSecretReference(n, s):
		w.reject(path, secretForms)
	case hasForeignTag(n):
		w.reject(path, "the YAML tag %s is not supported; write the value itself", quote(n.Tag))
	case s.Title == valuesTitle && n.Kind == yaml.MappingNode:
		return w.free(path, n)
	case s.Properties != nil:
		return w.object(path, n, s)
	case s.Type == "object":
		return w.table(path, n, s)
	case s.Type == "array":
		return w.list(path, n, s)
	case isNull(n):
		w.reject(path, "has no value; give it %s", wanted(s))
	case n.Kind != yaml.ScalarNode:
		w.reject(path, "must be %s, not %s", wanted(s), describe(n))
	default:
		value, err := scalar(path, n.Value, s)
		if err == nil {
			return value
		}
		w.reject(path, "%v", err)
	}
	return nil
}

// object reads a mapping whose keys the schema lists. Null is an empty one.
func (w walker) object(path string, n *yaml.Node, s *jsonschema.Schema) any {
	if n.Kind != yaml.MappingNode && !isNull(n) {
		w.reject(path, "expected keys such as %q, not %s", s.Properties.Oldest().Key, describe(n))
		return nil
	}
	out := map[string]any{}
	entries := w.entries(path, n)
	for _, e := range entries {
		name := e.key.Value
		if _, known := s.Properties.Get(name); !known {
			name = w.unknownKey(path, e, s, entries)
		}
		if property, known := s.Properties.Get(name); known {
			if value := w.member(field(path, name), e, property); value != nil {
				out[name] = value
			}
		}
	}
	for _, name := range s.Required {
		if child := field(path, name); !w.given(child) && !w.isBroken(child) {
			w.note(path, "the key %q is missing; add it", name)
			w.markBroken(child)
		}
	}
	return out
}

// table reads a mapping whose keys the user chooses.
func (w walker) table(path string, n *yaml.Node, s *jsonschema.Schema) any {
	if n.Kind != yaml.MappingNode && !isNull(n) {
		w.reject(path, "must be a mapping, as in {name: value}, not %s", describe(n))
		return nil
	}
	if isAbsent(path, n) {
		return nil
	}
	out := map[string]any{}
	for _, e := range w.entries(path, n) {
		out[e.key.Value] = w.member(field(path, e.key.Value), e, s.AdditionalProperties)
	}
	return out
}

func (w walker) member(path string, e entry, s *jsonschema.Schema) any {
	w.keys[path], w.values[path] = positionOf(e.key), positionOf(e.value)
	// A block starts on a later line and an empty value has no place, so their key is easier to find.
	if len(e.value.Content) > 0 || isNull(e.value) {
		w.values[path] = w.keys[path]
	}
	return w.value(path, e.value, s)
}

func (w walker) list(path string, n *yaml.Node, s *jsonschema.Schema) any {
	switch {
	case n.Kind != yaml.SequenceNode && !isNull(n):
		w.reject(path, "must be a list, as in [a, b], not %s", describe(n))
		return nil
	case len(n.Content) == 0 && s.MinItems != nil:
		w.reject(path, "must not be empty; list %s", wanted(s.Items))
		return nil
	case isAbsent(path, n):
		return nil
	}
	out := make([]any, len(n.Content))
	for i, child := range n.Content {
		w.values[item(path, i)] = positionOf(child)
		out[i] = w.value(item(path, i), child, s.Items)
	}
	return out
}

// isAbsent reports whether a list or table is the same as none at all. To the kubelet an empty one
// is not: evictionHard: {} turns the default thresholds off.
func isAbsent(path string, n *yaml.Node) bool {
	return isNull(n) || len(n.Content) == 0 && !strings.HasPrefix(path, kubeletPath)
}

// isSecretReference is checked before anything in n can be quoted in a message.
func isSecretReference(n *yaml.Node, s *jsonschema.Schema) bool {
	for pair := range slices.Chunk(n.Content, 2) {
		if _, known := matchFold(deref(pair[0]).Value, keysOf(s)); !known && !isMergeKey(pair[0]) {
			return false
		}
	}
	return n.Kind == yaml.MappingNode
}

// hasForeignTag finds tags such as !env and !!binary, whose text is not the value that was meant.
func hasForeignTag(n *yaml.Node) bool {
	core := []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}
	return n.Style&yaml.TaggedStyle != 0 && !slices.Contains(core, n.ShortTag())
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return "a single value"
}
