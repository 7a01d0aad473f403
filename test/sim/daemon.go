package sim

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
)

// BadFlag is a flag that no component knows. One that is given it, through kubernetes.extraArgs, keeps exiting.
const BadFlag = "no-such-flag"

// The components, under the names of their processes.
const (
	etcdServer        = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubelet           = "kubelet"
	kubeProxy         = "kube-proxy"
	containerd        = "containerd"
	nodeBalancer      = distro.BalancerService
	rke2Supervisor    = "rke2"
)

const unitDir = "/etc/systemd/system/"

// unitComponents are those that run under a unit of their own name. Any other unit is active at once, with no process.
var unitComponents = []string{etcdServer, apiServer, controllerManager, scheduler, kubelet, kubeProxy, containerd}

// staticPods are the components that a kubelet starts from a manifest.
var staticPods = []struct{ component, manifest string }{
	{etcdServer, manifestOf(etcdServer)},
	{apiServer, manifestOf(apiServer)},
	{controllerManager, manifestOf(controllerManager)},
	{scheduler, manifestOf(scheduler)},
	{nodeBalancer, manifestOf(nodeBalancer)},
}

func manifestOf(component string) string { return base.StaticPodDir + "/" + component + ".yaml" }

// daemon is a component's process, together with those that take its place if it exits.
type daemon struct {
	component string
	// unit is empty for a static pod, and for a child of RKE2.
	unit    string
	pod     bool
	version string
	// settings is the unit, the manifest or the part of RKE2's configuration that it was started from.
	settings string
	// files are the machine's, as they were when it started.
	files map[string]*file

	pid      int
	restarts int
	born     time.Time
	// listensAt is when it has finished starting.
	listensAt time.Time
	// failure is set while it keeps exiting.
	failure error
	// stopsAt is set for a static pod whose manifest has gone.
	stopsAt time.Time
	// wasHealthy is set once it has been.
	wasHealthy bool

	// pausedUntil is set while it is frozen. It is then killed if killAfterPause is set.
	pausedUntil    time.Time
	killAfterPause bool

	// backends are the addresses of an API server's etcd members, or of a kubelet's or a balancer's API servers.
	// Nil stands for all that there are.
	backends []string
	// address is the one that its settings give the machine. It cannot bind one that the machine lacks.
	address string
	// staticPods holds the manifest of each static pod that a kubelet has taken up.
	staticPods map[string]string
	// member is set for an etcd that has been let into its cluster.
	member *etcdMember
	// secretKeys are the ciphertext prefixes of an API server's keys. It writes with the first.
	secretKeys []string
	// registered is set once a kubelet has looked for its Node, and tokenSigner is the key of its pods' tokens.
	registered  bool
	tokenSigner *file
	// configured is set once RKE2 has written its pods' manifests, and notified once it has told systemd that it is ready.
	configured, notified bool
}

var errBadFlag = errors.New("unknown flag: --" + BadFlag)

// start replaces the component's process.
func (m *Machine) start(d *daemon) {
	w := m.world
	m.stop(d.component)
	d.pid = w.newID() * 1000
	d.born = w.now
	d.listensAt = w.soon(300*time.Millisecond, 3*time.Second, m.name(), d.component)
	d.files = maps.Clone(m.disk.Files)
	if d.component != rke2Supervisor && strings.Contains(d.settings, BadFlag) {
		d.failure = errBadFlag
	}
	m.daemons[d.component] = d
	m.readSettings(d)
	m.bind(d)
	m.pullForPod(d)
	w.checkSkew()
}

var (
	etcdClientURL = regexp.MustCompile(`https://([0-9.]+):2379`)
	serverURL     = regexp.MustCompile(`server: "https://([0-9.]+:[0-9]+)"`)
	backendLine   = regexp.MustCompile(`server \S+ ([0-9.]+):[0-9]+`)
	secretKeyName = regexp.MustCompile(`name: (key-[0-9a-f]+)`)
)

const loopback = "127.0.0.1"

// readSettings fills in whom the process talks to, and with which keys.
func (m *Machine) readSettings(d *daemon) {
	switch d.component {
	case apiServer:
		d.backends = matches(etcdClientURL, d.settings)
		if d.backends == nil && m.daemons[etcdServer] != nil || d.backends == nil && d.files[manifestOf(etcdServer)] != nil {
			d.backends = []string{loopback}
		}
		for _, name := range matches(secretKeyName, d.files[base.EncryptionPath].text()) {
			d.secretKeys = append(d.secretKeys, "k8s:enc:secretbox:v1:"+name+":")
		}
	case nodeBalancer:
		d.backends = matches(backendLine, d.files["/etc/slipway/haproxy.cfg"].text())
	case kubelet:
		for _, endpoint := range matches(serverURL, d.files[base.KubeletKubeconfig].text()) {
			address, _, _ := net.SplitHostPort(endpoint)
			if address != localBalancerAddress {
				d.backends = []string{address}
			}
		}
	}
}

// matches returns the first group of each match.
func matches(pattern *regexp.Regexp, text string) []string {
	var found []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// textAfter returns the word that follows the prefix, or "".
func textAfter(text, prefix string) string {
	_, rest, _ := strings.Cut(text, prefix)
	if end := strings.IndexAny(rest, " \n"); end >= 0 {
		rest = rest[:end]
	}
	return strings.Trim(rest, `"'`)
}

// flag reads a value from a unit or from kubeadm's configuration.
func (d *daemon) flag(name string) string {
	if _, entry, found := strings.Cut(d.settings, "- name: "+name+"\n"); found {
		return textAfter(entry, "value: ")
	}
	return textAfter(d.settings, "--"+name+"=")
}

func (m *Machine) stop(component string) {
	if m.daemons[component] != nil {
		m.world.noteStop(m, component)
		delete(m.daemons, component)
	}
}

// restartAfterExit starts the next process of a daemon whose last one has exited.
func (m *Machine) restartAfterExit(d *daemon) {
	next := &daemon{component: d.component, unit: d.unit, pod: d.pod, version: d.version, settings: d.settings}
	next.restarts = d.process(m.world.now).restarts + 1
	next.wasHealthy = d.wasHealthy
	m.start(next)
}

func (m *Machine) startUnit(unit string) error {
	text := m.disk.Files[unitDir+unit].text()
	if text == "" {
		return fmt.Errorf("unit %s not found", unit)
	}
	m.stopUnit(unit)
	if strings.Contains(text, etcdGuardScript) {
		if err := m.checkEtcdData(); err != nil {
			return err
		}
	}
	m.units[unit] = m.world.now
	if unit == base.NetworkUnit {
		m.tunnelLost = false
	}
	d := &daemon{component: strings.TrimSuffix(unit, ".service"), unit: unit, settings: text}
	switch {
	case strings.HasPrefix(unit, "rke2-"):
		d.component = rke2Supervisor
		d.settings = m.disk.Files[rke2Settings].text()
	case !slices.Contains(unitComponents, d.component):
		return nil
	}
	program := m.disk.Files[textAfter(text, "\nExecStart=")]
	if program == nil {
		return fmt.Errorf("the program of %s does not exist", unit)
	}
	d.version = versionOfProgram(program.Content)
	m.start(d)
	return nil
}

// stopUnit leaves static pods running, whoever started them.
func (m *Machine) stopUnit(unit string) {
	delete(m.units, unit)
	d := m.daemonOfUnit(unit)
	if d == nil {
		return
	}
	if d.component == rke2Supervisor {
		m.stop(kubelet)
		m.stop(containerd)
	}
	m.stop(d.component)
}

func (m *Machine) daemonOfUnit(unit string) *daemon {
	for _, d := range m.daemons {
		if d.unit == unit {
			return d
		}
	}
	return nil
}

// daemonCalled takes the name of a unit or of a process.
func (m *Machine) daemonCalled(name string) *daemon {
	if strings.HasSuffix(name, ".service") {
		return m.daemonOfUnit(name)
	}
	return m.daemons[name]
}

// unitState is what systemctl is-active prints.
func (m *Machine) unitState(unit string) string {
	d := m.daemonOfUnit(unit)
	_, started := m.units[unit]
	switch {
	case !started:
		return "inactive"
	case d == nil:
		return "active"
	case d.process(m.world.now).pid == 0, d.component == rke2Supervisor && !d.notified:
		return "activating"
	}
	return "active"
}

// process is one look at a daemon. Its pid is 0 between an exit and the next start.
type process struct {
	pid, restarts int
	born          time.Time
}

func (d *daemon) process(now time.Time) process {
	if d.failure == nil {
		return process{d.pid, d.restarts, d.born}
	}
	const life, cycle = 700 * time.Millisecond, 1700 * time.Millisecond
	exits := now.Sub(d.born) / cycle
	p := process{restarts: d.restarts + int(exits), born: d.born.Add(exits * cycle)}
	if now.Sub(p.born) < life {
		p.pid = d.pid + int(exits)
	}
	return p
}

// syncStaticPods is the kubelet's part in starting and stopping them.
func (m *Machine) syncStaticPods() {
	if m.daemons[rke2Supervisor] != nil || !m.healthy(kubelet) {
		return
	}
	w := m.world
	for _, pod := range staticPods {
		manifest := m.disk.Files[pod.manifest].text()
		switch d := m.daemons[pod.component]; {
		case m.isStuckOn(pod.component, manifest):
		case d == nil && manifest != "":
			m.startStaticPod(pod.component, manifest)
		case d == nil || !d.pod:
		case !d.stopsAt.IsZero():
			if w.now.After(d.stopsAt) {
				m.stop(pod.component)
			}
		case d.settings != manifest:
			d.stopsAt = w.soon(200*time.Millisecond, 3*time.Second, m.name(), pod.component)
		}
	}
}

func (m *Machine) startStaticPod(component, manifest string) {
	version := textAfter(manifest, "kubernetesVersion: v")
	if component == etcdServer {
		// The pod mounts the link, and no runtime starts one whose mount dangles.
		if m.dataLinkDangles() {
			return
		}
		version = strings.TrimSuffix(textAfter(manifest, "imageTag: "), "-0")
	}
	m.start(&daemon{component: component, pod: true, version: version, settings: manifest})
}

func (m *Machine) endPauses() {
	for _, component := range electedComponents {
		d := m.daemons[component]
		if d != nil && !d.pausedUntil.IsZero() && m.world.now.After(d.pausedUntil) {
			m.unpause(d)
		}
	}
}

func (m *Machine) unpause(d *daemon) {
	d.pausedUntil = time.Time{}
	if d.killAfterPause {
		m.restartAfterExit(d)
	}
}

// listens reports whether the component has finished starting, and is not frozen.
func (m *Machine) listens(component string) bool {
	d := m.daemons[component]
	return d != nil && d.failure == nil && d.pausedUntil.IsZero() && !m.world.now.Before(d.listensAt)
}

// healthy is the answer of the component's probe.
func (m *Machine) healthy(component string) bool {
	if m == nil || !m.listens(component) {
		return false
	}
	d := m.daemons[component]
	healthy := true
	switch component {
	case etcdServer:
		healthy = d.member != nil && d.member.hasLeader()
	case apiServer:
		healthy = m.etcdBehindAPI() != nil
	case kubelet:
		healthy = d.wasHealthy || m.listens(containerd)
	case kubeProxy:
		healthy = d.wasHealthy || m.reachableAPI() != nil
	}
	d.wasHealthy = d.wasHealthy || healthy
	return healthy
}

// etcdBehindAPI returns the etcd that the machine's API server can use, or nil. A learner serves no client.
func (m *Machine) etcdBehindAPI() *etcdCluster {
	if !m.listens(apiServer) {
		return nil
	}
	backends := m.daemons[apiServer].backends
	for _, other := range m.world.machines {
		named := slices.Contains(backends, other.hardware.Address) || other == m && slices.Contains(backends, loopback)
		if backends != nil && !named || !other.healthy(etcdServer) {
			continue
		}
		if member := other.daemons[etcdServer].member; !member.Learner {
			return member.cluster
		}
	}
	return nil
}

// reachableAPI returns a control plane that the machine's kubelet can talk to, or nil.
func (m *Machine) reachableAPI() *Machine {
	var backends []string
	if d := m.daemons[kubelet]; d != nil {
		backends = d.backends
	}
	if slices.Contains(backends, loopback) {
		if !m.listens(nodeBalancer) {
			return nil
		}
		backends = m.daemons[nodeBalancer].backends
	}
	for _, other := range m.world.machines {
		if (backends == nil || slices.Contains(backends, other.hardware.Address)) && other.healthy(apiServer) {
			return other
		}
	}
	return nil
}
