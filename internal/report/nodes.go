package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/ops"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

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

// nodeReport is a node's status, and what is wrong with it.
type nodeReport struct {
	NodeStatus
	problems []error
}

func (s *Status) noteNodes(ctx context.Context, env *ops.Env, snapshot *model.Snapshot) {
	reports, _ := wait.Map(snapshot.Nodes, func(n *model.Node) (nodeReport, error) {
		return reportOn(ctx, env.Remote, snapshot.Inventory, n), nil
	})
	for _, r := range reports {
		s.Nodes = append(s.Nodes, r.NodeStatus)
		s.note(r.Name, r.problems...)
	}
}

func reportOn(ctx context.Context, cluster *remote.Cluster, inv *model.Inventory, n *model.Node) nodeReport {
	r := nodeReport{NodeStatus: NodeStatus{
		Name: n.Name, Roles: n.Pool.Roles, Address: cmp.Or(inv.State.Infra.Machines[n.Name].Address, n.Address), Machine: n.Status,
	}}
	live := inv.APINodes[n.Name]
	if live != nil {
		r.Version = live.Status.NodeInfo.KubeletVersion
	}
	if n.Seen == nil {
		r.problems = []error{cmp.Or(n.Trouble, fmt.Errorf("the machine is %s", n.Status))}
		return r
	}

	// Lost data comes first, since it is the cause of what follows.
	r.problems = append(r.problems, model.LostData(n.Name, inv.State.Nodes[n.Name], n.Services, n.Seen))
	r.problems = append(r.problems, serviceProblems(ctx, cluster.Installer(n.Name), n)...)
	var unready error
	if n.Has(config.Etcd) {
		r.Etcd, unready = cluster.EtcdStatus(ctx, n.Name)
		r.problems = append(r.problems, unready, checkSpace(r.Etcd))
	}
	if n.RunsPods() {
		unready = kubeobj.NodeReady(live)
		// An API that does not answer is reported once, and not for each node.
		if inv.APINodes != nil {
			r.problems = append(r.problems, unready)
		}
	}
	r.Ready = unready == nil
	return r
}

func serviceProblems(ctx context.Context, installer node.Installer, n *model.Node) (problems []error) {
	crashing := installer.Crashing(ctx, n.Services, n.Seen.Processes)
	for i := range n.Services {
		service := &n.Services[i]
		unitState := n.Seen.UnitState(service)
		switch crash := crashing[service.Name]; {
		case crash != nil && unitState != "inactive":
			problems = append(problems, fmt.Errorf("%s; slipway logs has the cause", fail.Headline(crash)))
		case service.Unit != "" && !n.Seen.Running(service):
			problems = append(problems, fmt.Errorf("%s is %s", service.Unit, unitState))
		default:
			problems = append(problems, fail.About(service.Name, installer.Probe(ctx, service)))
		}
	}
	return problems
}

// noteUnmanaged adds the Nodes that are not in the state.
func (s *Status) noteUnmanaged(nodes map[string]*kubeobj.Node) {
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == name }) {
			continue
		}
		live := nodes[name]
		status := NodeStatus{
			Name: name, Roles: []config.Role{config.Worker}, Address: kubeobj.InternalAddress(live),
			Ready: kubeobj.NodeReady(live) == nil, Version: live.Status.NodeInfo.KubeletVersion,
		}
		if model.Published(live).Pool == "" {
			status.Machine = "unmanaged"
			s.warn(name + " is a Node that slipway does not manage")
		} else {
			status.Machine = "joined"
			s.warn(name + " has joined by itself; apply adopts it")
		}
		s.Nodes = append(s.Nodes, status)
	}
}
