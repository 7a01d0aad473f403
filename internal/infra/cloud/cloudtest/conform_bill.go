package cloudtest

import (
	"math"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra/infratest"
)

func billScenarios() []scenario {
	return []scenario{
		{"the price is shown now and afterwards", prices},
		{"a price that cannot be had is unknown, never zero, and does not block", unknownPrice},
	}
}

// cents returns the price now and afterwards, which must be known.
func (w *World) cents(p *infratest.Planned) (now, after int) {
	w.T.Helper()
	assert.Assert(w.T, p.Price != nil && p.Price.Now != nil && p.Price.After != nil, p.Text())
	assert.Check(w.T, cmp.Regexp(`^[A-Z]{3}$`, p.Price.Currency))
	return int(math.Round(*p.Price.Now * 100)), int(math.Round(*p.Price.After * 100))
}

func prices(w *World) {
	w.Pools[0].Keys, w.Pools[1].Keys = "type: "+w.Subject.Small, "type: "+w.Subject.Small
	nothing, two := w.cents(w.Apply())
	assert.Check(w.T, nothing == 0 && two > 0, "%d, then %d", nothing, two)
	quote := func() int {
		w.T.Helper()
		now, after := w.cents(w.Plan())
		assert.Equal(w.T, now, two)
		return after
	}
	assert.Equal(w.T, quote(), two)

	// Each sum is rounded to a cent.
	const rounding = 2
	w.Pools[1].Count = 3
	four := quote()
	assert.Check(w.T, max(four-2*two, 2*two-four) <= rounding, "two machines cost %d, and four %d", two, four)
	w.Pools[0].Count, w.Pools[1].Count = 3, 1
	assert.Check(w.T, quote() > four+rounding, "the load balancer is free")
	w.Pools[0].Count, w.Pools[1].Keys = 1, "type: "+w.Subject.Large
	assert.Check(w.T, quote() > two, "the larger type costs no more")

	now, after := w.cents(w.Destroy())
	assert.Check(w.T, now == two && after == 0, "%d, then %d", now, after)
}

func unknownPrice(w *World) {
	w.Pools[0].Count = 3
	w.Fake.HidePrices()
	applied := w.Apply()
	assert.Check(w.T, applied.Price.After == nil)
	assert.Check(w.T, cmp.Contains(applied.Text(), "warning: the price is unknown"))
	assert.Check(w.T, w.Destroy().Price.Now == nil)
	w.AssertInventory(nil)
}
