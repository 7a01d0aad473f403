package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Args maps a flag's name, without dashes, to its value.
type Args map[string]string

// ExtraArgs adds to or overrides each component's flags.
type ExtraArgs struct {
	APIServer         Args `json:"apiServer,omitempty" jsonschema_description:"Flags for kube-apiserver."`
	ControllerManager Args `json:"controllerManager,omitempty" jsonschema_description:"Flags for kube-controller-manager."`
	Scheduler         Args `json:"scheduler,omitempty" jsonschema_description:"Flags for kube-scheduler."`
	Etcd              Args `json:"etcd,omitempty" jsonschema_description:"Flags for etcd."`
	Kubelet           Args `json:"kubelet,omitempty" jsonschema_description:"Flags for the kubelet."`
	KubeProxy         Args `json:"kubeProxy,omitempty" jsonschema_description:"Flags for kube-proxy."`
}

var flagPattern = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)

func (e *ExtraArgs) check(r *report) {
	e.APIServer.check(r, "apiServer")
	e.ControllerManager.check(r, "controllerManager")
	e.Scheduler.check(r, "scheduler")
	e.Etcd.check(r, "etcd")
	e.Kubelet.check(r, "kubelet")
	e.KubeProxy.check(r, "kubeProxy")
}

func (a *Args) check(r *report, component string) {
	if *a == nil {
		return
	}
	path := field("kubernetes.extraArgs", component)
	clean := Args{}
	for _, key := range slices.Sorted(maps.Keys(*a)) {
		flag, value := strings.TrimLeft(key, "-"), (*a)[key]
		_, repeated := clean[flag]
		switch reason := cmp.Or(reservedFlag(component, flag), hidesHealth(component, flag, value)); {
		case !flagPattern.MatchString(flag):
			r.rejectKey(path, key, "%s is not a flag's name; use lower-case letters, digits and hyphens, as in audit-log-maxage: 30", quote(key))
		case reason != "":
			r.rejectKey(path, key, "--%s cannot be set here; %s", safe(flag), reason)
		case repeated:
			r.rejectKey(path, key, "--%s is given twice; keep one", safe(flag))
		case hasControl(value):
			r.reject(field(path, key), "must be one line with no control characters")
		}
		clean[flag] = value
	}
	*a = clean
}

// reservedFlag says why a flag is refused, or returns "". These flags would contradict another key
// of the file, or change something by which slipway finds and checks the component.
func reservedFlag(component, flag string) string {
	if component == "etcd" {
		switch {
		case flag == "name", flag == "force-new-cluster", strings.HasPrefix(flag, "initial-cluster"):
			return "slipway derives etcd's members from pools"
		case flag == "data-dir", flag == "wal-dir":
			return "slipway looks there to tell whether a node already holds a cluster"
		case flag == "listen-metrics-urls", flag == "listen-client-urls":
			return "slipway checks etcd's health at that address"
		case flag == "config-file":
			return "etcd would ignore every flag that slipway sets"
		}
		return ""
	}
	switch flag {
	case "feature-gates":
		return "use kubernetes.featureGates"
	case "service-cluster-ip-range":
		return "use network.services"
	case "cluster-cidr":
		return "use network.pods"
	case "cluster-dns":
		return "use network.dnsAddress"
	case "cluster-domain":
		return "use network.domain"
	case "hostname-override":
		return "nodes are named after their pool"
	case "kubeconfig":
		return "slipway issues each component's credentials"
	case "secure-port":
		if component == "apiServer" {
			return "use kubernetes.api.port"
		}
		return "slipway checks the component's health on its usual port"
	case "config":
		if component == "kubelet" {
			return "use kubernetes.kubelet"
		}
		return "slipway writes the component's configuration"
	}
	return ""
}
