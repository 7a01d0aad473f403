package sim

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"slipway/internal/etcd"
)

// This is the size of etcd's data, its quota and its alarms.

// defragmentTime is how long a member serves nothing while it is defragmented.
const defragmentTime = 8 * time.Second

// etcdSpace is what every member's database holds. Kubernetes' own objects take no room.
type etcdSpace struct {
	// objects and history are in bytes.
	objects, history int64
	alarms           map[etcd.ID]string
	// raisedAt is when the last alarm was raised.
	raisedAt time.Time
}

func (s *etcdSpace) raised(alarm string) bool {
	for _, standing := range s.alarms {
		if standing == alarm {
			return true
		}
	}
	return false
}

func (e *etcdMember) raise(alarm string) {
	c := e.cluster
	if c.alarms == nil {
		c.alarms = map[etcd.ID]string{}
	}
	c.alarms[e.ID] = alarm
	c.raisedAt = c.world.now
}

// CorruptEtcd has the machine's member found to differ from the others.
func (m *Machine) CorruptEtcd() {
	m.world.note("etcd's data is found corrupt on %s", m.name())
	m.daemons[etcdServer].member.raise(etcd.Corrupt)
}

// describeSnapshots has a snapshot taken a moment ago, or else just before the alarm that stands.
func (m *Machine) describeSnapshots(c call) error {
	now := m.world.now
	newest, since := now, cmp.Or(m.units[c.args[1]], now)
	if cluster := m.world.latestEtcd(); cluster != nil && len(cluster.alarms) > 0 {
		newest = cluster.raisedAt
	}
	c.println("slipway-snapshots", now.Unix(), newest.Unix(), since.Unix())
	return nil
}

// WriteToEtcd adds that many bytes of objects and of history. A member that has no room for more raises its alarm.
func (w *World) WriteToEtcd(objects, history int64) {
	w.note("etcd gains %d bytes of objects and %d of history", objects, history)
	c := w.latestEtcd()
	c.objects += objects
	c.history += history
	c.checkQuota()
}

// DeleteFromEtcd deletes that many bytes of objects, which become history.
func (w *World) DeleteFromEtcd(objects int64) { w.WriteToEtcd(-objects, objects) }

// CompactEtcd drops the history, as the API server does every five minutes while etcd takes writes.
func (w *World) CompactEtcd() { w.latestEtcd().history = 0 }

// EtcdLeader names the node whose member leads.
func (w *World) EtcdLeader() string { return w.latestEtcd().leader.machine.name() }

// checkQuota grows each member's file to what it holds, and raises the alarm of one that is full. Kubernetes writes all the time.
func (c *etcdCluster) checkQuota() {
	for _, e := range c.Members {
		e.size = max(e.size, c.objects+c.history)
		if e.size > 0 && e.runsFor(0) && e.size >= e.quota() && !c.raised(etcd.NoSpace) {
			e.raise(etcd.NoSpace)
		}
	}
}

// quota is that of a member which runs.
func (e *etcdMember) quota() int64 {
	const flag = "quota-backend-bytes"
	d := e.machine.daemons[etcdServer]
	for _, text := range []string{d.flag(flag), strings.Trim(textAfter(d.settings, flag+"="), `]"`)} {
		if quota, err := strconv.ParseInt(text, 10, 64); err == nil {
			return quota
		}
	}
	return 2 << 30
}

func (e *etcdMember) describeSpace(status *etcd.Status) {
	c := e.cluster
	status.Bytes = e.size
	status.FreeBytes = e.size - c.objects - c.history
	status.QuotaBytes = e.quota()
	status.Full = c.raised(etcd.NoSpace)
	status.Compacted = status.Full && c.history == 0
	if alarm := c.alarms[e.ID]; alarm != "" {
		status.Alarms = []string{alarm}
	}
}

// refusal returns the error with which the alarms answer a request of the API server's. A full etcd lets it delete.
func (c *etcdCluster) refusal(op operation) error {
	deletes := slices.ContainsFunc([]string{"delete ", "revoke ", "forget ", "note the replacement "}, func(verb string) bool {
		return strings.HasPrefix(op.name, verb)
	})
	switch {
	case c.raised(etcd.Corrupt):
		return rpctypes.ErrCorrupt
	case op.writes && !deletes && c.raised(etcd.NoSpace):
		return rpctypes.ErrNoSpace
	}
	return nil
}

func (c etcdClient) Compact(ctx context.Context) error {
	return c.askQuorum(ctx, write("etcd", "compact"), func(cluster *etcdCluster) error {
		cluster.history = 0
		return nil
	})
}

func (c etcdClient) Defragment(ctx context.Context) error {
	err := c.ask(ctx, write(c.host.name, "defragment etcd"), func(e *etcdMember) error {
		cluster, w := e.cluster, c.host.world
		for _, other := range cluster.voters() {
			if other != e && (!other.runsFor(0) || w.now.Before(other.busyUntil)) {
				w.violate(oneEtcdChange, "etcd is defragmented on %s while %s is away", e.Name, other.Name)
			}
		}
		if cluster.leader == e && len(cluster.voters()) > 1 {
			w.violate(etcdKeepsQuorum, "etcd is defragmented on %s while it leads", e.Name)
		}
		e.size = cluster.objects + cluster.history
		e.busyUntil = w.now.Add(defragmentTime)
		return nil
	})
	if err != nil {
		return err
	}
	return sleep(ctx, defragmentTime)
}

func (c etcdClient) ClearAlarms(ctx context.Context, kind string) error {
	var stands bool
	err := c.askQuorum(ctx, read(c.host.name, "etcd alarms"), func(cluster *etcdCluster) error {
		stands = cluster.raised(kind)
		return nil
	})
	if err != nil || !stands {
		return err
	}
	return c.askQuorum(ctx, write("etcd", "clear the alarm "+kind), func(cluster *etcdCluster) error {
		for id, alarm := range cluster.alarms {
			if alarm == kind {
				delete(cluster.alarms, id)
			}
		}
		return nil
	})
}
