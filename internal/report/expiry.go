package report

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/fail"
)

// Expiry is when a certificate ends.
type Expiry struct {
	Certificate string    `json:"certificate"`
	NotAfter    time.Time `json:"notAfter"`
}

// noteExpiry finds the certificate that ends first, and reports the most pressing CA and the most pressing leaf.
func (s *Status) noteExpiry(certificates []Certificate, now time.Time) {
	// Of those that end together, a CA stays first.
	slices.SortStableFunc(certificates, func(a, b Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	s.FirstExpiry = Expiry{certificates[0].Path(), certificates[0].NotAfter}

	if i := slices.IndexFunc(certificates, func(c Certificate) bool { return c.isCA() && now.After(c.due) }); i >= 0 {
		s.noteDue(certificates[i], now, "run `slipway rotate ca`, which replaces it")
	}
	// Renewing a leaf that ends with its CA would gain nothing.
	renewable := func(leaf Certificate) bool {
		return !slices.ContainsFunc(certificates, func(c Certificate) bool { return c.isCA() && c.NotAfter.Equal(leaf.NotAfter) })
	}
	if i := slices.IndexFunc(certificates, func(c Certificate) bool { return now.After(c.due) && renewable(c) }); i >= 0 {
		s.noteDue(certificates[i], now, "run `slipway certs renew`, which replaces it")
	}
}

func (s *Status) noteDue(c Certificate, now time.Time, remedy string) {
	if left := c.NotAfter.Sub(now); left > 0 {
		s.warn(fmt.Sprintf("certificate %s expires in %s; %s", c.Path(), roughly(left), remedy))
	} else {
		s.note("certificate "+c.Path(), fail.Unhealthy.Errorf("expired").Then("%s", remedy))
	}
}

// noteUnfinishedRenewal covers certificates that nodes may hold, and the state no longer does.
func (s *Status) noteUnfinishedRenewal(oldCertsExpireAt, now time.Time) {
	const unfinished = "a renewal has not reached every node"
	switch {
	case oldCertsExpireAt.IsZero():
	case now.Before(oldCertsExpireAt):
		s.warn(fmt.Sprintf("old certificates expire in %s, and %s; slipway apply finishes it", roughly(oldCertsExpireAt.Sub(now)), unfinished))
	default:
		s.note("certificates", fail.Unhealthy.Errorf("the old ones have expired, and %s", unfinished).Then("%s, which finishes it", runApply))
	}
}

func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= 2*day {
		return fmt.Sprintf("%d days", d/day)
	}
	return d.Round(time.Second).String()
}
