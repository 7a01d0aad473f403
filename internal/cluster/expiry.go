package cluster

import (
	"fmt"
	"slices"
	"time"
)

// noteExpiry finds the certificate that ends first, and reports the most pressing CA and the most pressing leaf.
func (s *Status) noteExpiry(certificates []Certificate, now time.Time) {
	// Of those that end together, a CA stays first.
	slices.SortStableFunc(certificates, func(a, b Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	s.FirstExpiry = Expiry{certificates[0].Path(), certificates[0].NotAfter}
	leafNoted := false
	for _, c := range certificates {
		isCA := c.Node == ""
		if !now.After(c.due) || !isCA && leafNoted {
			continue
		}
		remedy := "slipway apply or slipway certs renew replaces it"
		if isCA {
			remedy = "slipway rotate ca replaces it"
		}
		if left := c.NotAfter.Sub(now); left <= 0 {
			s.note("certificate "+c.Path(), fmt.Errorf("expired; %s", remedy))
		} else {
			s.Warnings = append(s.Warnings, fmt.Sprintf("certificate %s expires in %s; %s", c.Path(), roughly(left), remedy))
		}
		// No leaf outlasts its CA, and a rotation replaces them all.
		if leafNoted = true; isCA {
			return
		}
	}
}

// noteUnfinishedRenewal covers certificates that nodes may hold, and the state no longer does.
func (s *Status) noteUnfinishedRenewal(outgoing, now time.Time) {
	const unfinished = "a renewal has not reached every node; slipway apply finishes it"
	switch {
	case outgoing.IsZero():
	case now.Before(outgoing):
		s.Warnings = append(s.Warnings, fmt.Sprintf("old certificates expire in %s, and %s", roughly(outgoing.Sub(now)), unfinished))
	default:
		s.note("certificates", fmt.Errorf("the old ones have expired, and %s", unfinished))
	}
}

func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= 2*day {
		return fmt.Sprintf("%d days", d/day)
	}
	return d.Round(time.Second).String()
}
