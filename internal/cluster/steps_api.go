package cluster

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/registry"
	"slipway/internal/wait"
)

func registerStep(name string) string { return nodeStep(name, "register") }

func registration(n *distro.Node, roleValue string) kube.Registration {
	r := kube.Registration{Name: n.Name, Labels: map[string]string{}, Taints: n.Taints()}
	for _, role := range n.Pool.Roles {
		r.Labels[distro.RolePrefix+string(role)] = roleValue
	}
	maps.Copy(r.Labels, n.Pool.Labels)
	if n.PodRange.IsValid() {
		r.PodRange = n.PodRange.String()
	}
	return r
}

// providerID is empty unless a cloud controller is to know the machine. That of an adopted worker is not known here.
func (c *Cluster) providerID(r *record, name string) string {
	_, adopted := c.adopted[name]
	switch machine := r.Infra.Machines[name]; {
	case adopted || !c.config.HasPreset(config.PresetCCM):
		return ""
	case machine.ID == "":
		return plan.Unknown
	default:
		return registry.ProviderID(c.config, machine.ID, machine.Server.Location)
	}
}

// controlPlanes lists the stage's, those that were seen running first.
func (p *planner) controlPlanes() []string {
	names := p.soundControlPlanes()
	for _, n := range p.draft.With(config.ControlPlane) {
		if !slices.Contains(names, n.Name) {
			names = append(names, n.Name)
		}
	}
	return names
}

// withAPI retries work against whichever API server is ready.
func (p *planner) withAPI(ctx context.Context, what string, work func(context.Context, api) error) error {
	return p.withAPIOf(ctx, p.apiServers, what, work)
}

func (c *Cluster) withAPIOf(ctx context.Context, controlPlanes []string, what string, work func(context.Context, api) error) error {
	return wait.Until(ctx, what, max(apiLimit, c.traits.StartTimeout), func(ctx context.Context) error {
		client, err := c.readyAPI(ctx, controlPlanes)
		if err != nil {
			return err
		}
		if err = work(ctx, client); kube.Rejected(err) {
			return wait.Permanent(err)
		}
		return err
	})
}

// objectSteps covers what lives in the API: the Nodes and the distribution's manifests.
func (p *planner) objectSteps(ctx context.Context) ([]plan.Step, error) {
	manifests, err := p.manifests()
	if err != nil {
		return nil, err
	}
	if p.previous != nil {
		return p.laterObjectSteps(manifests)
	}
	// With no API to ask, a new cluster's objects are all to be made, and an old one's are checked later.
	var ready api
	if !p.stage.restores {
		ready, _ = p.readyAPI(ctx, p.soundControlPlanes())
	}
	client := ready.API
	hidden := client == nil && p.before.holdsData()
	var live map[string]*kube.Node
	if client != nil {
		if live, err = client.Nodes(ctx); err != nil {
			return nil, err
		}
	}
	var steps []plan.Step
	add := func(step plan.Step, subject string, work func(context.Context, api) error) {
		if hidden {
			step.Changes = []plan.Change{{Action: plan.Verify, Subject: subject, Detail: "the API does not answer now"}}
		}
		if len(step.Changes) > 0 {
			steps = append(steps, p.apiStep(step, subject, work))
		}
	}
	for _, n := range p.draft.PodNodes() {
		if n.Pool.Name == leavingPool {
			continue
		}
		m := p.member(n.Name)
		if p.bootsIn(m) {
			// The Node that counts is the one that the machine registers.
			delete(live, n.Name)
		}
		m.cordoned = kube.Cordoned(live[n.Name])
		r := registration(n, p.traits.RoleValue)
		r.Annotations, r.ProviderID = p.traits.Annotations, p.providerID(p.before, n.Name)
		if r.ProviderID != "" && m.status == infra.Absent {
			r.ProviderID = plan.Unknown
		}
		p.handsOver = p.handsOver || r.ProviderID != "" && live[n.Name] != nil && live[n.Name].Spec.ProviderID == ""
		step := plan.Step{ID: registerStep(n.Name), Node: n.Name, Summary: "register the Node with its labels and taints", Changes: r.Changes(live[n.Name])}
		add(step, "Node "+n.Name, func(ctx context.Context, client api) error {
			r.ProviderID = p.providerID(p.ledger.read(), n.Name)
			return client.Register(ctx, r)
		})
		if p.traits.RegistersNodes && live[n.Name] == nil {
			steps[len(steps)-1].After = append(steps[len(steps)-1].After, m.step(distro.Kubelet))
		} else if !p.bootsIn(m) && live != nil && live[n.Name] == nil {
			// With an API that already answers, a new Node can have its taints before its kubelet starts.
			steps[len(steps)-1].After, m.registersFirst = []string{recordStep}, true
		}
		if p.bootsIn(m) || r.ProviderID == plan.Unknown {
			steps[len(steps)-1].After = append(steps[len(steps)-1].After, infra.MachineStep(n.Name))
		}
		if taint := distro.Unadopted().Key; kube.Tainted(live[n.Name], taint) || p.bootsIn(m) {
			admit := plan.Step{
				ID: nodeStep(n.Name, "admit"), Node: n.Name, Summary: "let pods onto the worker that joined by itself",
				After:   append(p.needed(distro.NetworkService), registerStep(n.Name), revokeStep(n.Name), m.step(distro.Kubelet)),
				Changes: []plan.Change{{Action: plan.Delete, Subject: "taint " + taint}},
			}
			add(admit, "Node "+n.Name, func(ctx context.Context, client api) error { return client.Untaint(ctx, n.Name, taint) })
		}
	}
	for _, m := range slices.DeleteFunc(slices.Clone(manifests), func(m ownManifest) bool { return m.Watched }) {
		step, work := p.manifestStep(m, manifests)
		if step.Changes, err = drift(ctx, client, m.objects); err != nil {
			return nil, err
		}
		add(step, m.Title, work)
		if last := len(steps) - 1; last >= 0 && steps[last].ID == step.ID {
			steps[last] = p.watchingRollout(steps[last], m)
		}
	}
	revocations, err := p.revokeSteps(ctx, client)
	if err != nil {
		return nil, err
	}
	pause, err := p.pauseSteps(ctx, client, live)
	return slices.Concat(steps, revocations, pause), err
}

// laterObjectSteps compares the manifests with the previous stage's. That has registered every Node.
func (p *planner) laterObjectSteps(manifests []ownManifest) ([]plan.Step, error) {
	earlier, err := p.previous.manifests()
	var applied []kube.Object
	for _, m := range earlier {
		applied = append(applied, m.objects...)
	}
	var steps []plan.Step
	for _, m := range manifests {
		step, work := p.manifestStep(m, manifests)
		for _, object := range m.objects {
			step.Changes = append(step.Changes, kube.Revision(applied, object)...)
		}
		if len(step.Changes) > 0 {
			steps = append(steps, p.watchingRollout(p.apiStep(step, m.Title, work), m))
		}
	}
	return steps, err
}

// apiStep completes a step that works through the API, once the stage has nothing left to do to that.
func (p *planner) apiStep(step plan.Step, subject string, work func(context.Context, api) error) plan.Step {
	step.After = slices.Concat(step.After, []string{recordStep, certificatesStep}, p.needed(distro.Etcd), p.needed(distro.APIServer))
	step.Next = "see slipway status, then apply again"
	step.Run = func(ctx context.Context) error {
		return p.withAPI(ctx, "the API to accept "+subject, p.despiteWebhooks(subject, work))
	}
	return step
}
