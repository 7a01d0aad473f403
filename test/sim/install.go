package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// These are the scripts that change a machine's services.

// serviceRecord is what slipway's scripts note of one service.
type serviceRecord struct {
	Paths []string
	// Stamp is the revision that was last seen healthy, or "" while a change is unfinished.
	Stamp string
	// Unit is the one that the last install restarted.
	Unit string
	// Previous is set while a change can be rolled back.
	Previous *previousService
}

// previousService is what a change has replaced.
type previousService struct {
	Paths []string
	Stamp string
	// Files holds nil for one that did not exist.
	Files map[string]*file
}

func (m *Machine) install(c call) error {
	service, unit, manifest, serving := c.args[0], c.args[1], c.args[2], c.args[3] == "true"
	m.world.checkServicePlanned(m, service)
	record := m.disk.Services[service]
	if record == nil {
		record = &serviceRecord{}
		m.disk.Services[service] = record
	}
	if record.Stamp != "" {
		record.Previous = nil
	}
	if serving && record.Previous == nil {
		record.Previous = &previousService{record.Paths, record.Stamp, map[string]*file{}}
	}
	record.Stamp = ""
	owned, changes, err := m.readOrders(service, c.stdin)
	if err != nil {
		return err
	}
	if record.Previous != nil {
		c.println("saved", service)
		record.Previous.keep(m.disk.Files, append(slices.Collect(maps.Keys(changes)), manifest))
	}
	record.Paths = owned
	for path, f := range changes {
		m.replaceFile(path, f)
	}
	if unit == "" {
		return nil
	}
	record.Unit = unit
	m.disk.Enabled[unit] = true
	return m.startUnit(unit)
}

// readOrders returns the paths that the service owns, and the new content of each that changes. Nil is a removal.
func (m *Machine) readOrders(service, orders string) (owned []string, changes map[string]*file, _ error) {
	changes = map[string]*file{}
	for line := range strings.Lines(orders) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		detail, path, _ := strings.Cut(rest, " ")
		switch kind {
		case "own":
			owned = append(owned, path)
		case "remove", "stale":
			changes[path] = nil
		case "program":
			staged := m.disk.Staged[service+" "+path]
			if staged == nil {
				return nil, nil, fmt.Errorf("mv: the staged %s does not exist", path)
			}
			delete(m.disk.Staged, service+" "+path)
			changes[path] = staged
		case "file":
			modeText, escaped, _ := strings.Cut(detail, ":")
			mode, err := strconv.ParseUint(modeText, 8, 32)
			if err != nil {
				return nil, nil, err
			}
			changes[path] = &file{Content: unescape(escaped), Mode: fs.FileMode(mode)}
		case "end":
			return owned, changes, nil
		}
	}
	return nil, nil, errors.New("the list of files did not arrive whole")
}

// unescape is printf %b, for the one escape that the installer uses.
func unescape(text string) string {
	const escapeLength = len(`\0123`)
	content := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			content = append(content, text[i])
			continue
		}
		content = append(content, (text[i+2]-'0')<<6|(text[i+3]-'0')<<3|(text[i+4]-'0'))
		i += escapeLength - 1
	}
	return string(content)
}

// keep saves the files, unless an earlier attempt at the change has.
func (p *previousService) keep(files map[string]*file, paths []string) {
	for _, path := range paths {
		if _, kept := p.Files[path]; !kept && path != "" {
			p.Files[path] = files[path]
		}
	}
}

// replaceFile removes the file if f is nil, unless some service still owns it.
func (m *Machine) replaceFile(path string, f *file) {
	if f != nil {
		m.disk.Files[path] = f
		return
	}
	for _, record := range m.disk.Services {
		if slices.Contains(record.Paths, path) {
			return
		}
	}
	delete(m.disk.Files, path)
}

func (m *Machine) stamp(c call) error {
	service, revision, manifest, runID := c.args[0], c.args[1], c.args[2], c.args[3]
	m.world.checkHealthyBeforeStamp(m, service)
	if manifest != "" {
		f := m.disk.Files[manifest]
		if f == nil {
			return fmt.Errorf("%s does not exist", manifest)
		}
		revision += f.sha256()
	}
	record := m.disk.Services[service]
	record.Stamp = revision
	record.Previous = nil
	m.disk.LastRun = cmp.Or(runID, m.disk.LastRun)
	return nil
}

func (m *Machine) hasSaved(c call) error {
	if record := m.disk.Services[c.args[0]]; record != nil && record.Previous != nil {
		c.println("saved", c.args[0])
	}
	return nil
}

func (m *Machine) rollBack(c call) error {
	service, unit := c.args[0], c.args[1]
	m.world.checkServicePlanned(m, service)
	record := m.disk.Services[service]
	record.Paths = record.Previous.Paths
	for path, f := range record.Previous.Files {
		m.replaceFile(path, f)
	}
	if unit == "" {
		return nil
	}
	return m.startUnit(unit)
}

func (m *Machine) restamp(c call) error {
	m.world.checkHealthyBeforeStamp(m, c.args[0])
	record := m.disk.Services[c.args[0]]
	record.Stamp = record.Previous.Stamp
	record.Previous = nil
	return nil
}

func (m *Machine) retire(c call) error {
	m.world.checkServicePlanned(m, c.args[0])
	delete(m.disk.Services, c.args[0])
	for _, path := range c.args[1:] {
		if unit, isUnit := strings.CutPrefix(path, unitDir); isUnit {
			delete(m.disk.Enabled, unit)
			m.stopUnit(unit)
		}
		delete(m.disk.Files, path)
	}
	return nil
}

func (m *Machine) disableUnit(c call) error {
	delete(m.disk.Enabled, c.args[0])
	return m.stopUntilBoot(c)
}

func (m *Machine) stopUntilBoot(c call) error {
	m.world.checkNodePlanned(m, "stops "+c.args[0])
	m.stopUnit(c.args[0])
	return nil
}

// suspend takes a unit, or a static pod and its manifest.
func (m *Machine) suspend(c call) error {
	m.world.checkServicePlanned(m, strings.TrimSuffix(c.args[0], ".service"))
	if len(c.args) == 1 {
		m.stopUnit(c.args[0])
	} else if manifest := m.disk.Files[c.args[1]]; manifest != nil {
		m.disk.Suspended[c.args[1]] = manifest
	}
	return nil
}

// resume takes the same arguments as suspend.
func (m *Machine) resume(c call) error {
	m.world.checkServicePlanned(m, strings.TrimSuffix(c.args[0], ".service"))
	if len(c.args) == 1 {
		if _, started := m.units[c.args[0]]; started {
			return nil
		}
		return m.startUnit(c.args[0])
	}
	path := c.args[1]
	if m.disk.Files[path] == nil && m.disk.Suspended[path] != nil {
		m.disk.Files[path] = m.disk.Suspended[path]
		delete(m.disk.Suspended, path)
	}
	return nil
}

func (m *Machine) removeManifest(c call) error {
	m.world.checkNodePlanned(m, "stops "+c.args[1])
	delete(m.disk.Files, c.args[0])
	return nil
}

func (m *Machine) signalPod(c call) error {
	m.stop(c.args[0])
	return nil
}

func (m *Machine) pause(c call) error {
	_ = m.endPause(c)
	seconds, err := strconv.Atoi(c.args[2])
	if d := m.daemonCalled(c.args[0]); d != nil {
		d.pausedUntil = m.world.now.Add(time.Duration(seconds) * time.Second)
		d.killAfterPause = c.args[1] == "KILL"
	}
	return err
}

func (m *Machine) endPause(c call) error {
	if d := m.daemonCalled(c.args[0]); d != nil && !d.pausedUntil.IsZero() {
		m.unpause(d)
	}
	return nil
}

func (m *Machine) claim(c call) error {
	const claimedByAnother = 75
	if m.disk.Cluster != "" && m.disk.Cluster != c.args[0] {
		return exitStatus{errors.New("another slipway cluster has claimed this host"), claimedByAnother}
	}
	m.disk.Cluster = c.args[0]
	return nil
}

func (m *Machine) installPackages(call) error {
	m.disk.Lacks = nil
	return nil
}

func (m *Machine) uninstall(c call) error {
	if m.disk.Cluster != c.args[0] {
		return nil
	}
	m.world.checkNodePlanned(m, "cleans the host")
	m.world.checkDrained(m)
	m.stopEverything()
	blank := newDisk(m.disk.HostKey)
	blank.LoginKeys = m.disk.LoginKeys
	m.disk = blank
	return nil
}

func (m *Machine) reboot(c call) error {
	if c.args[0] == m.bootID() && m.rebootAt.IsZero() {
		m.world.checkNodePlanned(m, "reboots the machine")
		m.rebootAt = m.world.soon(200*time.Millisecond, 2*time.Second, m.name())
	}
	return nil
}

func (m *Machine) editLoginKeys(c call) error {
	action, oldKey, newKey := c.args[0], c.args[1], c.args[2]
	keys := m.disk.LoginKeys
	switch {
	case action == "revoke":
		m.disk.LoginKeys = slices.DeleteFunc(keys, func(key string) bool { return key == oldKey })
	case slices.Contains(keys, oldKey) && !slices.Contains(keys, newKey):
		m.disk.LoginKeys = append(keys, newKey)
	}
	return nil
}
