package model

import (
	"maps"
	"slices"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/record"
)

// Inventory is the first look at a cluster: which machines and Nodes exist. It reads no machine's files.
type Inventory struct {
	State *record.State
	// New is set if the cluster has no state yet. Its UID is then chosen anew for each plan.
	New bool
	Now time.Time
	// Provided is the provider's layout.
	Provided *infra.Layout
	// SelfJoined holds the workers that joined by themselves, and that the command covers.
	SelfJoined map[string]record.SelfJoined
	// Waiting names nodes that a later round of slipway replace removes. Provided describes them as they are recorded.
	Waiting []string
	// Skipped holds the nodes that the command goes on without, and why each could not be read.
	Skipped map[string]error

	// APIServer names the control plane whose API answered. If none did, it is empty, and APIError says why.
	APIServer string
	APIError  error
	// APINodes is nil if the API did not answer.
	APINodes map[string]*kubeobj.Node
	// Charts names the charts that the distribution has installed. They are read only to find out its ingress controller.
	Charts []string
	// Warnings name the workers that joined by themselves and cannot be adopted.
	Warnings []string
}

// Layout returns a copy of the provider's layout, with the workers that joined by themselves.
// It leaves out one whose pool has gone or whose name the file has taken, which lifecycle.CheckShape reports.
func (inv *Inventory) Layout(spec *Spec) *infra.Layout {
	layout := inv.Provided.Clone()
	for _, name := range slices.Sorted(maps.Keys(inv.SelfJoined)) {
		worker := inv.SelfJoined[name]
		pool, err := spec.WorkerPool(worker.Pool)
		if _, taken := layout.Machines[name]; err != nil || taken {
			continue
		}
		layout.Nodes = append(layout.Nodes, config.Node{Name: name, Pool: pool})
		layout.Machines[name] = infra.Machine{
			Status: infra.Running, Address: worker.Address, PrivateAddress: worker.Address,
			BehindBastion: true, Expected: hostinfo.Typical("amd64", worker.Address),
		}
	}
	return layout
}

// IsSelfJoined reports whether the node is among SelfJoined.
func (inv *Inventory) IsSelfJoined(name string) bool {
	_, found := inv.SelfJoined[name]
	return found
}

// RunningControlPlanes lists the recorded control planes whose machines run, whether or not the file still has them.
// It leaves out those that are half removed.
func (inv *Inventory) RunningControlPlanes() []string {
	return slices.DeleteFunc(inv.State.With(config.ControlPlane), func(name string) bool {
		return inv.Provided.Machines[name].Status != infra.Running || inv.State.Nodes[name].HalfRemoved
	})
}

// Published returns the pool, address and host key with which a Node asks to be adopted. Pool is empty if it does not ask.
func Published(live *kubeobj.Node) record.SelfJoined {
	return record.SelfJoined{
		Pool:    live.Annotations[distro.PoolAnnotation],
		Address: kubeobj.InternalAddress(live),
		HostKey: live.Annotations[distro.HostKeyAnnotation],
	}
}

// Survey is all that apply decides its stages from.
type Survey struct {
	*Inventory
	// Versions are the exact ones that the cluster is to run, with any security upgrades.
	Versions artifact.Versions
	// Waypoint is set if etcd must first run a later patch release of its present minor. It holds the versions of that stage.
	Waypoint *artifact.Versions
	// VersionWarnings report the versions that are at risk, by component.
	VersionWarnings []VersionWarning
	// Machines is the provider's part of the plan.
	Machines *infra.Changes
	// Blocked names nodes that are out of reach until Machines.AccessRepair has run. If there are any, the rest is not filled in.
	Blocked []string
	// Removals are the recorded nodes that leave the cluster during the stages.
	Removals Removals
	// Replacements follow the stages.
	Replacements Replacements
}

// VersionWarning says that one component's version is at risk, and what to do about it.
type VersionWarning struct{ Component, Text string }

// Replacements are the nodes whose machines differ from the file in a way that only a new machine can change.
type Replacements struct {
	// Dead ones are stopped or half removed. The stages take them out, as they do any such node.
	Dead []string
	Live []string
	// Claims are the PersistentVolumeClaims with data on the live nodes.
	Claims Claims
}

// All lists the nodes in the order in which they are replaced.
func (r Replacements) All() []string { return slices.Concat(r.Dead, r.Live) }
