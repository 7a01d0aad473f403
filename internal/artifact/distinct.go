package artifact

import (
	"slices"
	"strings"
)

// Distinct returns the refs sorted by name, each once.
func Distinct(refs []Ref) []Ref {
	byName := func(a, b Ref) int { return strings.Compare(a.String(), b.String()) }
	return slices.Compact(slices.SortedFunc(slices.Values(refs), byName))
}
