//go:build linux

package node

import (
	"os"
	"testing"

	"gotest.tools/v3/assert"
)

// managed is a service with a checkpoint, whose file holds the settings.
func managed(m machine, policy, settings string) Service {
	return Service{
		Name: "web", Unit: "web.service", Files: []File{Text(m.path("etc/web.conf"), policy+settings)},
		Checkpoints: []Checkpoint{{Path: m.path("state"), Policy: policy, Settings: settings}},
	}
}

func TestAStaleCheckpointIsRemovedOnAnEmptyNode(t *testing.T) {
	for name, test := range map[string]struct {
		from, to [2]string
		// unnoted is set for a kubelet that an earlier release installed.
		unnoted, stale bool
	}{
		"another policy":           {from: [2]string{"none"}, to: [2]string{"static", "0"}, stale: true},
		"the default again":        {from: [2]string{"static", "0"}, to: [2]string{"none"}, stale: true},
		"other settings":           {from: [2]string{"static", "0"}, to: [2]string{"static", "1"}, stale: true},
		"another file":             {from: [2]string{"static", "0"}, to: [2]string{"static", "0"}},
		"unnoted, another policy":  {from: [2]string{"static", "0"}, to: [2]string{"none"}, unnoted: true, stale: true},
		"unnoted, other settings":  {from: [2]string{"static", "0"}, to: [2]string{"static", "1"}, unnoted: true, stale: true},
		"unnoted, default as ever": {from: [2]string{"none"}, to: [2]string{"none"}, unnoted: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := machine{t: t, root: t.TempDir()}
			from, to := managed(m, test.from[0], test.from[1]), managed(m, test.to[0], test.to[1])
			assert.NilError(t, m.converge(from))
			m.write("state", `{"policyName":"`+test.from[0]+`"}`)
			if test.unnoted {
				m.remove("state.slipway")
			}
			assert.Equal(t, m.pending(from), "")

			to.Files = append(to.Files, Text(m.path("etc/more"), "x"))
			assert.Equal(t, m.compare(to)[0].NeedsDrain(), test.stale)
			assert.NilError(t, m.change(m.installer(), to, true))
			_, err := os.Stat(m.path("state"))
			assert.Equal(t, os.IsNotExist(err), test.stale)
			assert.Equal(t, m.pending(to), "")
		})
	}
}

func TestARollbackPutsTheCheckpointBack(t *testing.T) {
	const checkpoint = `{"policyName":"none"}`
	m := machine{t: t, root: t.TempDir()}
	good := managed(m, "none", "")
	assert.NilError(t, m.converge(good))
	m.write("state", checkpoint)
	assert.ErrorContains(t, m.change(m.installer(), managed(m, "static", "nope"), true), "web was rolled back, and is healthy again")
	content, err := os.ReadFile(m.path("state"))
	assert.NilError(t, err)
	assert.Equal(t, string(content), checkpoint)

	good.Files = append(good.Files, Text(m.path("etc/more"), "x"))
	assert.Assert(t, !m.compare(good)[0].NeedsDrain(), "the note of the failed settings is still there")
}
