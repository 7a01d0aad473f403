package sim

// These are the faults that only status looks for.

// CordonByHand is kubectl cordon.
func (w *World) CordonByHand(name string) {
	w.note("%s is cordoned by hand", name)
	w.latestEtcd().Data.Nodes[name].Spec.Unschedulable = true
}

// hugeLog takes all the free space of the disk that holds it.
const hugeLog = "/var/log/huge.log"

// FillDisk leaves the machine no free space. Its services go on as before.
func (m *Machine) FillDisk() {
	m.world.note("the disk of %s fills", m.name())
	m.disk.Files[hugeLog] = &file{Mode: 0o644}
}

// listDisks answers node.ReadDisks with one disk of 80 GiB.
func (m *Machine) listDisks(c call) error {
	const blockSize, blocks, inodes = 4096, 20 << 20, 5 << 20
	free := blocks / 2
	if m.disk.Files[hugeLog] != nil {
		free = 0
	}
	c.println("disk", blockSize, free, blocks, inodes/2, inodes, true, "/")
	return nil
}
