package cloud

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"slipway/internal/plan"
)

// quote is a price, or why it could not be had.
type quote struct {
	Price
	err error
}

// bill is a sum that one missing price makes unknown.
type bill struct {
	total    float64
	currency string
	missing  error
}

func (b *bill) add(q quote) {
	if q.err != nil {
		b.missing = q.err
		return
	}
	b.total += q.Amount
	b.currency = q.Currency
}

// amount returns the total rounded to cents, or nil if it is unknown.
func (b *bill) amount() *float64 {
	if b.missing != nil {
		return nil
	}
	return new(math.Round(b.total*100) / 100)
}

// price returns what the cluster costs now and what it will, with a warning if either is unknown.
func (o *observed) price(ctx context.Context, destroying bool) (_ *plan.Price, warnings []string) {
	quotes := map[Shape]quote{}
	quoteFor := func(shape Shape) quote {
		q, asked := quotes[shape]
		if !asked {
			q.Price, q.err = o.driver.MachinePrice(ctx, shape)
			quotes[shape] = q
		}
		return q
	}
	bastionStays := slices.ContainsFunc(o.machines, func(m *machine) bool { return m.wanted.Private })
	var now, after bill
	for _, m := range o.machines {
		if m.Server != nil {
			shape := m.Shape
			shape.Type, shape.Location = m.Server.Type, m.Server.Location
			now.add(quoteFor(shape))
		}
		if !destroying && m.inFile() && (!m.isBastion() || bastionStays) {
			after.add(quoteFor(m.wanted))
		}
	}

	hasBalancer := o.inventory.Balancer != ""
	willHaveBalancer := !destroying && o.needsBalancer()
	var balancer quote
	if hasBalancer || willHaveBalancer {
		balancer.Price, balancer.err = o.snapshot.BalancerPrice(ctx)
	}
	if hasBalancer {
		now.add(balancer)
	}
	if willHaveBalancer {
		after.add(balancer)
	}

	if missing := cmp.Or(after.missing, now.missing); missing != nil {
		cause, _, _ := strings.Cut(missing.Error(), "\n")
		warnings = append(warnings, "the price is unknown: "+cause)
	}
	return &plan.Price{Currency: cmp.Or(after.currency, now.currency), Now: now.amount(), After: after.amount()}, warnings
}
