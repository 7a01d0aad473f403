package sim

import (
	"encoding/base64"
	"strings"

	"slipway/internal/node"
)

// These are the scripts for a control plane's copy of the state.

const (
	serialPath   = "/var/lib/slipway/state/serial"
	revisionPath = "/var/lib/slipway/state/revision"
)

func (m *Machine) firstLine(path string) string { return strings.TrimSpace(m.File(path)) }

func (m *Machine) readCopy(c call) error {
	c.println("copy revision", m.firstLine(revisionPath))
	c.println("copy serial", m.firstLine(serialPath))
	c.println("copy lock", m.disk.Lock)
	c.println("copy cluster", m.disk.Cluster)
	c.println("copy run", m.disk.LastRun)
	return nil
}

// swapCopy takes a tag and a lock. With a new copy, it also takes a serial number and a run's ID.
func (m *Machine) swapCopy(c call) error {
	if c.args[0] != m.firstLine(revisionPath)+"|"+m.firstLine(serialPath)+"|"+m.disk.Lock {
		return m.readCopy(c)
	}
	m.disk.Lock = c.args[1]
	if len(c.args) > 2 {
		m.disk.Files[node.CopyPath] = &file{Content: c.stdin, Mode: 0o600}
		m.disk.Files[serialPath] = &file{Content: c.args[2] + "\n", Mode: 0o600}
		m.disk.Files[revisionPath] = &file{Content: c.args[2] + " " + c.args[3] + "\n", Mode: 0o600}
	}
	c.println("copy swapped")
	return m.readCopy(c)
}

// readEvidence takes the three paths of the copy, a service, and the paths of CAs.
func (m *Machine) readEvidence(c call) error {
	say := func(kind, content string) {
		if content != "" {
			c.println(kind, base64.StdEncoding.EncodeToString([]byte(content)))
		}
	}
	say("copy", m.File(c.args[0]))
	say("serial", m.File(c.args[1]))
	say("revision", m.File(c.args[2]))
	say("cluster", m.disk.Cluster)
	if record := m.disk.Services[c.args[3]]; record != nil {
		say("stamp", record.Stamp)
	}
	for _, path := range c.args[4:] {
		say("ca", m.File(path))
	}
	return nil
}
