package cluster

import (
	"maps"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/pki"
)

// Outputs are the facts that other tools need. None is secret.
type Outputs struct {
	Name          string            `json:"name"`
	UID           string            `json:"uid"`
	Endpoint      string            `json:"endpoint"`
	CACertificate string            `json:"caCertificate"`
	Versions      artifact.Versions `json:"versions"`
	Nodes         []NodeOutput      `json:"nodes"`
	// Bastion is set where slipway made one.
	Bastion *NodeOutput `json:"bastion,omitempty"`
	// DeployKey is the public half of the one that was generated for GitOps.
	DeployKey string `json:"deployKey,omitempty"`
}

// NodeOutput says where a node is and how to recognise it.
type NodeOutput struct {
	Name           string        `json:"name"`
	Roles          []config.Role `json:"roles"`
	Address        string        `json:"address"`
	PrivateAddress string        `json:"privateAddress"`
	HostKey        string        `json:"hostKey"`
	IPv6           string        `json:"ipv6,omitempty"`
	ID             string        `json:"id,omitempty"`
	// Port is that of its sshd, where the file gives one.
	Port int `json:"port,omitempty"`
}

// Outputs reads the state alone.
func (c *Cluster) Outputs() (*Outputs, error) {
	if err := c.mustExist(); err != nil {
		return nil, err
	}
	r := c.ledger.read()
	out := &Outputs{Name: c.Name(), UID: r.UID, Endpoint: r.Attached.Endpoint, Versions: r.Versions, Nodes: []NodeOutput{}, DeployKey: c.deployKey()}
	if c.Attached() {
		return out, nil
	}
	out.Endpoint, out.CACertificate = c.endpoint(), r.Secrets.Trusted(pki.ClusterCA)
	describe := func(name string, roles []config.Role, machine infra.Identity) NodeOutput {
		output := NodeOutput{name, roles, machine.Address, machine.PrivateAddress, machine.HostKey, "", machine.ID, machine.Login.Port}
		if machine.Server.IPv6.IsValid() {
			output.IPv6 = machine.Server.IPv6.String()
		}
		return output
	}
	machines := r.identities()
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		out.Nodes = append(out.Nodes, describe(name, r.Nodes[name].Roles, machines[name]))
	}
	if r.Infra.Bastion.ID != "" {
		out.Bastion = new(describe(infra.Bastion, []config.Role{}, r.Infra.Bastion))
	}
	return out, nil
}
