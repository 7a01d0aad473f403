package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"slipway/internal/config"
	"slipway/internal/infra/cloud"
)

// The distributions.
const (
	Plain   = "plain"
	Kubeadm = "kubeadm"
	RKE2    = "rke2"
)

// File writes a cluster file that means the same under every provider.
type File struct {
	Provider     Provider
	Distribution string
	// Version is Kubernetes', and Etcd is left to slipway if it is empty.
	Version, Etcd string
	// CNI and Pods are the keys under network.
	CNI, Pods      string
	MaxUnavailable int
	// Flags holds kubernetes.extraArgs, as in {"apiServer": {"v": "2"}}.
	Flags map[string]map[string]string
	Pools []Pool
	// Extra is added as it is, for any other top-level key.
	Extra string
}

// Pool is a set of nodes called NAME-1, NAME-2 and so on.
type Pool struct {
	Name  string
	Roles []config.Role
	Count int
	// Type, Private and JoinsItself count only on a cloud.
	Type                 string
	Private, JoinsItself bool
}

// Small has the nodes cp-1 and work-1.
func Small(provider Provider, distribution string) *File {
	return &File{Provider: provider, Distribution: distribution, Version: "1.35", Pools: []Pool{
		{Name: "cp", Roles: []config.Role{config.ControlPlane, config.Etcd}, Count: 1},
		{Name: "work", Roles: []config.Role{config.Worker}, Count: 1},
	}}
}

// HighlyAvailable has cp-1 to cp-3, each with an etcd member, and work-1 and work-2.
func HighlyAvailable(provider Provider, distribution string) *File {
	f := Small(provider, distribution)
	f.Pool("cp").Count = 3
	f.Pool("work").Count = 2
	return f
}

// SeparateEtcd has etcd-1 to etcd-3, cp-1 and cp-2, and work-1.
func SeparateEtcd(provider Provider, distribution string) *File {
	f := Small(provider, distribution)
	f.Pools[0] = Pool{Name: "cp", Roles: []config.Role{config.ControlPlane}, Count: 2}
	f.Pools = append(f.Pools, Pool{Name: "etcd", Roles: []config.Role{config.Etcd}, Count: 3})
	return f
}

// Pool returns the pool of that name, for the caller to edit, or nil.
func (f *File) Pool(name string) *Pool {
	return cloud.First(f.Pools, func(p Pool) bool { return p.Name == name })
}

// SetFlag gives a component a flag. The component is a key under kubernetes.extraArgs.
func (f *File) SetFlag(component, name, value string) {
	if f.Flags == nil {
		f.Flags = map[string]map[string]string{}
	}
	f.Flags[component] = map[string]string{name: value}
}

// Nodes lists the pool's.
func (p Pool) Nodes() []string {
	var names []string
	for i := range p.Count {
		names = append(names, fmt.Sprintf("%s-%d", p.Name, i+1))
	}
	return names
}

func (f *File) String() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	optional := func(format, value string) {
		if value != "" {
			line(format, value)
		}
	}
	providers := map[Provider]string{Cloud: "hetzner: {location: fsn1}", Hosts: "ssh: {}", Local: "local: {}", ToyCloud: "acme: {region: north}"}
	line("apiVersion: slipway/v1\nname: demo\nprovider: {%s}", providers[f.Provider])
	line("kubernetes:\n  distribution: %s\n  version: %q", f.Distribution, f.Version)
	optional("  components: {etcd: %q}", f.Etcd)
	if len(f.Flags) > 0 {
		// Maps of strings always encode.
		flags, _ := json.Marshal(f.Flags)
		line("  extraArgs: %s", flags)
	}
	if f.CNI != "" || f.Pods != "" {
		line("network:")
		optional("  cni: %s", f.CNI)
		optional("  pods: %s", f.Pods)
	}
	if f.MaxUnavailable > 0 {
		line("updates: {maxUnavailable: %d}", f.MaxUnavailable)
	}
	line("pools:")
	for i, pool := range f.Pools {
		roles := strings.ReplaceAll(fmt.Sprint(pool.Roles), " ", ", ")
		line("  - {name: %s, roles: %s, %s}", pool.Name, roles, f.machinesOf(i))
	}
	return text.String() + f.Extra
}

func (f *File) machinesOf(index int) string {
	pool := f.Pools[index]
	if f.Provider == Hosts {
		var hosts []string
		for i, name := range pool.Nodes() {
			hosts = append(hosts, fmt.Sprintf("{name: %s, address: 192.0.2.%d}", name, 20*index+11+i))
		}
		return "hosts: [" + strings.Join(hosts, ", ") + "]"
	}
	keys := fmt.Sprintf("count: %d", pool.Count)
	if f.Provider == Local {
		return keys
	}
	keys += ", type: " + cmp.Or(pool.Type, "cx23")
	if pool.Private {
		keys += ", private: true"
	}
	if pool.JoinsItself {
		keys += ", join: self"
	}
	return keys
}
