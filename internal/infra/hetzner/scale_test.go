package hetzner_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

// realDelay makes a server in 30 s, and ends any other action in 3.
const realDelay = 3 * time.Second

func (p project) createNinety() (calls map[string]int, took time.Duration) {
	p.T.Helper()
	p.Pools[0].Count, p.Pools[1].Count = 3, 87
	started := time.Now()
	_, err := p.TryApply()
	assert.NilError(p.T, err)
	took, calls = time.Since(started), map[string]int{}
	for _, call := range p.Transport.Calls() {
		calls[call.Operation]++
	}
	assert.Equal(p.T, len(p.Platform.Machines()), 90)
	assert.Equal(p.T, calls["POST /v1/servers"], 90)
	assert.Equal(p.T, p.fake.Usage().Limited, 0)
	return calls, took
}

func TestNinetyServersStayInsideTheLimits(t *testing.T) {
	run(t, realDelay, func(p project) {
		calls, took := p.createNinety()
		usage := p.fake.Usage()
		t.Logf("90 servers: %d calls in a simulated %s; at least %d of 3600 requests remained", usage.Requests, took.Round(time.Second), usage.Lowest)
		for _, operation := range slices.Sorted(maps.Keys(calls)) {
			t.Logf("%4d %s", calls[operation], operation)
		}
		assert.Check(p.T, calls["GET /v1/actions"] <= int(took/time.Second), "polling spent more than the project regained")
		assert.Check(p.T, usage.Requests < 7*90, "%d calls", usage.Requests)

		groups := map[string]int{}
		for _, guest := range p.Fake.Guests() {
			groups[guest.Group]++
		}
		assert.Check(p.T, cmp.Len(groups, 10))
		assert.Equal(p.T, groups[""], 0)
		assert.Equal(p.T, slices.Max(slices.Collect(maps.Values(groups))), 10)

		p.AssertSettled()
		before := p.fake.Usage().Requests
		p.Destroy()
		t.Logf("destroy: %d calls", p.fake.Usage().Requests-before)
		p.AssertInventory(nil)
		assert.Equal(p.T, p.fake.Usage().Limited, 0)
	})
}

func TestANearlySpentAllowanceSlowsTheCreate(t *testing.T) {
	run(t, realDelay, func(p project) {
		p.fake.Spend(3500)
		_, took := p.createNinety()
		t.Logf("from 100 requests: %d calls in a simulated %s", p.fake.Usage().Requests, took.Round(time.Second))
	})
}

func TestASpentAllowanceIsWaitedOut(t *testing.T) {
	run(t, realDelay, func(p project) {
		p.fake.Spend(3600)
		p.Apply()
		assert.Check(p.T, p.fake.Usage().Limited > 0)
	})
}

func TestANetworkHoldsAHundredServers(t *testing.T) {
	run(t, 0, func(p project) {
		p.Pools[1].Count = 99
		p.Plan()
		p.Pools[1].Keys = "private: true"
		p.AssertRefused("101 servers", "allows 100")
	})
}
