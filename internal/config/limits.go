package config

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	maxValues = 50_000
	maxDepth  = 64
	// maxMarks is well above maxValues because marks inside strings are counted too.
	maxMarks = 4 * maxValues
)

// checkDensity spares the YAML parser a file of millions of tiny values, which would take it seconds
// and most of a gigabyte. Every value but the first follows one of the marks counted here.
func checkDensity(r *report, text string) bool {
	marks, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, mark := range []string{",", ":", "-", "?", "[", "{"} {
			marks += strings.Count(line, mark)
		}
		if marks > maxMarks {
			r.add(position{number, 1}, "the file holds too many values; check that it is the cluster file")
			return false
		}
	}
	return true
}

// checkExpansion follows every alias under a budget, so that later code can follow them freely.
func checkExpansion(r *report, root *yaml.Node) bool {
	values, size := 0, 0
	open := map[*yaml.Node]bool{}
	var visit func(n *yaml.Node, depth int) bool
	visit = func(n *yaml.Node, depth int) bool {
		at := positionOf(n)
		n = deref(n)
		values++
		size += len(n.Value)
		switch {
		case open[n]:
			r.add(at, "this alias refers to a value that contains it; remove the cycle")
			return false
		case depth > maxDepth:
			r.add(at, "values are nested more than %d deep; check the brackets and indentation", maxDepth)
			return false
		case values > maxValues || size > maxFileSize:
			r.add(at, "with its aliases expanded, the file holds over %d values or 4 MiB; make it smaller", maxValues)
			return false
		}
		open[n] = true
		defer delete(open, n)
		for _, child := range n.Content {
			if !visit(child, depth+1) {
				return false
			}
		}
		return true
	}
	return visit(root, 0)
}
