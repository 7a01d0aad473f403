package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"slipway/internal/fail"
)

const maxProblemsShown = 50

type position struct{ line, column int }

func positionOf(n *yaml.Node) position { return position{max(n.Line, 1), max(n.Column, 1)} }
func fileStart() position              { return position{1, 1} }

type problem struct {
	at      position
	message string
}

// report collects a file's mistakes. It remembers where each path was written, and which paths are
// already wrong, so that one mistake is not reported again through its consequences.
type report struct {
	file         string
	problems     []problem
	keys, values map[string]position
	broken       map[string]bool
	holdsBroken  map[string]bool
	// next is the advice that follows the problems.
	next string
}

func newReport(file string) *report {
	return &report{
		file: file, keys: map[string]position{}, values: map[string]position{},
		broken: map[string]bool{}, holdsBroken: map[string]bool{},
		next: "correct the file; `slipway schema` describes every key",
	}
}

func (r *report) add(at position, format string, args ...any) {
	r.problems = append(r.problems, problem{at, fmt.Sprintf(format, args...)})
}

// addUnder reports a mistake at an exact position, and names the path that holds it.
func (r *report) addUnder(at position, path, format string, args ...any) {
	if path != "" {
		path += ": "
	}
	r.add(at, "%s%s", path, fmt.Sprintf(format, args...))
}

// note reports a mistake at path, unless that value is already known to be wrong.
func (r *report) note(path, format string, args ...any) {
	if !r.isBroken(path) {
		r.addUnder(r.find(path), path, format, args...)
	}
}

// reject is note for a value that further checks should not rely on.
func (r *report) reject(path, format string, args ...any) {
	r.note(path, format, args...)
	r.markBroken(path)
}

// rejectKey reports a key that the user chose, such as a label's.
func (r *report) rejectKey(path, key, format string, args ...any) {
	r.addUnder(r.keys[field(path, key)], path, format, args...)
}

func (r *report) markBroken(path string) {
	r.broken[path] = true
	for p := range lineage(path) {
		r.holdsBroken[p] = true
	}
}

func (r *report) isBroken(path string) bool {
	for p := range lineage(path) {
		if r.broken[p] {
			return true
		}
	}
	return false
}

// valid reports whether nothing is wrong at, above or below any of the paths.
func (r *report) valid(paths ...string) bool {
	return !slices.ContainsFunc(paths, func(p string) bool { return r.holdsBroken[p] || r.isBroken(p) })
}

// given reports whether the file has the path.
func (r *report) given(path string) bool {
	_, ok := r.values[path]
	return ok
}

// find gives the position of path or, for a default, of the nearest thing above it.
func (r *report) find(path string) position {
	for p := range lineage(path) {
		if at, ok := r.values[p]; ok {
			return at
		}
	}
	return fileStart()
}

func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortFunc(r.problems, func(a, b problem) int {
		return cmp.Or(a.at.line-b.at.line, a.at.column-b.at.column, strings.Compare(a.message, b.message))
	})
	problems := slices.Compact(r.problems)
	var lines []string
	for _, p := range problems[:min(len(problems), maxProblemsShown)] {
		lines = append(lines, fmt.Sprintf("%s:%d:%d: %s", r.file, p.at.line, p.at.column, p.message))
	}
	if hidden := len(problems) - maxProblemsShown; hidden > 0 {
		lines = append(lines, fmt.Sprintf("%s: and %d more", r.file, hidden))
	}
	list := fail.List{Text: strings.Join(lines, "\n")}
	for _, p := range problems {
		list.Items = append(list.Items, fail.Problem{File: r.file, Line: p.at.line, Column: p.at.column, Message: p.message})
	}
	return fail.Invalid.Errorf("%w", list).Then("%s", r.next)
}
