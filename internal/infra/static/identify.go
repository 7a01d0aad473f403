package static

import "slipway/internal/fail"

// identify checks a host against its record and the file, and names a new one after its host name.
func (m *machine) identify() error {
	recorded, private := m.recorded, m.filePrivate()
	switch h := m.listed.Host; {
	case h != nil && h.Name != "" && h.Name != m.name:
		return fail.Refused.Errorf("the file calls it %s, but a node's name cannot change", h.Name).
			Then("write name: %s again", m.name)
	case recorded.ID != "" && recorded.ID != m.report.machineID:
		return fail.Refused.
			Errorf("%s has machine ID %s, not the recorded %s: it is another machine, or was reinstalled",
				m, m.report.machineID, recorded.ID).
			Then("give the address of the original machine, or run slipway replace %s", m.name)
	case !m.inFile() && !m.report.holds(recorded.PrivateAddress):
		// Its peers cannot reach it, so it leaves as a dead node does.
		return fail.Refused.Errorf("it no longer has its private address %s", recorded.PrivateAddress).
			Then("put it back in the file and run slipway apply, which moves the node to its new address")
	case private != "" && !m.report.holds(private):
		return fail.Refused.Errorf("no interface has the privateAddress %s; it has %s", private, describe(m.report.addresses)).
			Then("give one of those")
	case m.name != "":
		return nil
	}
	name := m.report.nodeName()
	if name == "" {
		return fail.Refused.Errorf("its host name %q will not do for a node", m.report.hostName).
			Then("give the host a name in the file")
	}
	m.name = name
	return nil
}

// refuseDuplicates marks entries that are the same machine or have the same name.
// If just one of the two is already in the cluster, it keeps its name and stays in use.
func (all machines) refuseDuplicates() {
	for i, later := range all {
		for _, earlier := range all[:i] {
			err := duplicate(earlier, later)
			switch {
			case err == nil:
			case earlier.onRecord() == later.onRecord():
				earlier.trouble, later.trouble = err, err
			case earlier.onRecord():
				later.trouble, later.name = err, ""
			default:
				earlier.trouble, earlier.name = err, ""
			}
		}
	}
}

// duplicate returns an error if the two entries would make one node.
func duplicate(a, b *machine) error {
	switch {
	case a.report != nil && b.report != nil && a.report.stack == b.report.stack:
		return fail.Refused.Errorf("%s and %s are the same machine", a, b).
			Then("list it once, in a pool with all the roles that it should have")
	case a.name != "" && a.name == b.name:
		return fail.Refused.Errorf("%s and %s are both called %s", a, b, a.name).Then("give each a name of its own in the file")
	}
	return nil
}
