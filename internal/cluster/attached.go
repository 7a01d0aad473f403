package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"slipway/internal/addon"
	"slipway/internal/artifact"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/registry"
)

// attachment pins a cluster that slipway did not make.
type attachment struct {
	// ID is the UID of its kube-system namespace, which is the same at any address and differs in any other cluster.
	ID       string `json:"id"`
	Endpoint string `json:"endpoint"`
}

// guest is slipway's way into such a cluster.
type guest struct {
	*kube.Client
	attachment
	version string
}

// Attached reports whether the cluster is one to which slipway gives only add-ons.
func (c *Cluster) Attached() bool { return c.config.Provider.Attaches() }

// visit logs in, once for each command, and refuses another cluster than the recorded one.
func (c *Cluster) visit(ctx context.Context) (guest, error) {
	c.visited.Do(func() { c.visited.guest, c.visited.err = c.logInToAPI(ctx) })
	return c.visited.guest, c.visited.err
}

func (c *Cluster) logInToAPI(ctx context.Context) (g guest, _ error) {
	access, err := registry.AttachedAccess(ctx, c.config.Provider)
	if err != nil {
		return g, err
	}
	if g.Client, err = kube.FromConfig(access); err != nil {
		return g, fail.Invalid.Errorf("the credentials for %s: %w", access.Host, err).Then("make kubectl work with them first")
	}
	g.Endpoint = access.Host
	if g.ID, err = g.Identity(ctx); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		// An exec plugin may have spent the time on a login in a browser.
		g.ID, err = g.Identity(ctx)
	}
	if err == nil {
		g.version, err = g.Version()
	}
	switch pinned := c.ledger.read().Attached; {
	case kube.Denied(err):
		return g, fail.Refused.Errorf("%s: %w", g.Endpoint, err).Then("log in as an administrator of the cluster")
	case err != nil:
		return g, fail.Failed.Errorf("%s: %w", g.Endpoint, err).Then("check that kubectl reaches the cluster from here")
	case pinned.ID != "" && pinned.ID != g.ID:
		return g, fail.Refused.Errorf("the cluster at %s is not the one that %s was applied to, at %s", g.Endpoint, c.Name(), pinned.Endpoint).
			Then("point the provider back at that, or use --workspace; if it is gone for good, delete %s", c.StateLocation())
	}
	return g, nil
}

func (c *Cluster) planAttached(ctx context.Context, git gitAccess, amended amendment) (*plan.Plan, error) {
	g, err := c.visit(ctx)
	if err != nil {
		return nil, err
	}
	work, err := addon.Plan(ctx, c.site(g.Client), c.addons(g.version, git))
	if err != nil {
		return nil, err
	}
	r, result, changes := c.ledger.read(), &plan.Plan{Cluster: c.Name()}, amended.changes
	if r.Attached.ID == "" {
		changes = append(changes, plan.Change{Action: plan.Create, Subject: "record of the cluster", Detail: "Kubernetes " + g.version + " at " + g.Endpoint})
	}
	if changes = append(changes, c.storeChanges()...); len(changes) > 0 {
		result.Add(c.recordStep(changes, func(r *record) {
			if r.Attached = g.attachment; amended.edit != nil {
				amended.edit(r)
			}
		}))
	}
	if result.Basis, err = c.basis(g.ID, r); err != nil {
		return nil, err
	}
	return result, addWork(result, work)
}

// detachSteps remove what slipway has installed, and nothing else.
func (c *Cluster) detachSteps(ctx context.Context, result *plan.Plan) error {
	g, err := c.visit(ctx)
	if err != nil {
		if refusal, ok := errors.AsType[*fail.Error](err); ok && g.ID == "" {
			return refusal.Then("%s; if the cluster is gone for good, delete %s", refusal.Next, c.StateLocation())
		}
		return err
	}
	work, err := addon.PlanRemoval(ctx, c.site(g.Client))
	if err != nil {
		return err
	}
	return addWork(result, work)
}

// planReattachment is recover: the cluster says under which UID its add-ons were installed.
func (c *Cluster) planReattachment(ctx context.Context) (*plan.Plan, error) {
	g, err := c.visit(ctx)
	if err != nil {
		return nil, err
	}
	uid, err := addon.Owner(ctx, g.Client, c.Name())
	if err != nil {
		return nil, err
	}
	if uid == "" {
		return nil, fail.Refused.Errorf("the cluster at %s has no add-ons under the name %s", g.Endpoint, c.Name()).Then("check -f and --workspace, or just apply")
	}
	held, err := apiStore{c.site(g.Client)}.read(ctx)
	if err != nil {
		return nil, err
	}
	result := &plan.Plan{Cluster: c.Name()}
	if settings := c.gitSSH(); settings != nil && settings.Generate {
		result.Warnings = []string{"the deploy key is not recovered; the next apply makes another, which the Git server must be given"}
	}
	result.Add(c.recordStep([]plan.Change{{Action: plan.Create, Subject: c.StateLocation(), Detail: "UID " + uid}}, func(r *record) {
		r.UID, r.Attached = uid, g.attachment
		r.overrule(held.Revision)
	}))
	return result, result.Seal()
}

func (c *Cluster) attachedStatus(ctx context.Context) (*Status, error) {
	if err := c.mustExist(); err != nil {
		return nil, err
	}
	g, err := c.visit(ctx)
	if err != nil {
		return nil, err
	}
	status := &Status{
		Name: c.Name(), Endpoint: g.Endpoint, Versions: artifact.Versions{Kubernetes: g.version},
		Nodes: []NodeStatus{}, Addons: []AddonStatus{}, Problems: []string{}, Warnings: []string{},
	}
	status.noteAddons(ctx, c, g.Client)
	status.Healthy = len(status.Problems) == 0
	return status, context.Cause(ctx)
}

// checkAttached covers the Linux nodes that are Ready, and takes the cluster's domain to be the usual one.
func (c *Cluster) checkAttached(ctx context.Context, report func(kube.Result)) error {
	g, err := c.visit(ctx)
	if err != nil {
		return err
	}
	live, err := g.Nodes(ctx)
	if err != nil {
		return err
	}
	report(kube.Result{Name: "api", OK: true, Detail: "the API answers"})
	maps.DeleteFunc(live, func(_ string, n *kube.Node) bool {
		return kube.NodeReady(n) != nil || n.Status.NodeInfo.OperatingSystem != "linux"
	})
	if len(live) == 0 {
		report(kube.Result{Name: "pods", Detail: "no Linux node is Ready"})
		return nil
	}
	image := artifact.Defaults(artifact.Versions{}).Ref(artifact.BusyboxImage, "").Image()
	g.Check(ctx, kube.Smoke{Nodes: slices.Sorted(maps.Keys(live)), Image: image, Domain: c.config.Network.Domain}, report)
	return context.Cause(ctx)
}
