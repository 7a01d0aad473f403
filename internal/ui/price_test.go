package ui

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/plan"
)

func TestAnUnknownPriceIsNeverZero(t *testing.T) {
	const head = "Monthly price, before tax and traffic: "
	for want, price := range map[string]plan.Price{
		"0.00 EUR now, 12.50 EUR afterwards (difference +12.50 EUR).": {Currency: "EUR", Now: new(0.0), After: new(12.5)},
		"30.10 USD now, 20.20 USD afterwards (difference -9.90 USD).": {Currency: "USD", Now: new(30.1), After: new(20.2)},
		"0.00 now, unknown afterwards (difference unknown).":          {Now: new(0.0)},
	} {
		assert.Equal(t, describePrice(&price), head+want)
	}
}
