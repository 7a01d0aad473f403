package config

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// TwinState is the folder of a twin's state, beside its file.
const TwinState = "state"

const (
	// twinWorkers is enough to see a drain move pods, and traffic cross nodes.
	twinWorkers = 2
	twinSecret  = "withheld-from-the-twin"
	// maxTwinName leaves room for a node's name in a container's.
	maxTwinName = 24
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
	if len(t.Name) > maxTwinName {
		t.Name = fmt.Sprintf("%s%08x", t.Name[:maxTwinName-8], crc32.ChecksumIEEE([]byte(c.Name)))
	}
	t.imitatePools(earlier)
	t.imitateMachines()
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
		if t.Provider.SSH != nil && *pool.Count == 0 && pool.isWorkerOnly() {
			pool.Count = new(1)
			t.unlike("the workers that join the pool %s by themselves: slipway installs one", pool.Name)
		} else if size := pool.twinCount(earlier); size != *pool.Count {
			t.unlike("the size of the pool %s: the twin has %d of its %d nodes", pool.Name, size, *pool.Count)
			pool.Count = &size
		}
		pool.Hosts, pool.HostsFrom, pool.Machines = nil, nil, Machines{}
		pool.Files = slices.DeleteFunc(slices.Clone(pool.Files), func(file File) bool {
			withheld := file.From != nil && !t.Kubernetes.mentions(file.Path)
			if withheld {
				t.unlike("the secret file %s, which no component's settings name", file.Path)
			}
			return withheld
		})
	}
}

func (k Kubernetes) mentions(path string) bool {
	settings, _ := yaml.Marshal(k) // it was decoded from JSON
	return strings.Contains(string(settings), path)
}

func (p Pool) isWorkerOnly() bool { return slices.Equal(p.Roles, []Role{Worker}) }

// twinCount shrinks a pool of workers. One that grows or shrinks does so in the twin too, by one node.
func (p Pool) twinCount(earlier *Cluster) int {
	if !p.isWorkerOnly() {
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
		t.unlike("pki.ca, which is not read")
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
		t.unlike("GitOps, which is suspended: no controller runs, and nothing comes from the repository or the policy library")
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

// BackupTwin is for a restore, which installs no add-on. Unless workloads may start, none can: no node has a name
// that a pod is bound to, and the scheduler and the controllers wait for leases in a namespace that does not exist.
func (c *Cluster) BackupTwin(startWorkloads bool) *Twin {
	if startWorkloads {
		t := c.Twin(nil)
		t.Unlike = slices.DeleteFunc(t.Unlike, func(line string) bool { return strings.HasSuffix(line, twinSecret) })
		t.unlike("pods whose images are not those of slipway or of the twin's add-ons")
		return t
	}
	idle := *c
	idle.Addons, idle.Pools = nil, slices.DeleteFunc(slices.Clone(c.Pools), Pool.isWorkerOnly)
	t := idle.Twin(nil)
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
	return t
}

// File returns the twin as a cluster file.
func (t *Twin) File() ([]byte, error) { return yaml.Marshal(t.Cluster) }
