package model

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// OwnEndpoint is the file's api.endpoint as host:port, or "".
func (s *Spec) OwnEndpoint() string {
	name, port := s.Config.Kubernetes.API.EndpointHostPort()
	if name == "" {
		return ""
	}
	return net.JoinHostPort(name, strconv.Itoa(port))
}

// APIAt returns the host:port of an API server at that address.
func (s *Spec) APIAt(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(s.Config.Kubernetes.API.Port))
}

// nodesEndpoint chooses where nodes reach the API, so that they survive the loss of any one control plane.
func (s *Spec) nodesEndpoint(layout *infra.Layout, apiServers []string) string {
	switch {
	case layout.Balancer.Inside != "":
		return layout.Balancer.Inside
	case s.OwnEndpoint() != "" && !layout.HasFirewall:
		return s.OwnEndpoint()
	case len(apiServers) == 1:
		return apiServers[0]
	}
	return distro.NodeBalancer
}

// apiNames lists the further names and addresses that the API's certificate needs.
func (s *Spec) apiNames(layout *infra.Layout) []string {
	names := slices.Clone(s.Config.Kubernetes.API.Names)
	if endpoint, _ := s.Config.Kubernetes.API.EndpointHostPort(); endpoint != "" {
		names = append(names, endpoint)
	}
	for _, hostPort := range []string{layout.Balancer.Inside, layout.Balancer.Outside} {
		if name, _, err := net.SplitHostPort(hostPort); err == nil {
			names = append(names, name)
		}
	}
	for _, n := range layout.Nodes {
		if public := layout.Machines[n.Name].PublicAddress; public != "" && n.Has(config.ControlPlane) {
			names = append(names, public)
		}
	}
	return names
}

// Endpoint is where users reach the API.
type Endpoint struct {
	// URL is empty while no control plane has an address.
	URL string
	// NeedsTunnel is set if it is a control plane that slipway itself reaches only through another host.
	NeedsTunnel bool
}

// UsersEndpoint returns where users reach the API: the file's endpoint, else the load balancer, else the first control plane.
func (s *Spec) UsersEndpoint(st *record.State, layout *infra.Layout) Endpoint {
	if shared := cmp.Or(s.OwnEndpoint(), st.Infra.Balancer.Outside); shared != "" {
		return Endpoint{URL: "https://" + shared}
	}
	name, address := firstControlPlane(st, layout)
	if address == "" {
		return Endpoint{}
	}
	return Endpoint{URL: "https://" + s.APIAt(address), NeedsTunnel: layout.Machines[name].BehindBastion}
}

// firstControlPlane returns the first recorded control plane with an address. While the only one is being made or replaced
// there is none, and it returns the first that the file gives an address. Both results are empty if that fails too.
func firstControlPlane(st *record.State, layout *infra.Layout) (name, address string) {
	for _, name := range st.With(config.ControlPlane) {
		if address := st.Infra.Machines[name].Address; address != "" {
			return name, address
		}
	}
	for _, n := range layout.Nodes {
		machine := layout.Machines[n.Name]
		address := cmp.Or(machine.PublicAddress, machine.Address)
		if n.Has(config.ControlPlane) && address != "" && address != plan.Unknown {
			return n.Name, address
		}
	}
	return "", ""
}
