package node

import (
	"testing"

	"gotest.tools/v3/assert"
)

// No report can make a service look finished unless it has that service's revision.
func FuzzObserved(f *testing.F) {
	f.Add("wrote a /etc/a\nrevision a 00\ndigest 00 /etc/a\nmode 644:0 /etc/a\ncontent =QQ== /etc/a\nstate active a.service\nenabled - a.service\nimages - -\nimage - b\nwrote old /etc/old\n")
	f.Fuzz(func(t *testing.T, out string) {
		if seen, err := parseObserved(out); err == nil {
			deltas := Compare([]Service{{Name: "a", Unit: "a.service", Files: []File{Text("/etc/a", "text")}}}, seen, AsExpected)
			assert.Assert(t, len(deltas[0].Changes) > 0)
		}
	})
}
