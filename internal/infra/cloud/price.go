package cloud

import (
	"context"
	"math"
	"strings"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// Statement implements infra.Biller.
func (p *Provider) Statement() infra.Statement { return p.statement }

// bill is a sum that one missing price makes unknown.
type bill struct {
	total    float64
	currency string
	missing  error
}

func (b *bill) add(price Price, err error) {
	if err != nil {
		b.missing = err
		return
	}
	b.total, b.currency = b.total+price.Amount, price.Currency
}

func (b *bill) amount() *float64 {
	if b.missing != nil {
		return nil
	}
	return new(math.Round(b.total*100) / 100)
}

// price adds to the statement what the cluster costs now, and what it will.
func (p *Provider) price(ctx context.Context, destroying bool) {
	e := p.seen
	type quote struct {
		Price
		err error
	}
	quotes := map[Shape]quote{}
	machinePrice := func(shape Shape) (Price, error) {
		q, asked := quotes[shape]
		if !asked {
			q.Price, q.err = p.driver.MachinePrice(ctx, shape)
			quotes[shape] = q
		}
		return q.Price, q.err
	}
	var now, after bill
	for _, m := range e.machines {
		if m.Server != nil {
			shape := m.Shape
			shape.Type, shape.Location = m.Server.Type, m.Server.Location
			now.add(machinePrice(shape))
		}
		if m.pool != nil && !destroying && (m.Slot != bastionSlot || e.wantsBastion()) {
			after.add(machinePrice(m.wanted))
		}
	}
	if exists, wanted := e.sighting.Balancer != "", e.balanced() && !destroying; exists || wanted {
		price, err := p.driver.BalancerPrice(ctx)
		if exists {
			now.add(price, err)
		}
		if wanted {
			after.add(price, err)
		}
	}
	p.statement.Price = &plan.Price{Now: now.amount(), After: after.amount()}
	for _, b := range []bill{now, after} {
		if b.currency != "" {
			p.statement.Price.Currency = b.currency
		}
	}
	for _, b := range []bill{after, now} {
		if b.missing != nil {
			cause, _, _ := strings.Cut(b.missing.Error(), "\n")
			p.statement.Warnings = append(p.statement.Warnings, "the price is unknown: "+cause)
			return
		}
	}
}

func (e *estate) wantsBastion() bool {
	for _, m := range e.machines {
		if m.wanted.Private {
			return true
		}
	}
	return false
}
