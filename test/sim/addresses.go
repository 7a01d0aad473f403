package sim

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/etcd"
	"slipway/internal/kubeobj"
)

// This is what follows when a host has another address than its processes, or etcd's member list, were given.

// MoveTo gives a host another address. What runs on it goes on running.
func (m *Machine) MoveTo(address string) {
	m.world.note("%s moves to %s", m.name(), address)
	m.hardware.Address = address
	m.world.hostAddresses[address] = true
	m.world.hostsMoved = true
}

// Address is the machine's private one.
func (m *Machine) Address() string { return m.hardware.Address }

// Redirects counts those that the machine has.
func (m *Machine) Redirects() int { return len(m.redirects) }

// EtcdMembers returns the ID and the peer URL of each, by name.
func (w *World) EtcdMembers() map[string]etcd.Member {
	members := map[string]etcd.Member{}
	for _, e := range w.latestEtcd().Members {
		members[e.Name] = etcd.Member{ID: e.ID, Name: e.Name, PeerURLs: []string{e.PeerURL}, Learner: e.Learner}
	}
	return members
}

var errCannotBind = errors.New("bind: cannot assign requested address")

// bind notes the address that a new process has been given. etcd exits if the machine lacks it.
func (m *Machine) bind(d *daemon) {
	listensAt, _, _ := strings.Cut(textAfter(d.settings, "--listen-peer-urls=https://"), ":")
	d.address = cmp.Or(listensAt, textAfter(d.settings, "advertiseAddress: "), textAfter(d.settings, "--node-ip="), m.hardware.Address)
	if d.component == etcdServer && m.world.hostsMoved && d.address != m.hardware.Address {
		d.failure = errCannotBind
	}
}

// reportAddress is the kubelet's part in the Node's address. It reports none that the machine lacks.
func (m *Machine) reportAddress(node *kubeobj.Node) {
	if address := m.daemons[kubelet].address; m.world.hostsMoved && address == m.hardware.Address {
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
	}
}

// isStuckOn reports whether the kubelet leaves a static pod as it is, whatever its manifest says now.
// One that has not reached the API since it started stops no pod, and starts none under the name of one that it has taken up.
// This is simulated only once a host has moved.
func (m *Machine) isStuckOn(component, manifest string) bool {
	agent := m.daemons[kubelet]
	if !m.world.hostsMoved || agent.registered {
		return false
	}
	if agent.staticPods == nil {
		agent.staticPods = map[string]string{}
	}
	agent.staticPods[component] = cmp.Or(agent.staticPods[component], manifest)
	running := m.daemons[component]
	return agent.staticPods[component] != manifest || running != nil && running.pod && running.settings != manifest
}

// clearPods takes the folder of manifests, the node's name, and the pods' names.
func (m *Machine) clearPods(c call) error {
	for _, name := range c.args[2:] {
		m.world.checkServicePlanned(m, name)
		delete(m.disk.Files, manifestOf(name))
		m.stop(name)
	}
	if _, started := m.units[base.KubeletUnit]; !started {
		return nil
	}
	return m.startUnit(base.KubeletUnit)
}

// setRedirects takes the source address, and then pairs of host:port.
func (m *Machine) setRedirects(c call) error {
	if len(c.args) > 1 && slices.Contains(m.disk.Lacks, "nft") {
		return errors.New("nft: not found")
	}
	m.redirects = map[string]string{}
	for pair := range slices.Chunk(c.args[1:], 2) {
		m.redirects[pair[0]] = cmp.Or(m.redirects[pair[0]], pair[1])
	}
	return nil
}

// certifies reports whether the certificate of a member that runs names the address.
func (e *etcdMember) certifies(address string) bool {
	block, _ := pem.Decode([]byte(e.machine.daemons[etcdServer].files[base.PKIDir+"/etcd/server.crt"].text()))
	if block == nil {
		// RKE2's own certificates are not simulated.
		return true
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	return err == nil && certificate.VerifyHostname(address) == nil
}

// isAtHome reports whether a member that runs listens where its machine is, and is listed there.
func (e *etcdMember) isAtHome() bool {
	return e.machine.daemons[etcdServer].address == e.machine.hardware.Address && e.PeerURL == e.machine.peerURL()
}

// dials reports whether the member gets through to the other. Each checks the other's certificate:
// the client for the address in the URL, and the server for the one that the connection comes from.
func (e *etcdMember) dials(other *etcdMember) bool {
	listed := strings.TrimPrefix(other.PeerURL, "https://")
	listedAddress, _, _ := net.SplitHostPort(listed)
	reached := cmp.Or(e.machine.redirects[listed], listed)
	address := other.machine.hardware.Address
	if reached != distro.EtcdPeer(address) || other.machine.daemons[etcdServer].address != address {
		return false
	}
	return e.isAtHome() && other.isAtHome() || other.certifies(listedAddress) && e.certifies(e.machine.hardware.Address)
}

// talksTo needs only one of the two to dial the other, since messages go out in requests and come back in a stream.
func (e *etcdMember) talksTo(other *etcdMember) bool {
	return e.runsFor(0) && other.runsFor(0) && (e == other || e.dials(other) || other.dials(e))
}

func (e *etcdMember) canLead() bool {
	voters := e.cluster.voters()
	majority := etcd.Majority(len(voters))
	return !e.Learner && len(slices.DeleteFunc(voters, func(other *etcdMember) bool { return !e.talksTo(other) })) >= majority
}

func (e *etcdMember) hasLeader() bool {
	if !e.cluster.world.hostsMoved {
		return e.cluster.hasQuorum()
	}
	return slices.ContainsFunc(e.cluster.Members, func(leader *etcdMember) bool { return e.talksTo(leader) && leader.canLead() })
}
