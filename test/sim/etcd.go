package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"slipway/internal/distro"
	"slipway/internal/etcd"
)

// etcdCluster is a set of members that share data.
type etcdCluster struct {
	world *World
	// ID is made from the flags that its first members were given, as in etcd.
	ID      string
	Members []*etcdMember
	Data    *database
	leader  *etcdMember
	// hadQuorum is as of the last tick.
	hadQuorum bool
	etcdSpace
}

type etcdMember struct {
	ID      etcd.ID
	Name    string
	PeerURL string
	Learner bool
	// Started is set once it has had data.
	Started bool

	cluster *etcdCluster
	// machine is where it last ran.
	machine *Machine
	// size is that of its database, and busyUntil the end of its last defragmentation.
	size      int64
	busyUntil time.Time
}

// etcdData is a member's folder.
type etcdData struct {
	// ID tells this data from any other, for the guard.
	ID      int
	Cluster string
	Member  etcd.ID
}

// healthInterval is how long members must have been in touch before etcd allows a change.
const healthInterval = 5 * time.Second

// catchUpTime is how long a learner takes to copy the data.
const catchUpTime = 2 * time.Second

// runsFor reports whether the member has been running for that long.
func (e *etcdMember) runsFor(duration time.Duration) bool {
	m := e.machine
	if m == nil || !m.listens(etcdServer) {
		return false
	}
	d := m.daemons[etcdServer]
	return d.member == e && m.world.now.Sub(d.listensAt) >= duration
}

func (c *etcdCluster) voters() []*etcdMember {
	return slices.DeleteFunc(slices.Clone(c.Members), func(e *etcdMember) bool { return e.Learner })
}

// countVoters returns how many there are, and how many of them have been running for that long.
func (c *etcdCluster) countVoters(duration time.Duration) (all, running int) {
	for _, e := range c.Members {
		if e.Learner {
			continue
		}
		all++
		if e.runsFor(duration) {
			running++
		}
	}
	return all, running
}

func (c *etcdCluster) hasQuorum() bool {
	all, running := c.countVoters(0)
	return running > all/2 && (!c.world.hostsMoved || slices.ContainsFunc(c.Members, (*etcdMember).canLead))
}

// keepsQuorum is hasQuorum without the members whose kubelets are about to stop them.
func (c *etcdCluster) keepsQuorum() bool {
	staying := slices.DeleteFunc(c.voters(), func(e *etcdMember) bool {
		return !e.runsFor(0) || !e.machine.daemons[etcdServer].stopsAt.IsZero()
	})
	return len(staying) >= etcd.Majority(len(c.voters()))
}

func (c *etcdCluster) member(matches func(*etcdMember) bool) *etcdMember {
	if i := slices.IndexFunc(c.Members, matches); i >= 0 {
		return c.Members[i]
	}
	return nil
}

func (c *etcdCluster) memberWithID(id etcd.ID) *etcdMember {
	return c.member(func(e *etcdMember) bool { return e.ID == id })
}

func (c *etcdCluster) memberAt(peerURL string) *etcdMember {
	return c.member(func(e *etcdMember) bool { return e.PeerURL == peerURL })
}

func (c *etcdCluster) add(name, peerURL string, learner bool) *etcdMember {
	e := &etcdMember{ID: etcd.ID(c.world.newID()), Name: name, PeerURL: peerURL, Learner: learner, cluster: c}
	c.Members = append(c.Members, e)
	return e
}

// tick raises alarms, and elects a leader.
func (c *etcdCluster) tick() {
	c.checkQuota()
	switch {
	case !c.hasQuorum():
		c.leader = nil
	case c.leader == nil || !c.leader.runsFor(0):
		running := slices.DeleteFunc(c.voters(), func(e *etcdMember) bool { return !e.runsFor(0) })
		draw := c.world.between(0, time.Duration(len(running)), c.world.now)
		c.leader = running[draw]
	}
}

func (c *etcdCluster) addLearner(peerURL string) (*etcdMember, error) {
	all, connected := c.countVoters(healthInterval)
	switch {
	case all > 1 && connected < all:
		return nil, rpctypes.ErrUnhealthy
	case c.memberAt(peerURL) != nil:
		return nil, rpctypes.ErrPeerURLExist
	case all < len(c.Members):
		return nil, rpctypes.ErrTooManyLearners
	}
	return c.add("", peerURL, true), nil
}

func (c *etcdCluster) promote(id etcd.ID) error {
	switch e := c.memberWithID(id); {
	case e == nil:
		return rpctypes.ErrMemberNotFound
	case !e.Learner:
		return rpctypes.ErrMemberNotLearner
	case !e.runsFor(catchUpTime):
		return rpctypes.ErrMemberLearnerNotReady
	default:
		e.Learner = false
		return nil
	}
}

// remove refuses to take a running voter away unless the others that are in touch are a quorum.
func (c *etcdCluster) remove(e *etcdMember) error {
	all, connected := c.countVoters(healthInterval)
	switch {
	case e.Learner:
	case all == 1:
		return rpctypes.ErrMemberNotEnoughStarted
	case e.runsFor(healthInterval) && connected-1 < 1+(all-1)/2:
		return rpctypes.ErrUnhealthy
	}
	c.Members = slices.DeleteFunc(c.Members, func(other *etcdMember) bool { return other == e })
	if e.machine != nil && e.machine.daemons[etcdServer] != nil && e.machine.daemons[etcdServer].member == e {
		e.machine.restartAfterExit(e.machine.daemons[etcdServer])
	}
	return nil
}

func (w *World) etcdWithID(id string) *etcdCluster {
	for _, c := range w.etcds {
		if c.ID == id {
			return c
		}
	}
	return nil
}

// newEtcd makes a cluster of the members in a value of --initial-cluster.
func (w *World) newEtcd(id, initialCluster string, data *database) *etcdCluster {
	c := &etcdCluster{world: w, ID: id, Data: data}
	for entry := range strings.SplitSeq(initialCluster, ",") {
		name, peerURL, _ := strings.Cut(entry, "=")
		c.add(name, peerURL, false)
	}
	w.etcds = append(w.etcds, c)
	return c
}

func (m *Machine) peerURL() string { return distro.EtcdPeerURL(m.hardware.Address) }

// dataFor marks the member as started, and returns its new data.
func (m *Machine) dataFor(e *etcdMember) *etcdData {
	e.Started = true
	e.Name = m.name()
	return &etcdData{ID: m.world.newID(), Cluster: e.cluster.ID, Member: e.ID}
}

var errRemovedMember = errors.New("the member has been permanently removed from the cluster")

// memberOnDisk returns nil for data whose member has been removed.
func (m *Machine) memberOnDisk() *etcdMember {
	return m.world.etcdWithID(m.disk.Etcd.Cluster).memberWithID(m.disk.Etcd.Member)
}

// tendEtcd lets a process that has just started into its cluster. One that is refused exits, and tries again.
func (m *Machine) tendEtcd() {
	d := m.daemons[etcdServer]
	if d == nil || d.member != nil || errors.Is(d.failure, errBadFlag) || errors.Is(d.failure, errCannotBind) {
		return
	}
	member, err := m.openEtcd(d)
	if err != nil {
		d.failure = err
		return
	}
	if d.failure != nil {
		m.restartAfterExit(d)
	}
	member.machine = m
	m.daemons[etcdServer].member = member
}

// openEtcd goes by the data, and only without any by the flags.
func (m *Machine) openEtcd(d *daemon) (*etcdMember, error) {
	if m.disk.Etcd != nil {
		if member := m.memberOnDisk(); member != nil {
			return member, nil
		}
		return nil, errRemovedMember
	}
	w := m.world
	initialCluster := d.flag("initial-cluster")
	cluster := w.latestEtcd()
	if d.flag("initial-cluster-state") == "new" {
		id := d.flag("initial-cluster-token") + " " + initialCluster
		cluster = w.etcdWithID(id)
		if cluster == nil {
			w.checkNoEtcdYet(m)
			cluster = w.newEtcd(id, initialCluster, newDatabase())
		}
	} else if err := cluster.validatePeers(initialCluster); err != nil {
		return nil, err
	}
	member := cluster.memberAt(m.peerURL())
	if member == nil {
		return nil, errors.New("couldn't find local name in the initial cluster configuration")
	}
	if member.Started && !member.Learner {
		w.violate(etcdNeverEmpty, "etcd starts on %s without the data that it held", m.name())
		return nil, errors.New("member has already been bootstrapped")
	}
	m.disk.Etcd = m.dataFor(member)
	return member, nil
}

// validatePeers is etcd's check that a joining member was told of exactly the members that there are.
func (c *etcdCluster) validatePeers(initialCluster string) error {
	if c == nil || !c.hasQuorum() {
		return errors.New("cannot fetch cluster info from peer urls")
	}
	entries := strings.Split(initialCluster, ",")
	if len(entries) != len(c.Members) {
		return errors.New("error validating peerURLs: member count is unequal")
	}
	for _, entry := range entries {
		if _, peerURL, _ := strings.Cut(entry, "="); c.memberAt(peerURL) == nil {
			return errors.New("error validating peerURLs: no match found for " + peerURL)
		}
	}
	return nil
}
