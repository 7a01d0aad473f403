package cluster

import (
	"context"

	"slipway/internal/artifact"
	"slipway/internal/kube"
)

// Check runs live smoke tests, and reports each result as it is known.
func (c *Cluster) Check(ctx context.Context, report func(kube.Result)) error {
	if c.Attached() {
		return c.checkAttached(ctx, report)
	}
	s, err := c.look(ctx)
	if err != nil {
		return err
	}
	client, err := c.readyAPI(ctx, s.soundControlPlanes())
	if err == nil {
		err = c.endpointReady(ctx, client.controlPlane)
	}
	if err != nil {
		report(kube.Result{Name: "api", Detail: err.Error()})
		return context.Cause(ctx)
	}
	report(kube.Result{Name: "api", OK: true, Detail: "the API answers"})
	smoke := kube.Smoke{Image: s.draft.Versions.Ref(artifact.BusyboxImage, "").Image(), Domain: c.config.Network.Domain}
	for _, m := range s.members {
		switch {
		case !m.RunsPods():
		case m.seen == nil:
			report(kube.Result{Name: "machine", Detail: m.Name + " cannot be reached, and is left out of the other checks"})
		default:
			smoke.Nodes = append(smoke.Nodes, m.Name)
		}
	}
	client.Kube().Check(ctx, smoke, report)
	return context.Cause(ctx)
}
