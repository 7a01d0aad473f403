package static

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fail"
)

var (
	// innerLink matches the interfaces that container runtimes, hypervisors and pod networks keep within a host.
	innerLink = regexp.MustCompile(`^(lo$|docker|br-[0-9a-f]{12}$|podman|cni|virbr|lx[cd]br|incusbr|` +
		`veth|flannel|cali|tunl|vxlan\.calico|cilium|kube-|nodelocaldns|slipway)`)
	// natAddress is what VirtualBox and QEMU give every guest.
	natAddress = netip.AddrFrom4([4]byte{10, 0, 2, 15})
)

// choosePrivateAddresses settles the address at which each machine's peers reach it.
func choosePrivateAddresses(machines []*machine) {
	// holders lists the network stacks that have each address.
	holders := map[netip.Addr]map[string]bool{}
	for _, m := range machines {
		m.private = m.settledPrivate()
		if m.report == nil {
			continue
		}
		for _, a := range m.report.addresses {
			if holders[a.Addr()] == nil {
				holders[a.Addr()] = map[string]bool{}
			}
			holders[a.Addr()][m.report.stack] = true
		}
	}
	// candidates holds, for each machine, the addresses that could be its private one.
	candidates := make([][]address, len(machines))
	for i, m := range machines {
		if ip, err := netip.ParseAddr(m.private); err == nil {
			candidates[i] = []address{{Prefix: netip.PrefixFrom(ip, 32)}}
			if len(holders[ip]) > 1 && m.trouble == nil && m.private != m.recorded.PrivateAddress {
				m.trouble = fail.Refused.Errorf("another host also has its privateAddress %s", ip).
					Then("give one that is this host's alone")
			}
		} else if m.report != nil {
			candidates[i] = slices.DeleteFunc(slices.Clone(m.report.addresses), func(a address) bool {
				shared := len(holders[a.Addr()]) > 1
				unsuitable := a.floating || innerLink.MatchString(a.link)
				return shared || unsuitable && a.Addr() != m.report.arrival
			})
		}
	}
	for i, m := range machines {
		switch {
		case m.private != "" || m.trouble != nil:
		case m.onRecord():
			m.private, m.trouble = m.chooseAgain(candidates[i], candidates)
		default:
			m.private, m.trouble = m.report.choose(candidates[i], candidates)
		}
	}
}

// settledPrivate returns the file's private address, or else the recorded one while the host has it. Otherwise one must be chosen.
func (m *machine) settledPrivate() string {
	recorded := m.recorded.PrivateAddress
	switch {
	case m.report == nil || m.trouble != nil:
		return cmp.Or(recorded, m.filePrivate())
	case m.report.holds(recorded):
		return cmp.Or(m.filePrivate(), recorded)
	}
	return m.filePrivate()
}

// chooseAgain chooses for a node whose host has lost its private address, among those that have clearly taken its place.
// So a private link that is down never moves the node to another network, such as the public one.
func (m *machine) chooseAgain(candidates []address, allCandidates [][]address) (string, error) {
	was := m.recorded
	old, _ := netip.ParseAddr(was.PrivateAddress)
	successors := slices.DeleteFunc(slices.Clone(candidates), func(a address) bool {
		sameLink := a.link == was.PrivateLink && a.Addr().IsPrivate() == old.IsPrivate()
		servesSSHToo := was.Address == was.PrivateAddress && a.Addr() == m.report.arrival
		return !sameLink && !servesSSHToo && !a.Contains(old)
	})
	if len(successors) == 0 {
		return "", fail.Refused.Errorf("it no longer has its private address %s; it has %s", old, describe(m.report.addresses)).
			Then("bring that address back, or give the host's new one as its privateAddress and run slipway apply")
	}
	return m.report.choose(successors, allCandidates)
}

// linkWith returns the name of the interface that has the address, or "".
func (r *report) linkWith(ip string) string {
	for _, a := range r.addresses {
		if a.Addr().String() == ip {
			return a.link
		}
	}
	return ""
}

// choose narrows the candidates by each preference in turn, and does not guess between equals.
func (r *report) choose(candidates []address, allCandidates [][]address) (string, error) {
	neighbours := func(a address) (n int) {
		for _, theirs := range allCandidates {
			n += score(slices.ContainsFunc(theirs, func(b address) bool { return a.Contains(b.Addr()) }))
		}
		return n
	}
	for _, preference := range []func(address) int{
		func(a address) int { return score(a.Addr() != natAddress) },
		func(a address) int { return score(a.Addr().IsPrivate()) },
		neighbours,
		func(a address) int { return score(a.Addr() == r.arrival) },
	} {
		best := 0
		for _, a := range candidates {
			best = max(best, preference(a))
		}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(a address) bool { return preference(a) < best })
	}
	switch len(candidates) {
	case 0:
		return "", fail.Refused.Errorf("it has no IPv4 address of its own that other hosts could reach; it has %s",
			describe(r.addresses)).
			Then("put the hosts on a common network, or give this host's privateAddress")
	case 1:
		return candidates[0].Addr().String(), nil
	}
	return "", fail.Refused.Errorf("its private address could be any of %s", describe(candidates)).
		Then("give this host's privateAddress")
}

func score(good bool) int {
	if good {
		return 1
	}
	return 0
}

func describe(addresses []address) string {
	var words []string
	for _, a := range addresses {
		words = append(words, a.Addr().String()+" ("+a.link+")")
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}
