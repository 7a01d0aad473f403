package moto_test

import (
	"net/http"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/moto"
)

func TestServerLastsAsLongAsItsTest(t *testing.T) {
	var url string
	ask := func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/moto-api/data.json", nil)
		assert.NilError(t, err)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		assert.Equal(t, reply.StatusCode, http.StatusOK)
		return reply.Body.Close()
	}
	t.Run("running", func(t *testing.T) {
		url = moto.Start(t)
		assert.NilError(t, ask())
	})
	assert.Assert(t, ask() != nil)
}
