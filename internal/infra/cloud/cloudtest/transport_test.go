package cloudtest

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

// counter is as much of a Fake as a Transport uses.
type counter struct {
	Fake
	served int
}

func (c *counter) ServeHTTP(http.ResponseWriter, *http.Request)          { c.served++ }
func (*counter) Changes(r *http.Request) bool                            { return r.Method != http.MethodGet }
func (*counter) Fail(w http.ResponseWriter, _ *http.Request, status int) { w.WriteHeader(status) }

func TestTransportFaults(t *testing.T) {
	for _, c := range []struct {
		fault          Fault
		served, status int
		err            error
	}{
		{Fault{}, 1, 200, nil},
		{Fault{Status: 503}, 0, 503, nil},
		{Fault{Lost: true}, 1, 0, syscall.ECONNRESET},
		{Fault{Late: true}, 1, 0, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			fake := &counter{}
			transport := &Transport{Fake: fake}
			transport.Inject(func(Call) Fault { return c.fault })
			response, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Get(URL)
			assert.ErrorIs(t, err, c.err)
			if err == nil {
				assert.Equal(t, response.StatusCode, c.status)
				assert.NilError(t, response.Body.Close())
			}
			assert.Equal(t, fake.served, c.served)
			assert.Equal(t, len(transport.Calls()), 1)
		})
	}
}

func TestOperationsHoldNoIDs(t *testing.T) {
	transport := &Transport{Fake: &counter{}}
	client := &http.Client{Transport: transport}
	_, err := client.Get(URL + "/v4/vpcs/12/subnets/345?page=2")
	assert.NilError(t, err)
	_, err = client.Post(URL, "application/x-www-form-urlencoded; charset=utf-8", strings.NewReader("Action=DeleteVpc&VpcId=vpc-1"))
	assert.NilError(t, err)
	calls := transport.Calls()
	assert.Equal(t, calls[0].Operation, "GET /v4/vpcs/{id}/subnets/{id}")
	assert.Equal(t, calls[1].Operation, "DeleteVpc")
	assert.Check(t, !calls[0].Changes && calls[1].Changes)
}
