package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/infra"
	"slipway/internal/kube"
)

// statusPatience is short: a report should say that a machine is away, not wait for it.
const statusPatience = 5 * time.Second

// Status is the health of a cluster. It is healthy when there are no problems.
type Status struct {
	Name     string            `json:"name"`
	Healthy  bool              `json:"healthy"`
	Endpoint string            `json:"endpoint"`
	Versions artifact.Versions `json:"versions"`
	Nodes    []NodeStatus      `json:"nodes"`
	Addons   []AddonStatus     `json:"addons"`
	// FirstExpiry is the certificate that ends soonest.
	FirstExpiry Expiry   `json:"firstExpiry,omitzero"`
	Problems    []string `json:"problems"`
	Warnings    []string `json:"warnings"`
}

// NodeStatus is the health of one node.
type NodeStatus struct {
	Name    string        `json:"name"`
	Roles   []config.Role `json:"roles"`
	Address string        `json:"address"`
	Machine infra.Status  `json:"machine"`
	// Ready is the Node's condition; on a dedicated etcd host, the member's health.
	Ready   bool         `json:"ready"`
	Version string       `json:"version,omitempty"`
	Etcd    *etcd.Status `json:"etcd,omitempty"`
}

// AddonStatus is the health of one set of objects.
type AddonStatus struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	// Detail is the synced commit, for GitOps.
	Detail string `json:"detail,omitempty"`
}

// Expiry is when a certificate ends.
type Expiry struct {
	Certificate string    `json:"certificate"`
	NotAfter    time.Time `json:"notAfter"`
}

// look surveys a cluster that exists, leaving out nodes that the file has gained since the last apply.
func (c *Cluster) look(ctx context.Context) (*survey, error) {
	if err := c.mustExist(); err != nil {
		return nil, err
	}
	layout, err := c.observe(ctx)
	if err != nil {
		return nil, err
	}
	r := c.ledger.read()
	// A node that has left the file is still in the cluster.
	for _, name := range slices.Sorted(maps.Keys(layout.Machines)) {
		if !layout.Has(name) {
			layout.Nodes = append(layout.Nodes, config.Node{Name: name, Pool: &config.Pool{Roles: r.Nodes[name].Roles}})
		}
	}
	c.findIngress(ctx)
	d := c.newDraft(layout, r.Versions)
	d.Nodes = slices.DeleteFunc(d.Nodes, func(n *distro.Node) bool { return r.Nodes[n.Name].Roles == nil })
	return c.survey(ctx, layout, d, statusPatience), nil
}

// Status inspects every machine, etcd member and Node.
func (c *Cluster) Status(ctx context.Context) (*Status, error) {
	if c.Attached() {
		return c.attachedStatus(ctx)
	}
	s, err := c.look(ctx)
	if err != nil {
		return nil, err
	}
	return s.status(ctx)
}

func (s *survey) status(ctx context.Context) (*Status, error) {
	c := s.Cluster
	status := &Status{
		Name: c.Name(), Endpoint: c.endpoint(), Versions: s.draft.Versions,
		Nodes: make([]NodeStatus, len(s.members)), Addons: []AddonStatus{}, Problems: []string{}, Warnings: []string{},
	}
	if err := c.refuseUnsafeEdits(c.withAdopted(c.sketch())); err != nil {
		status.Warnings = append(status.Warnings, "the file no longer describes this cluster, so this report may be wrong: "+err.Error())
	}
	if r := c.ledger.read(); r.upgrading() {
		status.Warnings = append(status.Warnings, "an upgrade is unfinished, and apply finishes it; some nodes may still run "+describeVersions(r.Upgrade.Settled))
	}
	if c.ledger.read().CleanupDue {
		status.Warnings = append(status.Warnings, "the clean-up after a restore is unfinished, and apply finishes it")
	}
	status.note("restore", c.refuseMidRestore())
	if len(c.ledger.read().with(config.ControlPlane)) == 0 {
		status.note("control plane", errors.New("the only one has been removed and is not back yet; slipway apply makes it"))
	}
	var live map[string]*kube.Node
	client, err := c.readyAPI(ctx, s.soundControlPlanes())
	if err == nil {
		live, err = client.Nodes(ctx)
		status.note("endpoint", c.endpointReady(ctx, client.controlPlane))
	}
	status.note("API", err)

	problems := make([][]error, len(s.members))
	_ = eachAt(s.members, func(i int, m *member) error {
		status.Nodes[i], problems[i] = s.nodeStatus(ctx, m, live)
		return nil
	})
	for i, m := range s.members {
		status.note(m.Name, problems[i]...)
	}
	// This may have to watch for a while, so it is left out where the cause is likely to be known.
	if client.API != nil && len(status.Problems) == 0 {
		status.note("leader", s.leadersLastAsSeen(ctx, client))
	}
	status.noteStrangers(live)
	manifests, err := s.manifests()
	if err != nil {
		return nil, err
	}
	for _, m := range manifests {
		if client.API != nil {
			err := m.healthy(ctx, client.API)
			status.Addons = append(status.Addons, AddonStatus{Name: m.Name, Healthy: err == nil})
			status.note(m.Name, err)
		}
	}
	if client.API != nil {
		status.noteAddons(ctx, c, client.Kube())
	}
	certificates, err := c.Certificates()
	if err != nil {
		return nil, err
	}
	status.noteExpiry(append(certificates, s.servedCertificates(ctx)...), c.options.Now())
	status.noteUnfinishedRenewal(c.ledger.read().Outgoing, c.options.Now())
	status.Warnings = append(status.Warnings, c.rotationWarnings()...)
	status.Problems = append(status.Problems, c.ledger.read().strayPodRanges()...)
	status.Warnings = append(status.Warnings, c.securityWarnings(s.draft, securityUpgrades{versions: s.draft.Versions})...)
	status.Warnings = append(status.Warnings, s.ingressWarnings()...)
	status.Healthy = len(status.Problems) == 0
	return status, context.Cause(ctx)
}

// noteStrangers adds the Nodes that are not in the record.
func (s *Status) noteStrangers(live map[string]*kube.Node) {
	for _, name := range slices.Sorted(maps.Keys(live)) {
		if slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == name }) {
			continue
		}
		node := live[name]
		machine, warning := infra.Status("joined"), " has joined by itself; apply adopts it"
		if published(node).Pool == "" {
			machine, warning = "unmanaged", " is a Node that slipway does not manage"
		}
		s.Warnings = append(s.Warnings, name+warning)
		s.Nodes = append(s.Nodes, NodeStatus{
			Name: name, Roles: []config.Role{config.Worker}, Address: kube.InternalAddress(node), Machine: machine,
			Ready: kube.NodeReady(node) == nil, Version: node.Status.NodeInfo.KubeletVersion,
		})
	}
}

func (s *Status) note(subject string, problems ...error) {
	for _, problem := range problems {
		if problem != nil {
			s.Problems = append(s.Problems, subject+": "+problem.Error())
		}
	}
}

func (s *survey) nodeStatus(ctx context.Context, m *member, live map[string]*kube.Node) (NodeStatus, []error) {
	status := NodeStatus{Name: m.Name, Roles: m.Pool.Roles, Address: cmp.Or(s.ledger.read().Infra.Machines[m.Name].Address, m.Address), Machine: m.status}
	if node := live[m.Name]; node != nil {
		status.Version = node.Status.NodeInfo.KubeletVersion
	}
	switch {
	case m.trouble != nil:
		return status, []error{m.trouble}
	case m.seen == nil:
		return status, []error{fmt.Errorf("the machine is %s", m.status)}
	}
	// Lost data comes first, since it is the cause of what follows.
	problems := []error{lostData(m.Name, s.ledger.read().Nodes[m.Name], m.services, m.seen)}
	crashing := s.installer(m.Name).Crashing(ctx, m.services, m.seen.Processes)
	for i := range m.services {
		service := &m.services[i]
		if crash := crashing[service.Name]; crash != nil && m.seen.UnitState(service) != "inactive" {
			problems = append(problems, fmt.Errorf("%s; slipway logs has the cause", headline(crash)))
		} else if service.Unit != "" && !m.seen.Running(service) {
			problems = append(problems, fmt.Errorf("%s is %s", service.Unit, m.seen.UnitState(service)))
		} else if err := s.installer(m.Name).Probe(ctx, service); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", service.Name, err))
		}
	}
	var unready error
	if m.Has(config.Etcd) {
		status.Etcd, unready = s.etcdStatus(ctx, m.Name)
		problems = append(problems, unready)
	}
	if m.RunsPods() {
		if unready = kube.NodeReady(live[m.Name]); live != nil {
			problems = append(problems, unready)
		}
	}
	status.Ready = unready == nil
	return status, problems
}
