package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v4"
)

// A home is the path of a mapping in which a key is valid. It has [] for any entry of a list, as in pools[].hosts[].

// maxStray is how many levels, up and down, an everyday word such as port can be from its home.
const maxStray = 2

var listIndex = regexp.MustCompile(`\[\d+\]`)

// homeOf returns where a key that is unknown at path belongs, if one place clearly fits it.
func (w walker) homeOf(path string, e entry) (string, bool) {
	from := listIndex.ReplaceAllString(path, "[]")
	var above, below, inEntries, aside []string
	for _, home := range w.homesFor(e, "", w.root, w.document) {
		up, down := route(from, home)
		switch {
		case up+down == 0:
		case strings.HasPrefix(home+".", kubeletPath) && !isDistinctive(e.key.Value) && from != "kubernetes":
			// The kubelet has a field for many an everyday word.
		case down == 0:
			above = append(above, home)
		case up == 0 && !strings.Contains(home[len(from):], "[]"):
			below = append(below, home)
		case up == 0 && down == 1 && from != "":
			inEntries = append(inEntries, home)
		case up > 0 && !strings.Contains(home, "[]"):
			aside = append(aside, home)
		}
	}
	if len(above) > 0 {
		nearest := slices.MaxFunc(above, func(a, b string) int { return len(a) - len(b) })
		return ancestorAt(path, depthOf(nearest)), true
	}
	homes := below
	if len(homes) == 0 {
		homes = inEntries
	}
	if len(homes) == 0 {
		homes = aside
	}
	if len(homes) != 1 || !couldStray(e.key.Value, from, homes[0]) {
		return "", false
	}
	if rest, inside := strings.CutPrefix(homes[0], from); inside {
		return path + rest, true
	}
	return homes[0], true
}

// couldStray reports whether someone who meant the key in its home might have written it at from.
func couldStray(key, from, home string) bool {
	up, down := route(from, home)
	// Both of these describe machines.
	fromPoolToProvider := strings.HasPrefix(from, "pools") && strings.HasPrefix(home, "provider")
	return up+down <= maxStray || fromPoolToProvider || isDistinctive(key)
}

// isDistinctive reports whether a key is of several words, as maxPods is, and so can hardly mean anything else.
func isDistinctive(key string) bool { return key != strings.ToLower(key) }

// homesFor lists the homes, at or below path, that this file could use and that would take the entry.
// written is what the file has at path, or nil.
func (w walker) homesFor(e entry, path string, s *jsonschema.Schema, written *yaml.Node) (homes []string) {
	if s.Items != nil {
		return w.homesFor(e, path+"[]", s.Items, nil)
	}
	for _, key := range w.usableKeys(path, s) {
		property, value := s.Properties.Value(key), valueOf(written, key)
		if key == e.key.Value && value == nil && takes(property, deref(e.value)) {
			homes = append(homes, path)
		}
		// A section that the file lacks, and that needs other keys too, is not where one key was meant to go.
		if value != nil || len(property.Required) == 0 || slices.Contains(property.Required, e.key.Value) {
			homes = append(homes, w.homesFor(e, field(path, key), property, value)...)
		}
	}
	return homes
}

// takes reports whether the value has the form that the schema wants.
func takes(s *jsonschema.Schema, value *yaml.Node) bool {
	switch {
	case isNull(value), s.Title == secretTitle:
		return true
	case s.Type == "object":
		return value.Kind == yaml.MappingNode
	case s.Type == "array":
		return value.Kind == yaml.SequenceNode
	}
	_, err := scalar("", value.Value, s)
	return value.Kind == yaml.ScalarNode && err == nil
}

// usableKeys returns the keys of s, at path, that the file's provider and distribution take.
func (w walker) usableKeys(path string, s *jsonschema.Schema) []string {
	provider := w.provider()
	_, isCloud := traitsOfCloud(provider)
	var unusable []string
	switch listIndex.ReplaceAllString(path, "[]") {
	case "":
		if provider == "kubeconfig" || provider == "gke" {
			unusable = machineSections()
		}
	case "provider":
		if provider != "" {
			return []string{provider}
		}
	case "pools[]":
		if provider != "" && provider != "ssh" {
			unusable = append(unusable, "hosts", "hostsFrom")
		}
		if provider != "" && !isCloud {
			unusable = append(unusable, keysOf(schemaOf(Machines{}))...)
		}
	case "kubernetes":
		unusable = []string{"bundled", "ingress"}
		if strings.EqualFold(textOf(valueOf(w.document, "kubernetes"), "distribution"), RKE2) {
			unusable = []string{"components"}
		}
	}
	return slices.DeleteFunc(keysOf(s), func(key string) bool { return slices.Contains(unusable, key) })
}

// provider returns the first provider that the file names, or "".
func (w walker) provider() string {
	section := valueOf(w.document, "provider")
	for _, key := range providerKeys() {
		if valueOf(section, key) != nil {
			return key
		}
	}
	return ""
}

// route counts the levels up from one path, and then down, to another.
func route(from, to string) (up, down int) {
	a, b := levelsOf(from), levelsOf(to)
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return len(a) - shared, len(b) - shared
}

func levelsOf(path string) []string {
	return strings.FieldsFunc(path, func(c rune) bool { return c == '.' })
}

func depthOf(path string) int { return len(levelsOf(path)) }

func ancestorAt(path string, depth int) string { return strings.Join(levelsOf(path)[:depth], ".") }
