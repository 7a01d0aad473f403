package config

import "slices"

// Role is a job that a node does.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Etcd         Role = "etcd"
	Worker       Role = "worker"
)

// Pool is a group of like nodes.
type Pool struct {
	Name      string            `json:"name" jsonschema:"required" jsonschema_description:"A DNS label, unique in the file. The nodes are NAME-1, NAME-2 and so on."`
	Roles     []Role            `json:"roles" jsonschema:"required,minItems=1,enum=control-plane,enum=etcd,enum=worker" jsonschema_description:"The jobs that the nodes do."`
	Count     *int              `json:"count,omitempty" jsonschema:"minimum=0,maximum=5000,default=1" jsonschema_description:"The number of nodes."`
	Hosts     []Host            `json:"hosts,omitempty" jsonschema_description:"The machines, for the ssh provider."`
	HostsFrom *HostsFrom        `json:"hostsFrom,omitempty" jsonschema_description:"Where to read the machines from, for the ssh provider."`
	Labels    map[string]string `json:"labels,omitempty" jsonschema_description:"Kubernetes labels for the nodes."`
	Taints    []Taint           `json:"taints,omitempty" jsonschema_description:"Kubernetes taints for the nodes, each as key=value:Effect or key:Effect. The effect is NoSchedule, PreferNoSchedule or NoExecute."`
	Files     []File            `json:"files,omitempty" jsonschema_description:"Files for the nodes, such as an audit policy."`
	Machines
}

func (c *Cluster) checkPools(r *report) {
	countable := true
	first := map[string]string{}
	for i, pool := range c.Pools {
		path := item("pools", i)
		countable = countable && r.valid(field(path, "roles"), field(path, "count"))
		pool.check(r, path)
		pool.checkFiles(r, path)
		// A node's name ends in its number, so distinct pools have distinct nodes.
		if other, taken := first[pool.Name]; taken {
			r.reject(field(path, "name"), "%s is also the name of %s, so their nodes' names would clash; rename one", quote(pool.Name), other)
		} else {
			first[pool.Name] = path
		}
	}
	for _, role := range []Role{ControlPlane, Etcd} {
		if countable && c.countWith(role) == 0 {
			r.note("pools", "no node has the %s role; add it to a pool whose count is at least 1", role)
		}
	}
}

func (p Pool) check(r *report, path string) {
	if !isDNSLabel(p.Name) {
		r.reject(field(path, "name"), "%s %s", quote(p.Name), notDNSLabel)
	} else if last := nodeName(p.Name, *p.Count); len(last) > maxDNSLabel {
		r.reject(field(path, "name"), "the node name %s is over %d characters; shorten it", quote(last), maxDNSLabel)
	}
	for i, role := range p.Roles {
		if slices.Index(p.Roles, role) < i {
			r.reject(item(field(path, "roles"), i), "%s is listed twice; keep one", role)
		}
	}
	checkLabels(r, field(path, "labels"), p.Labels)
	seen := map[Taint]bool{}
	for i, taint := range p.Taints {
		taint.Value = ""
		if seen[taint] {
			r.reject(item(field(path, "taints"), i), "another taint has the key %s and the effect %s; keep one", quote(taint.Key), taint.Effect)
		}
		seen[taint] = true
	}
}

func checkLabels(r *report, path string, labels map[string]string) {
	for key, value := range labels {
		if !isLabelKey(key) {
			r.rejectKey(path, key, "%s %s", quote(key), notLabelKey)
		}
		if !isLabelValue(value) {
			r.reject(field(path, key), "%s %s", quote(value), notLabelVal)
		}
	}
}
