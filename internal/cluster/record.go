package cluster

import (
	"context"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/failpoint"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/state"
)

// record is the cluster's state: what cannot be observed, and what must never be chosen twice.
// Released versions must stay able to read what earlier ones wrote, so fields are only ever added.
type record struct {
	UID      string `json:"uid"`
	LoginKey string `json:"loginKey"`
	// LoginRotation is set while that key is being replaced.
	LoginRotation loginRotation `json:"loginRotation,omitzero"`
	// Provider is the only one that can make sense of Infra.
	Provider string `json:"provider"`
	// Fixed holds the settings that cannot change, by their key in the file.
	Fixed    map[string]string `json:"fixed"`
	Versions artifact.Versions `json:"versions"`
	Upgrade  upgradeRecord     `json:"upgrade,omitzero"`
	// Ingress is the choice among a Supervisor's ingress controllers.
	Ingress string `json:"ingress,omitempty"`
	// Bundle is the last one used, and the default for later runs.
	Bundle string `json:"bundle,omitempty"`
	// Digests lists, for each artifact, the builds that slipway has verified and may have installed.
	Digests map[string][]string   `json:"digests,omitempty"`
	Secrets *pki.Secrets          `json:"secrets,omitempty"`
	Nodes   map[string]nodeRecord `json:"nodes"`
	// Certificates are keyed by "NODE/NAME".
	Certificates map[string]pki.Pair `json:"certificates,omitempty"`
	// Outgoing is set while control planes or etcd members may still hold certificates that have been replaced here.
	// It is when the first of those ends.
	Outgoing time.Time    `json:"outgoing,omitzero"`
	Infra    infra.Record `json:"infra"`
	Attached attachment   `json:"attached,omitzero"`
	Git      gitAccess    `json:"git,omitzero"`
	// Applied is the cluster file of the last apply that finished. The control planes' copies lack it.
	Applied []byte `json:"applied,omitempty"`

	// Serial counts the saves.
	Serial uint64 `json:"serial,omitempty"`
	// Revisions has the last save of each run that led to this state, oldest first. A copy that is not among them is of another history.
	Revisions []node.Revision `json:"revisions,omitempty"`
	// Supersedes is set in a state that was taken from a backup, until it has replaced the control planes' copies, however new.
	Supersedes bool        `json:"supersedes,omitempty"`
	Files      fileHistory `json:"files,omitzero"`
	// Restoring is set from before a restore stops anything until the API answers with the restored data.
	Restoring bool `json:"restoring,omitempty"`
	// CleanupDue is set from then until the snapshot's stale Nodes are gone, and all that knew the old data has restarted.
	CleanupDue bool `json:"cleanupDue,omitempty"`
	// Returning names, with spaces between them, the nodes that replace has removed, from when they are recorded anew until the cluster is ready.
	Returning string `json:"returning,omitempty"`
	// Growing is set from when a node is first recorded until the cluster is ready.
	Growing bool   `json:"growing,omitempty"`
	Ended   ending `json:"ended,omitzero"`
	// RotatingKey is set while a Supervisor rotates the encryption key. It is the digest of the keys from before.
	RotatingKey string `json:"rotatingKey,omitempty"`
	// RestoredRevision is the etcd revision that the last restore started from.
	RestoredRevision int64 `json:"restoredRevision,omitempty"`
}

type nodeRecord struct {
	Roles    []config.Role `json:"roles"`
	PodRange netip.Prefix  `json:"podRange,omitzero"`
	// HoldsData is set once etcd has been healthy on the node, and has a vote. From then on it is never started empty.
	HoldsData bool                  `json:"holdsData,omitempty"`
	Founding  distro.InitialCluster `json:"founding,omitzero"`
	EtcdID    etcd.ID               `json:"etcdID,omitempty"`
	// Rebooting is the ID of the boot that an unfinished reboot command set out to end.
	Rebooting string `json:"rebooting,omitempty"`
	// Leaving is set once the node has been drained for removal. From then on it is never repaired.
	Leaving bool         `json:"leaving,omitempty"`
	Joined  joinedRecord `json:"joined,omitzero"`
}

func (r *record) holdsData() bool {
	for _, n := range r.Nodes {
		if n.HoldsData {
			return true
		}
	}
	return false
}

// clone copies the maps. Whatever else a change touches, such as Secrets, it must replace and not edit.
func (r *record) clone() *record {
	next := *r
	next.Digests, next.Nodes, next.Certificates = writable(r.Digests), writable(r.Nodes), writable(r.Certificates)
	next.Infra.Machines = writable(r.Infra.Machines)
	return &next
}

func (r *record) edit(name string, change func(*nodeRecord)) {
	n := r.Nodes[name]
	change(&n)
	r.Nodes[name] = n
}

// forget drops all that is recorded of a node.
func (r *record) forget(name string) {
	delete(r.Nodes, name)
	delete(r.Infra.Machines, name)
	maps.DeleteFunc(r.Certificates, func(key string, _ pki.Pair) bool { return strings.HasPrefix(key, name+"/") })
}

// ledger shares the record between parallel steps. A write replaces the maps that it may touch,
// so what read returns never changes.
type ledger struct {
	store *state.Store
	// run is the ID under which this command's saves are counted.
	run string

	saving sync.Mutex
	// pending is a change that goes with the next write.
	pending func(*record)
	mu      sync.Mutex
	record  record
}

func (l *ledger) read() *record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return new(l.record)
}

// write shows the change to readers only once it is saved, so nothing is used that a kill could lose.
func (l *ledger) write(ctx context.Context, change func(*record)) error {
	return l.annotate(ctx, func(r *record) {
		if l.pending != nil {
			l.pending(r)
			l.pending = nil
		}
		change(r)
		r.advance(l.run)
	})
}

// withNextSave adds a change to the next write, if there is one.
func (l *ledger) withNextSave(change func(*record)) {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.pending = change
}

// annotate is write for what the control planes' copies lack, and so must not make this state seem newer than they are.
func (l *ledger) annotate(ctx context.Context, change func(*record)) error {
	failpoint.Reach(ctx, failpoint.Unsaved)
	l.saving.Lock()
	defer l.saving.Unlock()
	next := l.read().clone()
	change(next)
	if err := l.store.Save(ctx, next); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record = *next
	return nil
}

func writable[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// Read implements infra.Store.
func (l *ledger) Read() infra.Record { return l.read().Infra }

// Write implements infra.Store.
func (l *ledger) Write(ctx context.Context, change func(*infra.Record)) error {
	return l.write(ctx, func(r *record) { change(&r.Infra) })
}
