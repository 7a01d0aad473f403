package aws

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"slipway/internal/infra/cloud"
)

// tier is a kind of subnet. Load balancers have their own, since they take whichever addresses are free.
type tier int

const (
	public tier = iota
	private
	balancers
)

func (t tier) String() string { return [...]string{"public", "private", "balancers"}[t] }

// The network is cut into 32 equal parts: eight zones for each tier, and eight to spare.
const (
	partBits     = 5
	zonesPerTier = 8
)

type subnet struct {
	tier tier
	zone string
}

func machineSubnet(zone string, isPrivate bool) subnet {
	if isPrivate {
		return subnet{private, zone}
	}
	return subnet{public, zone}
}

func (s subnet) letter() byte { return s.zone[len(s.zone)-1] }

func (s subnet) index() int { return int(s.tier)*zonesPerTier + int(s.letter()-'a') }

func (s subnet) part() string { return "subnet/" + s.tier.String() + "-" + string(s.letter()) }

// routes is the part of the subnet's route table.
func (s subnet) routes() string {
	if s.tier == private {
		return privateRoutes
	}
	return publicRoutes
}

func (d *driver) rangeOf(s subnet) netip.Prefix {
	bits, base := d.file.Network.Bits()+partBits, d.file.Network.Addr().As4()
	binary.BigEndian.PutUint32(base[:], binary.BigEndian.Uint32(base[:])+uint32(s.index())<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(base), bits)
}

// subnetsFor lists those that the desired needs. The cloud controller's load balancers need theirs even if the API has none.
func (d *driver) subnetsFor(desired *cloud.Desired) (subnets []subnet) {
	for _, zone := range d.balancerZones() {
		subnets = append(subnets, subnet{public, zone}, subnet{balancers, zone})
	}
	for _, m := range desired.Machines {
		if m.Location != "" {
			subnets = append(subnets, machineSubnet(m.Location, m.Private), subnet{balancers, m.Location})
		}
	}
	slices.SortFunc(subnets, func(a, b subnet) int { return a.index() - b.index() })
	return slices.Compact(subnets)
}

// freeIPv6 returns a /64 of the VPC's block that overlaps none of those in use, or an invalid one.
func freeIPv6(block netip.Prefix, used []netip.Prefix) netip.Prefix {
	for base := block.Addr().As16(); block.Contains(netip.AddrFrom16(base)); {
		if candidate := netip.PrefixFrom(netip.AddrFrom16(base), 64); !slices.ContainsFunc(used, candidate.Overlaps) {
			return candidate
		}
		binary.BigEndian.PutUint64(base[:], binary.BigEndian.Uint64(base[:])+1)
	}
	return netip.Prefix{}
}

// prefix and address return an invalid value for a field that is not set.
func prefix(field *string) netip.Prefix {
	parsed, _ := netip.ParsePrefix(strings.TrimSpace(ptr.Deref(field, "")))
	return parsed
}

func address(field *string) netip.Addr {
	parsed, _ := netip.ParseAddr(ptr.Deref(field, ""))
	return parsed
}

func holds(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}
