package report

import (
	"maps"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/ops"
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

// ReadOutputs reads the state alone.
func ReadOutputs(env *ops.Env) (*Outputs, error) {
	if err := env.RequireCreated(); err != nil {
		return nil, err
	}
	st := env.Store.Read()
	out := &Outputs{
		Name: env.Config.Name, UID: st.UID, Endpoint: st.Attached.Endpoint, Versions: st.Versions,
		Nodes: []NodeOutput{}, DeployKey: env.Addons.DeployKey(),
	}
	if env.Attached != nil {
		return out, nil
	}
	out.Endpoint = env.Endpoint().URL
	out.CACertificate = st.Secrets.Trusted(pki.ClusterCA)
	machines := st.Identities()
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		out.Nodes = append(out.Nodes, nodeOutput(name, st.Nodes[name].Roles, machines[name]))
	}
	if st.Infra.Bastion.ID != "" {
		out.Bastion = new(nodeOutput(infra.Bastion, []config.Role{}, st.Infra.Bastion))
	}
	return out, nil
}

func nodeOutput(name string, roles []config.Role, machine infra.Identity) NodeOutput {
	output := NodeOutput{
		Name: name, Roles: roles, Address: machine.Address, PrivateAddress: machine.PrivateAddress,
		HostKey: machine.HostKey, ID: machine.ID, Port: machine.Login.Port,
	}
	if machine.Server.IPv6.IsValid() {
		output.IPv6 = machine.Server.IPv6.String()
	}
	return output
}

// AgentToken returns the distribution's lasting token for workers, or "" where it has none.
func AgentToken(env *ops.Env) string {
	secrets := env.Store.Read().Secrets
	if secrets == nil {
		return ""
	}
	return env.Spec.Distro.PKI().AgentToken(secrets)
}
