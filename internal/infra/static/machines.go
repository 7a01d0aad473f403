package static

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
)

// machine is one host, with what the file, the record and the host itself say about it.
type machine struct {
	*endpoint
	// name is empty until it is known.
	name string
	// listed is zero for a machine that is not in the file.
	listed config.Node
	// recorded is zero for a new machine.
	recorded infra.Identity

	// Observe sets the rest. report is nil if the host could not be read.
	report    *report
	private   string
	trouble   error
	successor infra.Successor
}

func (m *machine) inFile() bool   { return m.listed.Host != nil }
func (m *machine) onRecord() bool { return m.recorded.HostKey != "" }

// machines are the file's, in its order, and then those that only the record has.
type machines []*machine

// list pairs the file's hosts with their records: by name, and failing that by address and port.
// moved names the nodes that have been found at entries of the file, by the entry's index. That counts before the address.
func (p *Provider) list(record infra.Record, moved map[int]string) (all machines) {
	unmatched := maps.Clone(record.Machines)
	for _, n := range p.Config.Nodes() {
		all = append(all, &machine{name: n.Name, listed: n, recorded: unmatched[n.Name]})
		delete(unmatched, n.Name)
	}
	for i, m := range all {
		if identity, found := unmatched[moved[i]]; found {
			m.name, m.recorded = moved[i], identity
			delete(unmatched, m.name)
		}
	}
	for _, m := range all {
		h := m.listed.Host
		login := infra.Login{
			Address: h.Address,
			User:    cmp.Or(h.User, p.file.User),
			Port:    cmp.Or(h.Port, p.file.Port),
			Key:     cmp.Or(h.Key, p.file.Key),
		}
		for name, identity := range unmatched {
			if !m.onRecord() && sameAddress(identity.Login, login) {
				m.name, m.recorded = name, identity
				delete(unmatched, name)
			}
		}
		pin := cmp.Or(m.recorded.HostKey, keptPin(record, login))
		m.endpoint = p.hostEndpoint(cmp.Or(m.name, h.Address), login, h.HostKey, pin)
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		all = append(all, p.fromRecord(name, unmatched[name]))
	}
	return all
}

// keptPin returns the host key that replace kept when it took that host out of the cluster, or "".
func keptPin(record infra.Record, login infra.Login) string {
	for _, cleaned := range record.Cleaned {
		if sameAddress(cleaned.Login, login) {
			return cleaned.HostKey
		}
	}
	return ""
}

func sameAddress(a, b infra.Login) bool {
	return strings.EqualFold(a.Address, b.Address) && a.Port == b.Port
}

// fromRecord returns a machine that is reached as the record says, whatever the file says now.
func (p *Provider) fromRecord(name string, identity infra.Identity) *machine {
	login := identity.Login
	if _, err := os.Stat(login.Key); err != nil { // the path may be on a colleague's computer
		login.Key = p.file.Key
	}
	return &machine{name: name, recorded: identity, endpoint: p.hostEndpoint(name, login, "", identity.HostKey)}
}

func (all machines) layout() *infra.Layout {
	layout := &infra.Layout{Machines: map[string]infra.Machine{}, UserOwned: true}
	for i, m := range all {
		name := m.name
		if _, taken := layout.Machines[name]; taken || name == "" {
			name = m.placeholderName(layout)
		}
		if m.inFile() {
			n := m.listed
			n.Name = name
			layout.Nodes = append(layout.Nodes, n)
		}
		layout.Machines[name] = m.describe(i)
	}
	return layout
}

func (m *machine) describe(index int) infra.Machine {
	private := m.likelyPrivate(index)
	described := infra.Machine{
		Status:         infra.Unpinned,
		Address:        cmp.Or(m.hostName(), m.recorded.Address, m.login.Address),
		PrivateAddress: private,
		Trouble:        m.trouble,
		BehindBastion:  m.behindBastion(),
		Expected:       hostinfo.Typical("amd64", private),
		Successor:      m.successor,
	}
	switch {
	case m.trouble != nil:
		described.Status = infra.Unusable
	case m.report != nil:
		described.Status = infra.Running
		described.Facts = new(m.report.facts)
	case m.onRecord():
		described.Status = infra.Running
	}
	return described
}

// placeholderName makes a name from the host's address that the layout does not have yet.
func (m *machine) placeholderName(layout *infra.Layout) string {
	base := strings.ToLower(strings.ReplaceAll(m.login.Address, ":", "-"))
	if m.login.Port != 0 && m.login.Port != 22 {
		base = fmt.Sprintf("%s-%d", base, m.login.Port)
	}
	name := base
	for n := 2; layout.Machines[name].Status != ""; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// likelyPrivate returns the machine's private address, or a guess. The last resort is one from the range for benchmarks,
// which serves only for rendering.
func (m *machine) likelyPrivate(index int) string {
	if m.private != "" && m.trouble == nil {
		return m.private
	}
	if private := cmp.Or(m.recorded.PrivateAddress, m.filePrivate()); private != "" {
		return private
	}
	address, err := netip.ParseAddr(m.login.Address)
	if err == nil && address.Is4() && address.IsGlobalUnicast() {
		return address.String()
	}
	return netip.AddrFrom4([4]byte{198, 18, byte(index / 250), byte(index%250 + 1)}).String()
}

// filePrivate returns the privateAddress that the file gives the host, or "".
func (m *machine) filePrivate() string {
	if !m.inFile() || !m.listed.Host.PrivateAddress.IsValid() {
		return ""
	}
	return m.listed.Host.PrivateAddress.String()
}
