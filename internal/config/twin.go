package config

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"
)

// TwinState is the folder of a twin's state, beside its file.
const TwinState = "state"

const (
	// twinWorkers is enough to see a drain move pods, and traffic cross nodes.
	twinWorkers = 2
	twinSecret  = "withheld-from-the-twin"
)

// Twin is the file of an isolated local cluster that imitates another.
type Twin struct {
	Cluster
	// Unlike says what it does not imitate.
	Unlike []string
}

// Twin leaves c as it is. earlier is the file from which the twin will be changed to this one, or nil.
func (c *Cluster) Twin(earlier *Cluster) *Twin {
	t := &Twin{Cluster: *c}
	t.Name, t.State = "twin-"+c.Name, State{Path: TwinState}
	t.imitateMachines()
	t.imitatePools(earlier)
	t.imitateSite()
	t.imitateAddons()
	return t
}

func (t *Twin) unlike(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(t.Unlike, line) {
		t.Unlike = append(t.Unlike, line)
	}
}

func (t *Twin) imitateMachines() {
	local := &Local{Isolated: true}
	switch {
	case t.Provider.Local != nil:
		local.Engine, local.PublishPorts = t.Provider.Local.Engine, t.Provider.Local.PublishPorts
	case t.Provider.SSH != nil:
		t.unlike("the hosts' OS, kernel, names, addresses and logins: the twin's machines are Debian containers")
	default:
		t.unlike("the OS image, kernel and machine types: the twin's machines are Debian containers")
		t.unlike("the network, firewalls and load balancer on %s", t.Provider.Name())
	}
	t.Provider = Provider{Local: local}
}

func (t *Twin) imitatePools(earlier *Cluster) {
	t.Pools = slices.Clone(t.Pools)
	for i := range t.Pools {
		pool := &t.Pools[i]
		if pool.JoinsItself() {
			t.unlike("joining from user data: slipway installs the pool %s", pool.Name)
		}
		if size := pool.twinCount(earlier); size != *pool.Count {
			t.unlike("the size of the pool %s: the twin has %d of its %d nodes", pool.Name, size, *pool.Count)
			pool.Count = &size
		}
		pool.Hosts, pool.HostsFrom, pool.Machines = nil, nil, Machines{}
	}
}

func (p Pool) onlyWorks() bool { return slices.Equal(p.Roles, []Role{Worker}) }

// twinCount shrinks a pool of workers. One that grows or shrinks does so in the twin too, by one node.
func (p Pool) twinCount(earlier *Cluster) int {
	if !p.onlyWorks() {
		return *p.Count
	}
	limit := twinWorkers
	if earlier != nil {
		switch i := slices.IndexFunc(earlier.Pools, func(was Pool) bool { return was.Name == p.Name }); {
		case i < 0:
		case *p.Count > *earlier.Pools[i].Count:
			limit++
		case *p.Count < *earlier.Pools[i].Count:
			limit--
		}
	}
	return min(*p.Count, limit)
}

func (t *Twin) imitateSite() {
	if t.Kubernetes.API.Endpoint != "" {
		t.Kubernetes.API.Endpoint = ""
		t.unlike("kubernetes.api.endpoint: the twin has a load balancer of its own")
	}
	if t.PKI.CA != nil {
		t.PKI.CA = nil
		t.unlike("pki.ca: your CAs' keys are not read")
	}
	if t.Proxy != nil {
		t.Proxy = &Proxy{URL: t.Proxy.URL, NoProxy: t.Proxy.NoProxy}
	}
	t.Registries = slices.Clone(t.Registries)
	for i := range t.Registries {
		t.Registries[i].Login = Login{}
	}
	if t.Proxy != nil || t.Registries != nil {
		t.unlike("pulling images: registries and the proxy are set up without logins, and cannot be reached")
	}
	if _, waits := t.Kubernetes.ExtraArgs.Kubelet["cloud-provider"]; waits {
		t.Kubernetes.ExtraArgs.Kubelet = maps.Clone(t.Kubernetes.ExtraArgs.Kubelet)
		delete(t.Kubernetes.ExtraArgs.Kubelet, "cloud-provider")
		t.unlike("the kubelet's cloud-provider flag: no cloud controller would admit the nodes")
	}
}

func (t *Twin) imitateAddons() {
	if t.GitOps != nil {
		t.GitOps = nil
		t.unlike("GitOps, which is suspended: the twin has no controllers, no policy library and nothing from the repository")
	}
	var dropped []string
	t.Addons = slices.DeleteFunc(slices.Clone(t.Addons), func(a Addon) bool {
		what, needsCloud := map[string]string{PresetCCM: "the cloud controller", PresetCSI: "the cloud's volumes"}[a.Preset]
		if needsCloud {
			dropped = append(dropped, a.Name)
			t.unlike("%s: the add-on %s is left out", what, a.Name)
		}
		return needsCloud
	})
	for i := range t.Addons {
		a := &t.Addons[i]
		a.After = slices.DeleteFunc(slices.Clone(a.After), func(name string) bool { return slices.Contains(dropped, name) })
		a.Values = t.withoutSecrets(a.Name, a.Values)
		if a.Chart != nil {
			a.Chart = new(*a.Chart)
			a.Chart.Values = t.withoutSecrets(a.Name, a.Chart.Values)
		}
	}
}

// withoutSecrets withholds them all, since any may open a cloud account.
func (t *Twin) withoutSecrets(addon string, values Values) Values {
	plain, secrets := values.Resolve(func(Secret) string { return twinSecret })
	if secrets != nil {
		t.unlike("the secrets in the values of %s: each is the text %s", addon, twinSecret)
	}
	return plain
}

// HoldWorkloads leaves a twin in which no restored pod can start. No node has a name that one is bound to,
// and the scheduler and the controllers wait for leases in a namespace that does not exist.
func (t *Twin) HoldWorkloads() {
	t.Addons, t.Pools = nil, slices.DeleteFunc(t.Pools, Pool.onlyWorks)
	for i := range t.Pools {
		t.Pools[i].Name = "twin-" + t.Pools[i].Name
	}
	for _, args := range []*Args{&t.Kubernetes.ExtraArgs.Scheduler, &t.Kubernetes.ExtraArgs.ControllerManager} {
		held := Args{}
		maps.Copy(held, *args)
		held["leader-elect"], held["leader-elect-resource-namespace"] = "true", "slipway-holds-workloads"
		*args = held
	}
	t.unlike("workers and workloads: no pod is scheduled, and no controller acts")
}

// File returns the twin as a cluster file.
func (t *Twin) File() ([]byte, error) { return yaml.Marshal(t.Cluster) }
