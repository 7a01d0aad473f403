package cluster

import (
	"context"
	"net"
	"slices"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/kube"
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
	case c.ownEndpoint() != "" && !layout.Fenced:
		return c.ownEndpoint()
	case len(apiServers) == 1:
		return apiServers[0]
	}
	return distro.NodeBalancer
}

// endpoint is the URL at which users reach the API.
func (c *Cluster) endpoint() string {
	switch r := c.ledger.read(); {
	case c.ownEndpoint() != "":
		return "https://" + c.ownEndpoint()
	case r.Infra.Balancer.Outside != "":
		return "https://" + r.Infra.Balancer.Outside
	default:
		return "https://" + c.apiAt(r.Infra.Machines[r.with(config.ControlPlane)[0]].Address)
	}
}

// NeedsTunnel reports whether the endpoint is a control plane that slipway itself reaches only through another host.
func (c *Cluster) NeedsTunnel() bool {
	r := c.ledger.read()
	return c.ownEndpoint() == "" && r.Infra.Balancer.Outside == "" && c.provider.Sketch().Machines[r.with(config.ControlPlane)[0]].Hidden
}

// endpointReady asks the provider's load balancer as a user's kubectl does. The user's own may be reachable
// only inside, so it is asked from a control plane. The nodes' own balancers have probes instead.
func (c *Cluster) endpointReady(ctx context.Context, controlPlane string) error {
	address, dial := c.ledger.read().Infra.Balancer.Outside, kube.Dialer(dialDirectly)
	if address == "" && !c.provider.Sketch().Fenced {
		address, dial = c.ownEndpoint(), c.conn(controlPlane).Dial
	}
	if address == "" {
		return nil
	}
	client, err := c.kubeClient("endpoint from "+controlPlane, address, dial)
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
