package sim

import (
	"crypto/sha256"
	"errors"

	"slipway/internal/node"
)

// These are the scripts that a backup runs.

func (m *Machine) noteBackup(c call) error {
	m.disk.Files[node.BackupNotePath] = &file{Content: c.args[1], Mode: 0o600}
	return nil
}

func (m *Machine) printBackupNote(c call) error {
	c.out.WriteString(m.File(node.BackupNotePath))
	return nil
}

func (m *Machine) printDataFile(c call) error {
	if m.disk.Etcd == nil || m.dataLinkDangles() {
		return errors.New("the data that etcd last ran on is missing")
	}
	c.out.Write(m.DataFile())
	return nil
}

// DataFile returns the database of the machine's etcd member: a snapshot without its checksum.
func (m *Machine) DataFile() []byte {
	snapshot := m.world.snapshot(m.memberOnDisk())
	return snapshot[:len(snapshot)-sha256.Size]
}
