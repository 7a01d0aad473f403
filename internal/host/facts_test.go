package host

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestParseFacts(t *testing.T) {
	facts, err := parseFacts(`Welcome to the machine
arch aarch64
kernel 5.15.0-91-generic
resolved
links [{"ifname":"lo","mtu":65536,"addr_info":[{"local":"127.0.0.1"}]},{"ifname":"ens3","mtu":1450,"addr_info":[{"local":"192.0.2.21"}]}]
routes [{"dst":"default","gateway":"192.0.2.1","dev":"ens3"}]
`, time.Time{}, 0)
	assert.NilError(t, err)
	assert.Equal(t, facts.Arch, "arm64")
	assert.Assert(t, facts.Resolved && facts.HasDefaultRoute() && !facts.Container && !facts.CgroupV1)
	assert.Assert(t, facts.KernelAtLeast(5, 13) && facts.KernelAtLeast(4, 19) && !facts.KernelAtLeast(6, 1))
	link, _ := facts.LinkWith("192.0.2.21")
	assert.Equal(t, link.MTU, 1450)
	_, found := facts.LinkWith("192.0.2.2")
	assert.Assert(t, !found)

	_, err = parseFacts("links \n", time.Time{}, 0)
	assert.ErrorContains(t, err, "reading the machine's links")
}
