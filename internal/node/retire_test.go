//go:build linux

package node

import (
	"os"
	"testing"

	"gotest.tools/v3/assert"
)

func (m machine) read(name string) string {
	content, err := os.ReadFile(m.path(name))
	if os.IsNotExist(err) {
		return "absent"
	}
	assert.NilError(m.t, err)
	return string(content)
}

func TestRetiredServiceIsStoppedAndGivesBackWhatItReplaced(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	m.write("theirs", "the host's own")
	shared := Text(m.path("shared"), "ours")
	old := Service{Name: "old", Unit: "old.service", Files: []File{Text(m.path("units/old.service"), ""), Text(m.path("theirs"), "ours"), shared}}
	stays := Service{Name: "stays", Files: []File{shared}}
	assert.NilError(t, m.converge(old, stays))
	old.Files[1].Content = []byte("ours again")
	assert.NilError(t, m.converge(old, stays))

	assert.Equal(t, m.pending(stays), "delete service old, delete units/old.service, delete theirs")
	assert.DeepEqual(t, m.compare(stays)[1].Service.After, []string{"stays"})
	assert.NilError(t, m.converge(stays))
	assert.Equal(t, m.pending(stays), "")
	for name, want := range map[string]string{"theirs": "the host's own", "shared": "ours", "units/old.service": "absent", "old.service.running": "absent"} {
		assert.Equal(t, m.read(name), want, name)
	}
}

func TestSharedFileIsGivenBackByTheLastToLetGo(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	m.write("theirs", "the host's own")
	files := []File{Text(m.path("theirs"), "ours")}
	assert.NilError(t, m.converge(Service{Name: "a", Files: files}, Service{Name: "b", Files: files}))
	assert.NilError(t, m.converge(Service{Name: "a"}, Service{Name: "b"}))
	assert.Equal(t, m.read("theirs"), "the host's own")
}
