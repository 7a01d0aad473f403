package config

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's keys with its merge keys applied: its own keys win, then earlier merges.
func (w walker) entries(path string, mapping *yaml.Node) []entry {
	var own, merged []entry
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := deref(pair[0]), pair[1]
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			w.addUnder(positionOf(key), path, "a key must be plain text, not %s; nothing is expanded, so fill in any {{ template }} first", describe(key))
			continue
		case first != nil:
			w.addUnder(positionOf(key), path, "the key %s is already set on line %d; keep one", quote(key.Value), first.Line)
			continue
		case isMergeKey(key):
			merged = w.merge(path, value)
		default:
			own = append(own, entry{key, value})
		}
		seen[key.Value] = key
	}
	for _, e := range merged {
		if seen[e.key.Value] == nil {
			seen[e.key.Value] = e.key
			own = append(own, e)
		}
	}
	return own
}

func (w walker) merge(path string, value *yaml.Node) (merged []entry) {
	sources := []*yaml.Node{value}
	if list := deref(value); list.Kind == yaml.SequenceNode {
		sources = list.Content
	}
	for _, source := range sources {
		if mapping := deref(source); mapping.Kind == yaml.MappingNode {
			merged = append(merged, w.entries(path, mapping)...)
		} else {
			w.addUnder(positionOf(source), path, "<< merges a mapping, as in <<: *base, not %s", describe(mapping))
		}
	}
	return merged
}

func isMergeKey(key *yaml.Node) bool { return key.Value == "<<" && key.Style == 0 }
