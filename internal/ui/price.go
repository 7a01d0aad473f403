package ui

import (
	"fmt"
	"math"
	"strings"

	"slipway/internal/plan"
)

func describePrice(p *plan.Price) string {
	amount := func(format string, value *float64) string {
		if value == nil {
			return "unknown"
		}
		return strings.TrimSpace(fmt.Sprintf(format, *value) + " " + cleanLine(p.Currency))
	}
	var difference *float64
	if p.Now != nil && p.After != nil {
		difference = new(math.Round((*p.After-*p.Now)*100) / 100)
	}
	return fmt.Sprintf("Monthly price, before tax and traffic: %s now, %s afterwards (difference %s).",
		amount("%.2f", p.Now), amount("%.2f", p.After), amount("%+.2f", difference))
}

// Kept lists what goes on costing money, if anything does.
func (t *Terminal) Kept(kept []string) {
	page := planPage{t: t}
	page.kept(kept)
	t.print(page.out.String())
}

func (p *planPage) kept(kept []string) {
	if len(kept) == 0 {
		return
	}
	p.line(p.t.paint(yellow, "Kept, and still costing money:"))
	for _, thing := range kept {
		p.line("  " + cleanLine(thing))
	}
	p.line("")
}
