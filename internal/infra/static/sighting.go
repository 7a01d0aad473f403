package static

import (
	"context"
	_ "embed"
	"net/netip"
	"slices"
	"strings"
	"time"

	"slipway/internal/fail"
	"slipway/internal/host"
)

//go:embed sighting.sh
var sightingScript string

// sighting is what a host says about who it is.
type sighting struct {
	hostName, machineID string
	// stack names the running network stack, which tells clones and containers apart where a machine ID does not.
	stack string
	// arrival is the address at which SSH reached the host.
	arrival   netip.Addr
	addresses []address
	facts     host.Facts
}

type address struct {
	netip.Prefix
	link string
	// floating is set for what looks like an address that moves between hosts.
	floating bool
}

func sight(ctx context.Context, conn host.Conn, now func() time.Time) (*sighting, error) {
	facts, out, err := host.GatherWith(ctx, conn, now, sightingScript)
	if err != nil {
		return nil, err
	}
	s, err := parseSighting(out)
	if err == nil {
		s.facts = facts
	}
	return s, err
}

func parseSighting(out string) (*sighting, error) {
	s := &sighting{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch words := strings.Fields(value); {
		case key == "name":
			s.hostName = value
		case key == "id":
			s.machineID = value
		case key == "stack":
			s.stack = value
		case key == "connection" && len(words) == 4:
			s.arrival, _ = netip.ParseAddr(words[2])
		case key == "address" && len(words) > 2:
			s.addAddress(words[0], words[2], slices.Contains(words, "secondary"))
		case key == "no-ip":
			return nil, fail.Refused.Errorf("the host has no ip command").Then("install iproute2 (iproute on the RHEL family)")
		}
	}
	return s, nil
}

func (s *sighting) addAddress(link, text string, secondary bool) {
	if !strings.Contains(text, "/") { // one end of a point-to-point link
		text += "/32"
	}
	if prefix, err := netip.ParsePrefix(text); err == nil {
		extra := slices.ContainsFunc(s.addresses, func(a address) bool { return a.link == link })
		s.addresses = append(s.addresses, address{prefix, link, secondary || extra && prefix.IsSingleIP()})
	}
}

func (s *sighting) holds(ip string) bool {
	return slices.ContainsFunc(s.addresses, func(a address) bool { return a.Addr().String() == ip })
}
