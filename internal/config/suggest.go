package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v4"
)

const maxKeysListed = 12

// unknownKey reports a key that s does not list. When only its letter case is wrong it returns the
// right key, so that the mistakes below it are found in the same run.
func (w walker) unknownKey(path string, key *yaml.Node, s *jsonschema.Schema, siblings []entry) string {
	name, at := key.Value, positionOf(key)
	if other := kubeletKeyOwner(field(path, name)); other != "" {
		w.add(at, "%s cannot be set here; use %s", field(path, name), other)
		return ""
	}
	if len(w.problems) > maxProblemsShown { // advice costs time, and this one will not be shown
		w.addUnder(at, path, "unknown key %s", quote(name))
		return ""
	}

	meant, advice := w.advise(path, name, keysOf(s))
	w.addUnder(at, path, "unknown key %s; %s", quote(name), advice)
	switch {
	case meant == "" || slices.ContainsFunc(siblings, func(e entry) bool { return e.key.Value == meant }):
	case strings.EqualFold(name, meant):
		return meant
	default:
		w.markBroken(field(path, meant))
	}
	return ""
}

// advise returns the key that was probably meant, if there is one, and what to tell the user.
func (w walker) advise(path, name string, keys []string) (meant, advice string) {
	closest, near := nearest(name, keys)
	if _, aboutNodes := nearest(name, []string{"workers", "masters", "nodes", "nodePools", "controlPlane"}); aboutNodes && !near && path == "" {
		closest, near = "pools", true
	}
	homes := homesOf(name, "", w.root)
	// A key that strayed from a list's entry is seldom outside that list.
	if outer := slices.DeleteFunc(slices.Clone(homes), func(home string) bool { return strings.Contains(home, "[]") }); len(outer) == 1 {
		homes = outer
	}
	switch {
	case near && len(homes) != 1, strings.EqualFold(name, closest):
		return closest, fmt.Sprintf("did you mean %q?", closest)
	case len(homes) == 1 && homes[0] == "":
		return "", "it belongs at the top level, with no indentation"
	case len(homes) == 1:
		return "", "it belongs under " + homes[0]
	case len(keys) <= maxKeysListed:
		return "", "use " + orList(keys)
	}
	return "", fmt.Sprintf("the nearest valid key is %q", closest)
}

// nearest finds the closest candidate, and says whether a slip of the hand explains the difference.
func nearest(word string, candidates []string) (closest string, near bool) {
	word = strings.ToLower(word[:min(len(word), maxShown)])
	best := 0
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); closest == "" || d < best {
			closest, best = candidate, d
		}
	}
	return closest, best <= max(len(closest)/3, min(2, len(closest)/2))
}

// homesOf lists the paths, at or below path, under which the key is valid.
func homesOf(key, path string, s *jsonschema.Schema) (homes []string) {
	if s.Items != nil {
		return homesOf(key, path+"[]", s.Items)
	}
	for _, name := range keysOf(s) {
		if name == key {
			homes = append(homes, path)
		}
		homes = append(homes, homesOf(key, field(path, name), s.Properties.Value(name))...)
	}
	return homes
}

func keysOf(s *jsonschema.Schema) []string {
	if s.Properties == nil {
		return nil
	}
	return slices.Collect(s.Properties.KeysFromOldest())
}

// matchFold finds word among the choices, ignoring letter case.
func matchFold(word string, choices []string) (string, bool) {
	for _, choice := range choices {
		if strings.EqualFold(word, choice) {
			return choice, true
		}
	}
	return "", false
}

func orList(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
