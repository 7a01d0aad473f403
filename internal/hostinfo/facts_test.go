package hostinfo

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestARoutesDestinationIsARange(t *testing.T) {
	for to, want := range map[string]string{"default": "0.0.0.0/0", "192.0.2.7": "192.0.2.7/32", "10.0.0.0/8": "10.0.0.0/8"} {
		assert.Equal(t, Route{To: to}.Prefix().String(), want)
	}
}

func TestATypicalMachineHoldsItsAddress(t *testing.T) {
	facts := Typical("arm64", "192.0.2.7")
	link, found := facts.LinkWith("192.0.2.7")
	assert.Assert(t, found)
	assert.Equal(t, link.MTU, 1500)
	assert.Assert(t, facts.HasDefaultRoute())
}
