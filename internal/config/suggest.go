package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/invopop/jsonschema"
)

const (
	maxKeysListed = 20
	// maxSlips is the most letters by which a long key can differ from the one that was meant.
	maxSlips = 3
)

// unknownKey reports a key that s does not list. When only its letter case is wrong it returns the
// right key, so that the mistakes below it are found in the same run.
func (w walker) unknownKey(path string, unknown entry, s *jsonschema.Schema, siblings []entry) string {
	name, at := unknown.key.Value, positionOf(unknown.key)
	if other := kubeletKeyOwner(field(path, name)); other != "" {
		w.add(at, "%s cannot be set here; use %s", field(path, name), other)
		return ""
	}
	if len(w.problems) > maxProblemsShown { // advice costs time, and this one will not be shown
		w.addUnder(at, path, "unknown key %s", quote(name))
		return ""
	}

	meant, advice := w.advise(path, unknown, s)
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
func (w walker) advise(path string, unknown entry, s *jsonschema.Schema) (meant, advice string) {
	name := unknown.key.Value
	keys := w.usableKeys(path, s)
	meant = misspelt(name, keys)
	if meant == "" && path == "" && slices.Contains(keys, "pools") && misspelt(name, wordsForPools()) != "" {
		meant = "pools"
	}
	home, misplaced := w.homeOf(path, unknown)
	switch {
	case meant != "" && (!misplaced || plainKey(name) == plainKey(meant)):
		return meant, fmt.Sprintf("did you mean %q?", meant)
	case misplaced && home == "":
		return "", "it belongs at the top level, with no indentation"
	case misplaced:
		return "", "it belongs under " + home
	case len(keys) <= maxKeysListed:
		return "", "use " + orList(keys)
	}
	return "", "`slipway schema` lists the keys that it takes"
}

// wordsForPools are what other tools call their groups of nodes.
func wordsForPools() []string {
	return []string{"workers", "masters", "nodes", "nodePools", "nodeGroups", "controlPlane"}
}

// misspelt returns the closest candidate if a slip of the hand explains the difference, and otherwise "".
func misspelt(word string, candidates []string) (closest string) {
	word = plainKey(word[:min(len(word), maxShown)])
	fewest := maxSlips + 1
	for _, candidate := range candidates {
		plain := plainKey(candidate)
		slips := slipsBetween(word, plain)
		if slips < fewest && slips <= max(len(plain)/3, 1) {
			closest, fewest = candidate, slips
		}
	}
	return closest
}

// slipsBetween is the edit distance, but two letters that changed places count as one slip.
func slipsBetween(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	sameLetters := slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
	if distance == 2 && sameLetters {
		return 1
	}
	return distance
}

// plainKey drops what differs between privateAddress, private_address and Private-Address.
func plainKey(key string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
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
