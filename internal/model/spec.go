// Package model holds the values that pass from observing to planning to running. It does no I/O.
//
// A Spec is what the user asks for, and an Inventory is what exists. A Stage is one shape on the way from one to the other.
// A Snapshot is every node as it is before a stage, and a Transition compares the two.
package model

import (
	"slices"
	"strconv"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// Spec is the cluster file, with what it takes to render it.
type Spec struct {
	Config *config.Cluster
	Distro distro.Distribution
	Traits distro.Traits
	// Value returns what a secret in the file refers to.
	Value   func(config.Secret) string
	Secrecy *Secrecy
	// Offline is set when images come from a bundle. AddonImages are those that it holds for the file's add-ons.
	Offline     bool
	AddonImages []artifact.Ref
	// StateLocation says where the state is kept, for messages.
	StateLocation string
	// ProviderID returns what the cloud's controller knows a server by.
	ProviderID func(id, location string) string
}

// HasKubelet reports whether a node with those roles is a Kubernetes Node.
func (s *Spec) HasKubelet(roles []config.Role) bool {
	return s.Traits.KubeletOnEveryNode || slices.Contains(roles, config.ControlPlane) || slices.Contains(roles, config.Worker)
}

// NodeReady returns nil if the Node is as ready as it can be. Without a pod network, it need only report.
func (s *Spec) NodeReady(live *kubeobj.Node) error {
	if s.Config.Network.CNI == config.CNINone {
		return kubeobj.Reporting(live)
	}
	return kubeobj.NodeReady(live)
}

// FixedSettings returns the settings that a running cluster cannot change, by their keys in the file.
func (s *Spec) FixedSettings() map[string]string {
	cfg := s.Config
	return map[string]string{
		"kubernetes.distribution": cfg.Kubernetes.Distribution,
		"kubernetes.api.port":     strconv.Itoa(cfg.Kubernetes.API.Port),
		"network.pods":            cfg.Network.Pods.String(),
		"network.services":        cfg.Network.Services.String(),
		"network.dnsAddress":      cfg.Network.DNSAddress.String(),
		"network.domain":          cfg.Network.Domain,
		"network.cni":             cfg.Network.CNI,
	}
}

// WorkerPool finds a pool that machines may join by themselves. Any other role would hand them keys.
func (s *Spec) WorkerPool(name string) (*config.Pool, error) {
	var names []string
	for i, pool := range s.Config.Pools {
		if !slices.Equal(pool.Roles, []config.Role{config.Worker}) {
			continue
		}
		if strings.EqualFold(pool.Name, name) {
			return &s.Config.Pools[i], nil
		}
		names = append(names, pool.Name)
	}
	problem := fail.Invalid.Errorf("the file has no pool %q whose only role is worker", name)
	if len(names) == 0 {
		return nil, problem.Then("add one, such as {name: extra, roles: [worker], count: 0}")
	}
	return nil, problem.Then("name one of %s", strings.Join(names, ", "))
}

// Ingress returns the ingress controller that the distribution is to bring, or "" if it has none or that is not known yet.
// Its default differs from release to release, so the choice is made once, recorded, and always spelt out.
// charts names those that the cluster has, and is nil if it was not asked.
func (s *Spec) Ingress(st *record.State, versions artifact.Versions, charts []string) string {
	past := distro.IngressHistory{Recorded: st.Ingress, Charts: charts}
	if st.HoldsData() {
		past.Release = st.Progress().Settled.Kubernetes
	}
	return s.Distro.Charts().ChooseIngress(s.Config, versions.Kubernetes, past)
}

// NodeProviderID returns the provider ID for a node's Node, or plan.Unknown until its server exists.
// It is empty unless a cloud controller is to know the machine. That of a worker which joined by itself is not known here.
func (s *Spec) NodeProviderID(st *record.State, n *Node) string {
	machine := st.Infra.Machines[n.Name]
	switch {
	case n.SelfJoined || !s.Config.HasPreset(config.PresetCCM):
		return ""
	case machine.ID == "":
		return plan.Unknown
	}
	return s.ProviderID(machine.ID, machine.Server.Location)
}
