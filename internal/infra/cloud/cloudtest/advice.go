package cloudtest

import (
	"regexp"

	"gotest.tools/v3/assert"
)

// Advised returns what the pattern's group finds in the refusal that apply must now give.
func (w *World) Advised(pattern string) string {
	w.T.Helper()
	refusal := w.AssertRefused()
	match := regexp.MustCompile(pattern).FindStringSubmatch(refusal)
	assert.Assert(w.T, match != nil, "no %s in: %s", pattern, refusal)
	return match[1]
}

// FirstOffered returns the first of the choices that the refusal offers.
func (w *World) FirstOffered() string {
	w.T.Helper()
	return w.Advised(`(?:one of:?|such as) ([\w./-]*\w)`)
}
