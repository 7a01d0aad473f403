package cluster

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// ownEndpoint is the file's api.endpoint as host:port, or "".
func (c *Cluster) ownEndpoint() string {
	if name, port := c.config.Kubernetes.API.EndpointHostPort(); name != "" {
		return net.JoinHostPort(name, strconv.Itoa(port))
	}
	return ""
}

func (c *Cluster) apiAt(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(c.config.Kubernetes.API.Port))
}

// nodesEndpoint chooses where nodes reach the API, so that they survive the loss of any one control plane.
func (c *Cluster) nodesEndpoint(layout *infra.Layout, apiServers []string) string {
	switch {
	case layout.Balancer.Inside != "":
		return layout.Balancer.Inside
	case c.ownEndpoint() != "" && !layout.HasFirewall:
		return c.ownEndpoint()
	case len(apiServers) == 1:
		return apiServers[0]
	}
	return distro.NodeBalancer
}

// endpoint is the URL at which users reach the API. It is empty while no control plane has an address.
func (c *Cluster) endpoint() string {
	if shared := c.sharedEndpoint(); shared != "" {
		return "https://" + shared
	}
	if _, address := c.firstControlPlane(); address != "" {
		return "https://" + c.apiAt(address)
	}
	return ""
}

// sharedEndpoint is the host:port in front of all control planes, or "".
func (c *Cluster) sharedEndpoint() string {
	return cmp.Or(c.ownEndpoint(), c.ledger.read().Infra.Balancer.Outside)
}

// firstControlPlane returns the first recorded one that has an address. While the only one is being made or replaced
// there is none, and it returns the first that the file gives an address. Both results are empty if that fails too.
func (c *Cluster) firstControlPlane() (name, address string) {
	r := c.ledger.read()
	for _, name := range r.with(config.ControlPlane) {
		if address := r.Infra.Machines[name].Address; address != "" {
			return name, address
		}
	}
	layout := c.sketch()
	for _, n := range layout.Nodes {
		machine := layout.Machines[n.Name]
		address := cmp.Or(machine.PublicAddress, machine.Address)
		if n.Has(config.ControlPlane) && address != "" && address != plan.Unknown {
			return n.Name, address
		}
	}
	return "", ""
}

// NeedsTunnel reports whether the endpoint is a control plane that slipway itself reaches only through another host.
func (c *Cluster) NeedsTunnel() bool {
	name, _ := c.firstControlPlane()
	return c.sharedEndpoint() == "" && c.sketch().Machines[name].BehindBastion
}

// endpointReady asks the provider's load balancer as a user's kubectl does. The user's own may be reachable
// only inside, so it is asked from a control plane. The nodes' own balancers have probes instead.
func (c *Cluster) endpointReady(ctx context.Context, controlPlane string) error {
	address, from := c.ledger.read().Infra.Balancer.Outside, ""
	if address == "" && !c.sketch().HasFirewall {
		address, from = c.ownEndpoint(), controlPlane
	}
	if address == "" {
		return nil
	}
	client, err := c.access.Endpoint(address, from)
	if err != nil {
		return err
	}
	return client.Ready(ctx)
}

// runningControlPlanes lists the recorded ones whose machines run, in the file or not.
func (c *Cluster) runningControlPlanes(layout *infra.Layout) []string {
	r := c.ledger.read()
	return slices.DeleteFunc(r.with(config.ControlPlane), func(name string) bool {
		return layout.Machines[name].Status != infra.Running || r.Nodes[name].Leaving
	})
}
