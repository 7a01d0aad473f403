package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"slipway/internal/addon"
	"slipway/internal/addon/gitops"
	"slipway/internal/addon/helm"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

// site takes a nil api for one that does not answer.
func (c *Cluster) site(api *kube.Client) addon.Site {
	r := c.ledger.read()
	site := addon.Site{Name: c.Name(), UID: r.UID, API: api, Releases: helm.Releases{UID: r.UID}, Disarm: gitops.Disarm}
	site.Secrets = c.knownSecrets().values
	if c.Attached() {
		site.Connect = func(context.Context) (*kube.Client, error) { return api, nil }
		return site
	}
	site.Empty, site.Connect = !r.holdsData(), c.currentAPI
	return site
}

// currentAPI goes by the record, since earlier steps may have replaced every control plane.
func (c *Cluster) currentAPI(ctx context.Context) (client *kube.Client, _ error) {
	r := c.ledger.read()
	staying := slices.DeleteFunc(r.with(config.ControlPlane), func(name string) bool { return r.Nodes[name].Leaving })
	err := c.withAPIOf(ctx, staying, "the API", func(_ context.Context, ready api) error {
		client = ready.Kube()
		return nil
	})
	return client, err
}

// appendAddons puts the essential add-ons before the first drain or wait for the nodes, and all the others last.
func (c *Cluster) appendAddons(ctx context.Context, result *plan.Plan, first *planner, kubernetes string, git gitAccess) error {
	var ready api
	if first.before.holdsData() {
		asking, cancel := context.WithTimeout(ctx, reviewLimit)
		defer cancel()
		ready, _ = c.readyAPI(asking, first.soundControlPlanes())
	}
	site := c.site(nil)
	if ready.API != nil {
		site.API = ready.Kube()
	}
	manifests, err := first.manifests()
	if err != nil {
		return err
	}
	for _, m := range manifests {
		site.Reserved = append(site.Reserved, kube.Refs(m.objects)...)
	}
	work, err := c.options.World.Addons.Plan(ctx, site, c.addons(kubernetes, git))
	if err != nil && fail.KindOf(err) == fail.Failed && ctx.Err() == nil && !site.Empty && !result.Empty() && !first.handsOver {
		// A site that is down must not keep a cluster from being repaired.
		result.Warnings, c.plannedWhole = append(result.Warnings, "the add-ons are left for another apply: "+headline(err)), false
		return nil
	}
	if err != nil {
		return err
	}
	if first.onlyAwaits {
		// An earlier run did not see the cluster ready, which may be for lack of any of these.
		work.Essential, work.Steps = append(work.Essential, work.Steps...), nil
	}
	if !result.InsertBefore(cmp.Or(first.firstTurn, readyStep), work.Essential...) {
		work.Steps = append(work.Essential, work.Steps...)
	}
	return addWork(result, work)
}

func addWork(result *plan.Plan, work *addon.Work) error {
	result.AddStage("", work.Steps...)
	result.Warnings, result.Removes = append(result.Warnings, work.Warnings...), append(result.Removes, slices.Sorted(maps.Keys(work.Removes))...)
	result.Groups, result.Takeovers, result.Notes = work.Removes, work.Takeovers, work.Notes
	return result.Seal()
}

func (s *Status) noteAddons(ctx context.Context, c *Cluster, api *kube.Client) {
	found, warnings, err := c.options.World.Addons.Survey(ctx, c.site(api), c.recordedAddons(s.Versions.Kubernetes))
	s.note("add-ons", err)
	s.Warnings = append(s.Warnings, warnings...)
	for _, health := range found {
		s.Addons = append(s.Addons, AddonStatus{health.Name, health.Problem == nil, health.Detail})
		s.note(health.Name, health.Problem)
	}
}
