package cluster

import (
	"context"
	"maps"
	"net/netip"
	"sync"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/state"
)

// record is the cluster's state: what cannot be observed, and what must never be chosen twice.
// Released versions must stay able to read what earlier ones wrote, so fields are only ever added.
type record struct {
	UID      string `json:"uid"`
	LoginKey string `json:"loginKey"`
	// Provider is the only one that can make sense of Infra.
	Provider string `json:"provider"`
	// Fixed holds the settings that cannot change, by their key in the file.
	Fixed    map[string]string `json:"fixed"`
	Versions artifact.Versions `json:"versions"`
	// Bundle is the last one used, and the default for later runs.
	Bundle string `json:"bundle,omitempty"`
	// Digests lists, for each artifact, the builds that slipway has verified and may have installed.
	Digests map[string][]string   `json:"digests,omitempty"`
	Secrets *pki.Secrets          `json:"secrets,omitempty"`
	Nodes   map[string]nodeRecord `json:"nodes"`
	// Certificates are keyed by "NODE/NAME".
	Certificates map[string]pki.Pair `json:"certificates,omitempty"`
	Infra        infra.Record        `json:"infra"`
}

type nodeRecord struct {
	Roles    []config.Role `json:"roles"`
	PodRange netip.Prefix  `json:"podRange,omitzero"`
	// HoldsData is set once etcd has been healthy on the node. From then on it is never started empty.
	HoldsData bool         `json:"holdsData,omitempty"`
	Joined    joinedRecord `json:"joined,omitzero"`
}

func (r *record) holdsData() bool {
	for _, n := range r.Nodes {
		if n.HoldsData {
			return true
		}
	}
	return false
}

// ledger shares the record between parallel steps. A write replaces the maps that it may touch,
// so what read returns never changes.
type ledger struct {
	store *state.Store

	saving sync.Mutex
	mu     sync.Mutex
	record record
}

func (l *ledger) read() *record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return new(l.record)
}

// write shows the change to readers only once it is saved, so nothing is used that a kill could lose.
func (l *ledger) write(ctx context.Context, change func(*record)) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	next := l.read()
	next.Digests, next.Nodes, next.Certificates = writable(next.Digests), writable(next.Nodes), writable(next.Certificates)
	next.Infra.Machines = writable(next.Infra.Machines)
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

// Read implements infra.Ledger.
func (l *ledger) Read() infra.Record { return l.read().Infra }

// Write implements infra.Ledger.
func (l *ledger) Write(ctx context.Context, change func(*infra.Record)) error {
	return l.write(ctx, func(r *record) { change(&r.Infra) })
}
