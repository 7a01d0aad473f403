//go:build linux

package node

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestAnInputMustBeTheHostsOwn(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(Service{Name: "files", Files: []File{Text(m.path("dropped"), "x")}}))
	m.write("own file", "x")
	s := Service{Name: "web", Inputs: []Input{{Path: m.path("own file")}, {Path: m.path("absent")}, {Path: m.path("dropped")}, {Path: m.root}}}
	seen, err := Observe(t.Context(), m, []Service{s})
	assert.NilError(t, err)
	assert.DeepEqual(t, seen.Lacks([]Service{s}), s.Inputs[1:3])
}
