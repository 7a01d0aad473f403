package static

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/wait"
)

// An address says nothing of which host answers there. A node's host is known by its pinned key and its machine ID.

// readListed reads the file's hosts, and pairs each with the record of the node that it proves to be.
func (p *Provider) readListed(ctx context.Context, record infra.Record) machines {
	all := p.list(record, nil)
	all.readIf(ctx, func(m *machine) bool { return m.inFile() && m.onRecord() })

	if moved := p.findMoved(ctx, all, record.Machines); len(moved) > 0 {
		before := all
		all = p.list(record, moved)
		for i := range p.Config.Nodes() {
			if all[i].name == before[i].name {
				all[i] = before[i]
			}
		}
	}
	all.readIf(ctx, func(m *machine) bool { return m.inFile() && m.report == nil && m.trouble == nil })
	return all
}

// findMoved returns the recorded nodes that answer at another of the file's entries than their own, by that entry's index.
// It marks an entry that must be one node, and is another.
func (p *Provider) findMoved(ctx context.Context, all machines, recorded map[string]infra.Identity) map[int]string {
	missing := maps.Clone(recorded)
	for _, m := range all {
		namedInFile := m.inFile() && m.listed.Name == m.name
		if namedInFile || m.report != nil && m.whichNode(recorded) == m.name {
			delete(missing, m.name)
		}
	}
	answering, _ := wait.Map(all, func(m *machine) (string, error) {
		mayBeMissingNode := m.inFile() && !m.onRecord() && len(missing) > 0
		switch {
		case m.report != nil:
			return m.whichNode(recorded), nil
		case mayBeMissingNode, errors.Is(m.trouble, host.ErrOtherKey):
			return p.nodeAt(ctx, m, recorded), nil
		}
		return "", nil
	})

	moved := map[int]string{}
	for i, m := range all {
		name := answering[i]
		_, isMissing := missing[name]
		mustBeRecordedNode := m.onRecord() && m.listed.Name == m.name
		switch {
		case name == m.name:
		case isMissing && !mustBeRecordedNode:
			moved[i] = name
		case name != "" && m.onRecord():
			m.trouble = fail.Refused.Errorf("%s is the host of %s, and not of %s", m, name, m.name).
				Then("give each of the two the address that its host has now")
		case m.report != nil && len(m.lookAlikes(recorded)) > 1:
			m.trouble = m.refuseClone(recorded)
		}
	}
	return moved
}

// nodeAt returns the name of the recorded node whose host answers at the entry's address, or "".
// It logs in only if the host shows a key that is pinned already, so it has no question for the user.
func (p *Provider) nodeAt(ctx context.Context, entry *machine, recorded map[string]infra.Identity) string {
	var pins []string
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		pins = append(pins, recorded[name].HostKey)
	}
	pin := p.shownPin(ctx, entry.login, pins)
	if pin == "" {
		return ""
	}
	m := &machine{endpoint: p.hostEndpoint(entry.login.Address, entry.login, "", pin)}
	// The entry is read again once it is known, and any failure is reported then.
	m.report, _ = m.read(ctx)
	if m.report == nil {
		return ""
	}
	return m.whichNode(recorded)
}

// shownPin returns the one of the pins that the host shows, or "". A host has a key of each type, and shows the one asked for.
func (p *Provider) shownPin(ctx context.Context, login infra.Login, pins []string) string {
	asked := map[string]bool{}
	for _, pin := range pins {
		key := parseKey(pin)
		if key == nil || asked[key.Type()] {
			continue
		}
		asked[key.Type()] = true
		target, err := p.hostEndpoint(login.Address, login, "", pin).locate(ctx)
		if err != nil {
			return ""
		}
		served, err := host.ServedKey(ctx, target, []string{key.Type()})
		if err != nil {
			return ""
		}
		if shown := host.KeyLine(served); slices.Contains(pins, shown) {
			return shown
		}
	}
	return ""
}

// lookAlikes lists the recorded nodes that have the host's key and machine ID. Only clones make it more than one.
func (m *machine) lookAlikes(recorded map[string]infra.Identity) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(recorded)), func(name string) bool {
		return recorded[name].HostKey != m.trustedKey() || recorded[name].ID != m.report.machineID
	})
}

// whichNode returns the name of the recorded node whose host this is, or "".
// Clones are told apart by a host name that is a node's name, and failing that by their private addresses.
func (m *machine) whichNode(recorded map[string]infra.Identity) string {
	names := m.lookAlikes(recorded)
	if len(names) == 1 {
		return names[0]
	}
	if slices.Contains(names, m.report.nodeName()) {
		return m.report.nodeName()
	}
	for _, name := range names {
		if m.report.holds(recorded[name].PrivateAddress) {
			return name
		}
	}
	return ""
}

func (m *machine) refuseClone(recorded map[string]infra.Identity) error {
	const text = "%s could be any of %s: they have one host key and one machine ID, and it has none of their private addresses"
	return fail.Refused.Errorf(text, m, strings.Join(m.lookAlikes(recorded), ", ")).
		Then("on each of those hosts, run hostnamectl set-hostname with the name of its node")
}

// nodeName returns the name that a node takes from the host, or "" if the host's will not do.
func (r *report) nodeName() string {
	name := strings.TrimSuffix(strings.ToLower(r.hostName), ".")
	firstLabel, _, _ := strings.Cut(name, ".")
	if !config.IsNodeName(name) || firstLabel == "localhost" {
		return ""
	}
	return name
}
