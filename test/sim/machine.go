package sim

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"time"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/hostinfo"
	"slipway/internal/pki"
)

// Machine is one computer. Its exported methods are faults, for a test to cause between commands.
type Machine struct {
	world    *World
	hardware hardware
	disk     *disk

	on bool
	// boot counts the times that it was powered on, and bootedAt is when the latest has started its units.
	boot     int
	bootedAt time.Time
	booting  bool
	// rebootAt is set while it shuts down in order to start again.
	rebootAt time.Time

	// tunnelLost lasts until the pod network's unit is next started.
	tunnelLost bool

	sshDown bool
	// sshDelay is added to each login.
	sshDelay time.Duration

	// units holds the time at which each unit that has not been stopped was started.
	units map[string]time.Time
	// daemons holds the processes that should be running, by component.
	daemons map[string]*daemon
	// redirects holds the host:port to which the machine sends its own connections, by the one that they were meant for.
	redirects map[string]string
	// joinFailure is why a first boot could not join the cluster.
	joinFailure error
}

// hardware is all about a machine that survives the loss of its disk.
type hardware struct {
	Name     string
	ID       string
	Provider Provider
	// Address is the private one. PublicAddress is empty for a machine that has none.
	Address, PublicAddress string
	// Cluster is the UID in its labels, if a provider made it.
	Cluster        string
	Type, Location string
}

// disk is all that survives a reboot. What slipway's scripts keep in files of their own has fields here.
type disk struct {
	HostKey   string
	LoginKeys []string
	Files     map[string]*file
	// Enabled holds the units that start at boot.
	Enabled map[string]bool
	// Lacks names the commands that no package has brought yet.
	Lacks []string
	// Images names those that containerd holds.
	Images []string

	// Cluster is the UID in the marker of a host that has been claimed.
	Cluster  string
	Services map[string]*serviceRecord
	// Staged holds the programs that have been sent and not installed, by service and path.
	Staged map[string]*file
	// Suspended holds the manifests of the static pods that are stopped for a while, by their paths.
	Suspended map[string]*file
	LastRun   string
	Lock      string

	Etcd *etcdData
	// DataLink is the ID of the data that etcd last ran on, if it is guarded.
	DataLink int
	// Restored is data that has been made from a snapshot, and is not in use yet.
	Restored *etcdData
	RKE2     rke2Disk
}

// file never changes, so a process can keep those that it read when it started.
type file struct {
	Content string
	Mode    fs.FileMode
	digest  string
}

func (f *file) sha256() string {
	if f.digest == "" {
		f.digest = digestOf(f.Content)
	}
	return f.digest
}

// text returns "" for a file that does not exist.
func (f *file) text() string {
	if f == nil {
		return ""
	}
	return f.Content
}

func newDisk(hostKey string) *disk {
	return &disk{
		HostKey: hostKey, Files: map[string]*file{}, Enabled: map[string]bool{},
		Services: map[string]*serviceRecord{}, Staged: map[string]*file{}, Suspended: map[string]*file{},
	}
}

// addMachine makes a blank machine that is powered off.
func (w *World) addMachine(h hardware) *Machine {
	h.ID = strconv.Itoa(w.newID())
	m := &Machine{world: w, hardware: h, disk: newDisk(w.newHostKey())}
	w.machines = append(w.machines, m)
	return m
}

// newHostKey returns a line that parses as an Ed25519 public key. Nothing is ever signed with it.
func (w *World) newHostKey() string {
	key := sha256.Sum256(fmt.Append(nil, w.newID()))
	const header = "\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"
	return "ssh-ed25519 " + base64.StdEncoding.EncodeToString(append([]byte(header), key[:]...))
}

func (m *Machine) name() string { return m.hardware.Name }

// Stop powers the machine off.
func (m *Machine) Stop() {
	m.world.note("%s is powered off", m.name())
	m.powerOff()
}

// Start powers the machine on, and waits for it to boot.
func (m *Machine) Start() {
	m.world.note("%s is powered on", m.name())
	m.powerOn()
	m.world.Wait(longestBoot + time.Second)
}

// Delete removes the machine behind slipway's back, as in a cloud's console.
func (m *Machine) Delete() {
	m.world.note("%s is deleted", m.name())
	m.remove()
}

// Reinstall leaves the machine running, with a blank disk and another host key.
func (m *Machine) Reinstall() {
	m.Stop()
	m.world.note("%s is reinstalled", m.name())
	m.disk = newDisk(m.world.newHostKey())
	m.Start()
}

// BreakSSH stops sshd until the next boot. All else goes on running.
func (m *Machine) BreakSSH() {
	m.world.note("sshd stops on %s", m.name())
	m.sshDown = true
}

// SlowSSH makes each login take that much longer, until the next boot.
func (m *Machine) SlowSSH(delay time.Duration) {
	m.world.note("each login to %s takes %s", m.name(), delay)
	m.sshDelay = delay
}

// StopUnit stops a systemd unit, and leaves it enabled.
func (m *Machine) StopUnit(unit string) {
	m.world.t.Helper()
	if _, started := m.units[unit]; !started {
		m.world.t.Fatalf("%s does not run %s", m.name(), unit)
	}
	m.world.note("%s is stopped on %s", unit, m.name())
	m.stopUnit(unit)
}

// LoseEtcdData stops etcd and deletes its data, as a missing disk would.
func (m *Machine) LoseEtcdData() {
	m.Stop()
	m.world.note("%s loses etcd's data", m.name())
	m.disk.Etcd = nil
	m.Start()
}

// File returns the content of a file, or "" if there is none.
func (m *Machine) File(path string) string { return m.disk.Files[path].text() }

// AppendToFile edits a file by hand. It fails the test if there is none.
func (m *Machine) AppendToFile(path, text string) {
	m.world.t.Helper()
	old := m.disk.Files[path]
	if old == nil {
		m.world.t.Fatalf("%s has no file %s", m.name(), path)
	}
	m.world.note("%s is edited on %s", path, m.name())
	m.disk.Files[path] = &file{Content: old.Content + text, Mode: old.Mode}
}

// Version returns that of a component's process, or "" if it is not healthy.
func (m *Machine) Version(component string) string {
	if !m.healthy(component) {
		return ""
	}
	return m.daemons[component].version
}

const longestBoot = 25 * time.Second

func (m *Machine) powerOn() {
	if m.on {
		return
	}
	m.on = true
	m.boot++
	m.booting = true
	m.bootedAt = m.world.soon(5*time.Second, longestBoot, m.name())
	m.units = map[string]time.Time{}
	m.daemons = map[string]*daemon{}
}

func (m *Machine) powerOff() {
	m.stopEverything()
	m.on = false
	m.rebootAt = time.Time{}
	m.sshDown = false
	m.sshDelay = 0
	m.redirects = nil
}

func (m *Machine) stopEverything() {
	for _, component := range slices.Sorted(maps.Keys(m.daemons)) {
		m.stop(component)
	}
	clear(m.units)
}

func (m *Machine) remove() {
	m.powerOff()
	m.world.machines = slices.DeleteFunc(m.world.machines, func(other *Machine) bool { return other == m })
}

// up reports whether the machine has booted.
func (m *Machine) up() bool { return m != nil && m.on && !m.booting }

// finishBoot starts the enabled units.
func (m *Machine) finishBoot() {
	m.booting = false
	for _, unit := range slices.Sorted(maps.Keys(m.disk.Enabled)) {
		// A unit that cannot start shows as inactive.
		_ = m.startUnit(unit)
	}
}

func (m *Machine) tick() {
	now := m.world.now
	if !m.rebootAt.IsZero() && now.After(m.rebootAt) {
		m.powerOff()
		m.powerOn()
	}
	if m.on && m.booting && now.After(m.bootedAt) {
		m.finishBoot()
	}
	if !m.up() {
		return
	}
	m.joinByItself()
	m.superviseRKE2()
	m.syncStaticPods()
	m.tendEtcd()
	m.endPauses()
}

func (m *Machine) facts() hostinfo.Facts {
	facts := hostinfo.Typical("amd64", m.hardware.Address)
	facts.MachineID = m.hardware.ID
	facts.Cluster = m.disk.Cluster
	facts.Lacks = slices.Clone(m.disk.Lacks)
	facts.Container = m.hardware.Provider == Local
	if m.hardware.Provider == Cloud {
		facts.Links[0].MTU = cloudMTU
	}
	return facts
}

func (m *Machine) vitals(folders []string) hostinfo.Vitals {
	const gibibyte = 1 << 30
	vitals := hostinfo.Vitals{
		Systemd: 257, MemoryKiB: 8 << 20, Installer: true,
		Controllers: []string{"cpu", "cpuset", "memory", "pids"}, Resolvers: []string{"192.0.2.53"},
	}
	for _, folder := range folders {
		vitals.Disks = append(vitals.Disks, hostinfo.Disk{Folder: folder, Device: "vda", Type: "ext4", Free: 60 * gibibyte, Size: 80 * gibibyte})
	}
	for _, path := range []string{base.CAPath(pki.ClusterCA), base.CAPath(pki.EtcdCA)} {
		if ca := m.disk.Files[path]; ca != nil {
			vitals.Traces = append(vitals.Traces, path)
			vitals.CAs = append(vitals.CAs, ca.Content)
		}
	}
	if m.disk.Etcd != nil {
		vitals.Traces = append(vitals.Traces, distro.EtcdDataDir+"/member")
	}
	return vitals
}
