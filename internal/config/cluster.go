// Package config reads and checks the cluster file.
package config

import (
	"encoding/json"
	"net/netip"
	"time"
)

// Cluster is a checked cluster file with its defaults filled in.
type Cluster struct {
	APIVersion string     `json:"apiVersion"`
	Name       string     `json:"name"`
	Provider   Provider   `json:"provider"`
	Kubernetes Kubernetes `json:"kubernetes,omitzero"`
	Network    Network    `json:"network,omitzero"`
	PKI        PKI        `json:"pki,omitzero"`
	Pools      []Pool     `json:"pools,omitempty"`
	State      State      `json:"state,omitzero"`
}

// Provider has exactly one field set.
type Provider struct {
	Local *Local `json:"local,omitempty"`
}

// Local makes machines from containers on this computer.
type Local struct {
	Engine       string       `json:"engine,omitempty"`
	Subnet       netip.Prefix `json:"subnet,omitzero"`
	PublishPorts bool         `json:"publishPorts,omitempty"`
}

// Kubernetes chooses the distribution and configures its components.
type Kubernetes struct {
	Distribution string          `json:"distribution,omitempty"`
	Version      string          `json:"version,omitempty"`
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	ExtraArgs    ExtraArgs       `json:"extraArgs,omitzero"`
	Kubelet      json.RawMessage `json:"kubelet,omitempty"`
	Components   Components      `json:"components,omitzero"`
	API          API             `json:"api,omitzero"`
}

// Args maps a flag's name, without dashes, to its value.
type Args map[string]string

// ExtraArgs adds to or overrides each component's flags.
type ExtraArgs struct {
	APIServer         Args `json:"apiServer,omitempty"`
	ControllerManager Args `json:"controllerManager,omitempty"`
	Scheduler         Args `json:"scheduler,omitempty"`
	Etcd              Args `json:"etcd,omitempty"`
	Kubelet           Args `json:"kubelet,omitempty"`
	KubeProxy         Args `json:"kubeProxy,omitempty"`
}

// Components pins the versions of what runs beside Kubernetes.
type Components struct {
	Etcd       string `json:"etcd,omitempty"`
	Containerd string `json:"containerd,omitempty"`
	Runc       string `json:"runc,omitempty"`
	CNI        string `json:"cni,omitempty"`
	Crictl     string `json:"crictl,omitempty"`
}

// API says how the API server is reached.
type API struct {
	Port     int      `json:"port,omitempty"`
	Names    []string `json:"names,omitempty"`
	Endpoint string   `json:"endpoint,omitempty"`
}

// Network holds the cluster's address ranges and chooses the pod network.
type Network struct {
	Pods       netip.Prefix `json:"pods,omitzero"`
	Services   netip.Prefix `json:"services,omitzero"`
	DNSAddress netip.Addr   `json:"dnsAddress,omitzero"`
	Domain     string       `json:"domain,omitempty"`
	CNI        string       `json:"cni,omitempty"`
}

// The pod networks.
const (
	CNIBuiltin = "builtin"
	CNINone    = "none"
)

// PKI shapes the certificates that slipway issues.
type PKI struct {
	Algorithm string   `json:"algorithm,omitempty"`
	Validity  Duration `json:"validity,omitzero"`
	Subject   Subject  `json:"subject,omitzero"`
	CA        *CA      `json:"ca,omitempty"`
}

// Duration is written as in "8760h".
type Duration struct{ time.Duration }

// Subject holds the optional parts of every certificate's subject.
type Subject struct {
	Country      string `json:"country,omitempty"`
	Province     string `json:"province,omitempty"`
	Locality     string `json:"locality,omitempty"`
	Organization string `json:"organization,omitempty"`
	Unit         string `json:"unit,omitempty"`
}

// CA is the user's own cluster CA, with optional etcd and front-proxy CAs.
type CA struct {
	Cert       Secret   `json:"cert"`
	Key        Secret   `json:"key"`
	Etcd       *KeyPair `json:"etcd,omitempty"`
	FrontProxy *KeyPair `json:"frontProxy,omitempty"`
}

// KeyPair is a PEM certificate and its key.
type KeyPair struct {
	Cert Secret `json:"cert"`
	Key  Secret `json:"key"`
}

// Secret names where a value is kept: exactly one of an environment variable and a file.
type Secret struct {
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
}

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
	Name   string            `json:"name"`
	Roles  []Role            `json:"roles"`
	Count  *int              `json:"count,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// Taint is written as "key=value:Effect" or "key:Effect".
type Taint struct{ Key, Value, Effect string }

// State says where the record of the cluster is kept and who can read it.
type State struct {
	Path       string   `json:"path,omitempty"`
	Recipients []string `json:"recipients,omitempty"`
}
