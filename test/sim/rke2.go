package sim

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	rke2Settings     = "/etc/rancher/rke2/config.yaml"
	rke2Server       = rke2Settings + ".d/40-slipway-server.yaml"
	rke2Registration = rke2Settings + ".d/40-slipway-registration.yaml"
	rke2ServerUnit   = "rke2-server.service"
)

// rke2Disk is what an RKE2 server keeps beside etcd's data.
type rke2Disk struct {
	// Certificates counts the times that they have been issued again.
	Certificates int
	Keys         rke2Keys
	// Snapshot is the digest of the one that has been sent for a restore.
	Snapshot string
}

// rke2Keys are the keys that encrypt Secrets, and the stage of their rotation. Each server copies the datastore's when it starts.
type rke2Keys struct {
	Stage string
	// Names has the one that encrypts first.
	Names []string
}

func (k rke2Keys) digest() string { return digestOf(strings.Join(k.Names, " ")) }

func (k rke2Keys) prefixes() []string {
	var prefixes []string
	for _, name := range k.Names {
		prefixes = append(prefixes, "k8s:enc:aescbc:v1:"+name+":")
	}
	return prefixes
}

// yamlList returns the lines of a top-level list.
func yamlList(text, key string) string {
	_, rest, _ := strings.Cut(text, "\n"+key+":\n")
	length := 0
	for line := range strings.Lines(rest) {
		if !strings.HasPrefix(line, "- ") {
			break
		}
		length += len(line)
	}
	return rest[:length]
}

func (d *daemon) disables(part string) bool {
	return strings.Contains(d.settings, "disable-"+part+": true")
}

// superviseRKE2 takes a server or an agent through its start, and promotes a server's etcd member.
func (m *Machine) superviseRKE2() {
	if !m.listens(rke2Supervisor) {
		return
	}
	d := m.daemons[rke2Supervisor]
	if !d.configured {
		d.configured = m.configureRKE2(d)
	}
	if !d.configured {
		return
	}
	if store := m.daemons[etcdServer]; store != nil && errors.Is(store.failure, errRemovedMember) {
		// RKE2 exits when its member is removed. At its next start it sets the data aside and joins again.
		m.stop(etcdServer)
		m.restartAfterExit(d)
		return
	} else if store != nil && store.member != nil && store.member.Learner && store.member.runsFor(catchUpTime) {
		_ = store.member.cluster.promote(store.member.ID)
	}
	if !d.notified {
		servesAPI := d.unit == rke2ServerUnit && !d.disables("apiserver")
		apiAnswers := m.healthy(apiServer) || !servesAPI && m.reachableAPI() != nil
		d.notified = apiAnswers && m.healthy(kubelet)
	}
}

// configureRKE2 starts the node's components, once what RKE2 joins answers. It reports whether it has.
func (m *Machine) configureRKE2(d *daemon) bool {
	if d.unit != rke2ServerUnit && m.reachableAPI() == nil {
		return false
	}
	if d.unit == rke2ServerUnit {
		cluster := m.joinRKE2Datastore(d)
		if cluster == nil {
			return false
		}
		m.disk.RKE2.Keys = cluster.Data.RKE2Keys
		m.writeRKE2Pods(d)
	}
	m.start(&daemon{component: containerd})
	settings := yamlList(d.settings, "kubelet-arg") + m.File(rke2Registration)
	m.start(&daemon{component: kubelet, version: d.version, settings: settings})
	return true
}

// joinRKE2Datastore returns nil while the server must wait.
func (m *Machine) joinRKE2Datastore(d *daemon) *etcdCluster {
	w := m.world
	if m.disk.Etcd != nil {
		if member := m.memberOnDisk(); member != nil {
			return member.cluster
		}
		m.disk.Etcd = nil
		m.disk.DataLink = 0
	}
	address, _, _ := strings.Cut(textAfter(d.files[rke2Server].text(), "server: https://"), ":")
	if address == "" {
		w.checkNoEtcdYet(m)
		data := newDatabase()
		data.RKE2Keys = rke2Keys{"start", []string{"aescbckey"}}
		return m.foundRKE2Cluster(data)
	}
	peer := w.machineAt(address)
	if !peer.healthy(etcdServer) || !peer.listens(rke2Supervisor) {
		return nil
	}
	cluster := peer.daemons[etcdServer].member.cluster
	if d.disables("etcd") {
		return cluster
	}
	member := cluster.memberAt(m.peerURL())
	if member != nil && !member.Learner {
		w.violate(etcdNeverEmpty, "RKE2 starts on %s without the data that its etcd member held", m.name())
		return nil
	}
	if member == nil {
		err := cluster.changeMembers(m.peerURL(), func() (err error) {
			member, err = cluster.addLearner(m.peerURL())
			return err
		})
		if err != nil {
			return nil
		}
		w.note("    %s adds itself to etcd", m.name())
	}
	m.disk.Etcd = m.dataFor(member)
	return cluster
}

func (m *Machine) foundRKE2Cluster(data *database) *etcdCluster {
	cluster := m.world.newEtcd(strconv.Itoa(m.world.newID()), m.name()+"="+m.peerURL(), data)
	m.disk.Etcd = m.dataFor(cluster.Members[0])
	return cluster
}

// writeRKE2Pods replaces each static pod whose manifest would differ. The others go on running.
func (m *Machine) writeRKE2Pods(d *daemon) {
	replace := func(component, more string) {
		manifest := fmt.Sprintln(d.version, m.disk.RKE2.Certificates, yamlList(d.settings, component+"-arg"), more)
		if old := m.daemons[component]; old == nil || old.settings != manifest {
			m.start(&daemon{component: component, pod: true, version: d.version, settings: manifest})
		}
	}
	if !d.disables("etcd") {
		replace(etcdServer, "")
	}
	if !d.disables("apiserver") {
		replace(apiServer, m.disk.RKE2.Keys.digest())
		m.daemons[apiServer].secretKeys = m.disk.RKE2.Keys.prefixes()
		replace(controllerManager, "")
		replace(scheduler, "")
	}
}

func (m *Machine) endRKE2Controllers(c call) error {
	m.world.checkNodePlanned(m, "stops RKE2")
	m.stopUnit(c.args[0])
	m.stop(controllerManager)
	m.stop(scheduler)
	return nil
}

func (m *Machine) endRKE2APIServer(call) error {
	m.world.checkNodePlanned(m, "stops the API server")
	m.stop(apiServer)
	return nil
}

func (m *Machine) clearRKE2Server(c call) error {
	for _, component := range []string{controllerManager, scheduler, apiServer, etcdServer} {
		m.stop(component)
	}
	m.disk.RKE2.Keys = rke2Keys{}
	return m.setDataAside(c)
}

func (m *Machine) receiveRKE2Snapshot(c call) error {
	if digestOf(c.stdin) != c.args[1] {
		return errors.New("the snapshot did not arrive whole")
	}
	m.disk.RKE2.Snapshot = c.args[1]
	return nil
}

func (m *Machine) resetRKE2Cluster(call) error {
	data := m.world.snapshots[m.disk.RKE2.Snapshot]
	switch {
	case data == nil && m.disk.Etcd != nil:
		return nil
	case data == nil:
		return errors.New("the snapshot does not exist")
	case m.disk.Files[rke2Server] != nil:
		return errors.New("cannot perform cluster-reset while server URL is set")
	}
	m.foundRKE2Cluster(data.clone())
	m.disk.RKE2.Snapshot = ""
	return nil
}

func (m *Machine) rotateRKE2Certificates(c call) error {
	m.world.checkNodePlanned(m, "stops RKE2")
	m.stopUnit(c.args[0])
	m.disk.RKE2.Certificates++
	return nil
}

// rke2KeysAgree reports whether every control plane has the same keys, at the same stage.
func (m *Machine) rke2KeysAgree() bool {
	for _, other := range m.world.machines {
		if other.daemons[apiServer] != nil && !reflect.DeepEqual(other.disk.RKE2.Keys, m.disk.RKE2.Keys) {
			return false
		}
	}
	return true
}

func (m *Machine) printRKE2Keys(c call) error {
	keys := m.disk.RKE2.Keys
	if keys.Stage == "" {
		return errors.New("encryption-state.json does not exist")
	}
	c.println(c.args[2]+keys.Stage+"-"+keys.digest(), keys.digest())
	if !m.listens(rke2Supervisor) || !m.healthy(apiServer) {
		c.println("connection refused")
		return nil
	}
	c.println(fmt.Sprintf(`{"stage": %q, "activekey": "AES-CBC %s", "hashmatch": %t}`, keys.Stage, keys.Names[0], m.rke2KeysAgree()))
	return nil
}

// advanceRKE2Keys is rke2 secrets-encrypt with a stage. The API servers see the result only when they restart.
func (m *Machine) advanceRKE2Keys(c call) error {
	cluster := m.etcdBehindAPI()
	if cluster == nil || !m.listens(rke2Supervisor) {
		return errors.New("connection refused")
	}
	if !m.rke2KeysAgree() {
		return errors.New("hash does not match between the servers")
	}
	keys := m.disk.RKE2.Keys
	last := len(keys.Names) - 1
	switch from, to := keys.Stage, c.args[1]; {
	case to == "prepare" && (from == "start" || from == "reencrypt_finished"):
		keys = rke2Keys{to, append(slices.Clone(keys.Names), fmt.Sprint("aescbckey-", m.world.newID()))}
	case to == "rotate" && from == "prepare":
		keys = rke2Keys{to, slices.Concat(keys.Names[last:], keys.Names[:last])}
	case to == "reencrypt" && from == "rotate":
		for name := range cluster.Data.Secrets {
			cluster.Data.Secrets[name] = m.daemons[apiServer].secretKeys[0]
		}
		keys = rke2Keys{"reencrypt_finished", keys.Names[:last]}
	default:
		return fmt.Errorf("incorrect stage: %s found on node %s", from, m.name())
	}
	m.disk.RKE2.Keys = keys
	cluster.Data.RKE2Keys = keys
	return nil
}
