package node

import (
	"os/exec"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
)

// The test sends real packets between network namespaces of its own.
func TestRedirectsReachThePeerFromThePrivateAddress(t *testing.T) {
	inOwnNetwork := func(args ...string) ([]byte, error) {
		return exec.CommandContext(t.Context(), "unshare", slices.Concat([]string{"--map-root-user", "--net", "bash"}, args)...).CombinedOutput()
	}
	if out, err := inOwnNetwork("-c", "nft list tables && ip link add probe type veth"); err != nil {
		t.Skipf("nft or veth does not work in a network namespace of its own: %v: %s", err, out)
	}
	argv := SetRedirects("", nil).Argv
	out, err := inOwnNetwork(append([]string{"testdata/redirect.sh"}, argv[:len(argv)-1]...)...)
	assert.NilError(t, err, string(out))
	assert.Equal(t, string(out), `before: lost
with no route: arrives
to what is now its own address: arrives
to another port: arrives
to a port that is not redirected: lost
with a route through the public link: arrives
after: lost
left: `+"\n")
}
