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
	"slipway/internal/hostinfo"
)

//go:embed report.sh
var reportScript string

// report is what a host says about who it is.
type report struct {
	hostName, machineID string
	// stack is the boot ID and the network namespace. It tells clones and containers apart where a machine ID does not.
	stack string
	// arrival is the address at which SSH reached the host.
	arrival   netip.Addr
	addresses []address
	facts     hostinfo.Facts
}

type address struct {
	netip.Prefix
	link string
	// floating is set for what looks like an address that moves between hosts.
	floating bool
}

func readReport(ctx context.Context, conn host.Conn, now func() time.Time) (*report, error) {
	facts, out, err := host.GatherWith(ctx, conn, now, reportScript)
	if err != nil {
		return nil, err
	}
	r, err := parseReport(out)
	if err == nil {
		r.facts = facts
	}
	return r, err
}

func parseReport(out string) (*report, error) {
	r := &report{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch words := strings.Fields(value); {
		case key == "name":
			r.hostName = value
		case key == "id":
			r.machineID = value
		case key == "stack":
			r.stack = value
		case key == "connection" && len(words) == 4:
			r.arrival, _ = netip.ParseAddr(words[2])
		case key == "address" && len(words) > 2:
			r.addAddress(words[0], words[2], slices.Contains(words, "secondary"))
		case key == "no-ip":
			return nil, fail.Refused.Errorf("the host has no ip command").Then("install iproute2 (iproute on the RHEL family)")
		}
	}
	return r, nil
}

func (r *report) addAddress(link, text string, secondary bool) {
	if !strings.Contains(text, "/") { // one end of a point-to-point link
		text += "/32"
	}
	if prefix, err := netip.ParsePrefix(text); err == nil {
		extra := slices.ContainsFunc(r.addresses, func(a address) bool { return a.link == link })
		r.addresses = append(r.addresses, address{prefix, link, secondary || extra && prefix.IsSingleIP()})
	}
}

func (r *report) holds(ip string) bool {
	return slices.ContainsFunc(r.addresses, func(a address) bool { return a.Addr().String() == ip })
}
