// Package record defines what a cluster's state holds, and shares it between the steps of a run.
// Package state encrypts it and keeps it in a folder or a bucket.
package record

import (
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// State holds what cannot be observed, and what must never be chosen twice.
// Every release must read what earlier ones wrote, so fields are only ever added.
type State struct {
	UID      string `json:"uid"`
	LoginKey string `json:"loginKey"`
	// LoginRotation is set while that key is being replaced.
	LoginRotation LoginRotation `json:"loginRotation,omitzero"`
	// Provider is the only one that can make sense of Infra.
	Provider string `json:"provider"`
	// Fixed holds the settings that cannot change, by their key in the file.
	Fixed    map[string]string `json:"fixed"`
	Versions artifact.Versions `json:"versions"`
	Upgrade  Upgrade           `json:"upgrade,omitzero"`
	// Ingress is the choice among the ingress controllers that the distribution brings.
	Ingress string `json:"ingress,omitempty"`
	// Bundle is the last one used, and the default for later runs.
	Bundle string `json:"bundle,omitempty"`
	// Digests lists, for each artifact, the builds that slipway has verified and may have installed.
	Digests map[string][]string `json:"digests,omitempty"`
	Secrets *pki.Secrets        `json:"secrets,omitempty"`
	Nodes   map[string]Node     `json:"nodes"`
	// Certificates are keyed by CertificateKey.
	Certificates map[string]pki.Pair `json:"certificates,omitempty"`
	// OldCertsExpireAt is set while control planes or etcd members may still hold certificates that have been replaced here.
	// It is when the first of those expires.
	OldCertsExpireAt time.Time    `json:"outgoing,omitzero"`
	Infra            infra.Record `json:"infra"`
	Attached         Attachment   `json:"attached,omitzero"`
	Git              GitAccess    `json:"git,omitzero"`
	// Applied is the cluster file of the last apply that finished. The control planes' copies lack it.
	Applied []byte `json:"applied,omitempty"`

	// Serial counts the saves.
	Serial uint64 `json:"serial,omitempty"`
	// Revisions has the last save of each run that led to this state, oldest first.
	// A copy that is not among them is of another history.
	Revisions []node.Revision `json:"revisions,omitempty"`
	// Supersedes is set in a state that was taken from a backup, until it has replaced the control planes' copies, however new.
	Supersedes bool        `json:"supersedes,omitempty"`
	Files      FileHistory `json:"files,omitzero"`
	// Restoring is set from before a restore stops anything until the API answers with the restored data.
	Restoring bool `json:"restoring,omitempty"`
	// CleanupDue is set from then until the snapshot's stale Nodes are gone, and all that knew the old data has restarted.
	CleanupDue bool `json:"cleanupDue,omitempty"`
	// Returning names the nodes that replace has removed, from when they are recorded anew until the cluster is ready.
	// The names have spaces between them.
	Returning string `json:"returning,omitempty"`
	// Growing is set from when a node is first recorded until the cluster is ready.
	Growing bool         `json:"growing,omitempty"`
	Ended   EndedCommand `json:"ended,omitzero"`
	// RotatingKey is set while a distribution rotates an encryption key of its own. It is the digest of the keys from before.
	RotatingKey string `json:"rotatingKey,omitempty"`
	// RestoredRevision is the etcd revision that the last restore started from.
	RestoredRevision int64 `json:"restoredRevision,omitempty"`
}

// LoginRotation is an unfinished replacement of slipway's SSH login key. At most one field is set.
type LoginRotation struct {
	// Next is the new private key, until every machine has been seen to accept it.
	Next string `json:"next,omitempty"`
	// Retired is the old public key, from then until no machine accepts it.
	Retired string `json:"retired,omitempty"`
}

// Attachment identifies a cluster that slipway did not make.
type Attachment struct {
	// ID is the UID of its kube-system namespace, which is the same at any address and differs in any other cluster.
	ID       string `json:"id"`
	Endpoint string `json:"endpoint"`
}

// GitAccess is how the GitOps controllers and the Git server know each other over SSH.
type GitAccess struct {
	// DeployKey is a private key. It stays when the file stops asking for one, since a server may still know it.
	DeployKey string `json:"deployKey,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	// HostKeys are those of Server, which is written as in known_hosts.
	Server   string   `json:"server,omitempty"`
	HostKeys []string `json:"hostKeys,omitempty"`
}

// Patch is a change to the state that a plan's first step saves.
type Patch struct {
	// Edit may be called more than once, and may be nil.
	Edit func(*State)
	// Changes describe it in the plan.
	Changes []plan.Change
}

// Apply makes the change.
func (p Patch) Apply(s *State) {
	if p.Edit != nil {
		p.Edit(s)
	}
}

// Clone copies the maps. Whatever else an edit touches, such as Secrets, it must replace and not change in place.
func (s *State) Clone() *State {
	next := *s
	next.Digests = writable(s.Digests)
	next.Nodes = writable(s.Nodes)
	next.Certificates = writable(s.Certificates)
	next.Infra.Machines = writable(s.Infra.Machines)
	return &next
}

// writable is maps.Clone, but never returns nil.
func writable[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// Complete reports whether the state has an identity and keys, as one in a backup or a copy must.
func (s *State) Complete() bool { return s.UID != "" && s.LoginKey != "" && s.Secrets != nil }

// Created reports whether the first apply got as far as the cluster's keys and machines, or has attached to it.
func (s *State) Created() bool {
	return s.Secrets != nil && len(s.Infra.Machines) > 0 || s.Attached.ID != ""
}

// Verified reports whether slipway has verified a build of the artifact with that digest.
func (s *State) Verified(ref artifact.Ref, digest string) bool {
	return slices.Contains(s.Digests[ref.String()], digest)
}

// SentArtifacts lists the artifacts of those versions that the cluster's nodes have been sent.
func (s *State) SentArtifacts(versions artifact.Versions) []artifact.Ref {
	var sent []artifact.Ref
	for _, key := range slices.Sorted(maps.Keys(s.Digests)) {
		name, _, _ := strings.Cut(key, " ")
		arch := key[strings.LastIndex(key, " ")+1:]
		if ref := versions.Ref(name, arch); ref.String() == key {
			sent = append(sent, ref)
		}
	}
	return sent
}

// LastApplied returns the file of the last apply that finished, or nil. Its paths are taken from where the current file is.
func (s *State) LastApplied(current *config.Cluster) (*config.Cluster, error) {
	if s.Applied == nil {
		return nil, nil
	}
	origin := current.Origin
	origin.Name += " as last applied"
	applied, err := config.Parse(s.Applied, origin)
	if err != nil {
		return nil, fail.Refused.Errorf("%s", fail.Headline(err)).Then("put back what it refers to, or pass --fresh")
	}
	applied.Name = current.Name
	applied.Text = s.Applied
	return applied, nil
}
