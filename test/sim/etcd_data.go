package sim

import (
	"errors"
	"strconv"
	"strings"

	"slipway/internal/backupfile/backuptest"
)

// These are the scripts for an etcd member's folder.

const etcdGuardScript = "etcd-guard.sh"

func (m *Machine) dataLinkDangles() bool {
	return m.disk.DataLink != 0 && (m.disk.Etcd == nil || m.disk.Etcd.ID != m.disk.DataLink)
}

// checkEtcdData is the guard: it fails if the data is not what etcd last ran on, and otherwise notes what that is.
func (m *Machine) checkEtcdData() error {
	if m.dataLinkDangles() {
		return errors.New("etcd's data is gone, and etcd will not start empty")
	}
	if m.disk.Etcd != nil {
		m.disk.DataLink = m.disk.Etcd.ID
	}
	return nil
}

func (m *Machine) setDataAside(call) error {
	m.world.checkNodePlanned(m, "sets etcd's data aside")
	m.disk.Etcd = nil
	m.disk.DataLink = 0
	return nil
}

// snapshot returns a file in etcd's format, which holds the Secrets and stands for the rest.
func (w *World) snapshot(member *etcdMember) []byte {
	data := member.cluster.Data
	entries := []backuptest.Write{{Key: "/simulator/snapshot", Value: strconv.Itoa(w.newID())}}
	for name, prefix := range data.Secrets {
		entries = append(entries, backuptest.Write{Key: secretsFolder + name, Value: prefix + "ciphertext"})
	}
	content := backuptest.Snapshot(w.t, member.ID.String(), entries...)
	w.snapshots[digestOf(string(content))] = data.clone()
	return content
}

// restoreSnapshot is etcdutl snapshot restore. Members that are given the same flags make one new cluster.
func (m *Machine) restoreSnapshot(c call) error {
	w := m.world
	etcdutl, digest, revisionText := c.args[1], c.args[2], c.args[3]
	if m.disk.Staged["reseed "+etcdutl] == nil {
		return errors.New("etcdutl has not been sent")
	}
	delete(m.disk.Staged, "reseed "+etcdutl)
	if digestOf(c.stdin) != digest {
		return errors.New("the snapshot did not arrive whole")
	}
	revision, err := strconv.ParseInt(revisionText, 10, 64)
	if err != nil {
		return err
	}
	flags := strings.Join(c.args, " ")
	initialCluster := textAfter(flags, "--initial-cluster=")
	id := textAfter(flags, "--initial-cluster-token=") + " " + initialCluster
	cluster := w.etcdWithID(id)
	if cluster == nil {
		cluster = w.newEtcd(id, initialCluster, w.snapshots[digest].clone())
		cluster.Data.Revision = revision
	}
	m.disk.Restored = m.dataFor(cluster.memberAt(m.peerURL()))
	return nil
}

func (m *Machine) awaitRelease(call) error {
	switch {
	case m.disk.Restored == nil:
		return errors.New("the restored data is gone")
	case m.listens(etcdServer):
		return errors.New("etcd still has its data open")
	}
	return nil
}

func (m *Machine) useRestoredData(call) error {
	if m.disk.Etcd != nil || m.disk.Restored == nil {
		return errors.New("mv: cannot move the restored data")
	}
	m.disk.Etcd = m.disk.Restored
	m.disk.Restored = nil
	return nil
}
