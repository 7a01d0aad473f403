package static

import (
	"testing"

	"gotest.tools/v3/assert"
)

func FuzzReport(f *testing.F) {
	f.Add("name a\nconnection 10.0.0.1 1 10.0.0.2 22\naddress eth0 inet 10.0.0.2/24 secondary\naddress tun0 inet 10.1.0.2 peer 10.1.0.1")
	f.Fuzz(func(t *testing.T, out string) {
		if seen, err := parseReport(out); err == nil {
			chosen, err := seen.choose(seen.addresses, [][]address{seen.addresses})
			assert.Assert(t, err != nil || seen.holds(chosen))
		}
	})
}
