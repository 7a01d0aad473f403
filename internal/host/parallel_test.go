package host

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestEachNumberHasItsOwnConnection(t *testing.T) {
	server := startServer(t)
	client := server.client(t)
	for _, number := range []int{0, 1, 2, 1, 0} {
		assert.NilError(t, client.Run(OverConnection(t.Context(), number), Command("true")))
	}
	assert.Equal(t, server.logins.Load(), int32(3))

	// This is how a machine behind it uses a bastion.
	_, err := client.Dial(OverConnection(t.Context(), 3), "echo:7")
	assert.NilError(t, err)
	assert.Equal(t, server.logins.Load(), int32(4))

	client.Close()
	for _, extra := range client.extra {
		assert.Check(t, extra.link.client.Load() == nil)
	}
}
