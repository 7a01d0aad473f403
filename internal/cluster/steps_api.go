package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const rolePrefix = "node-role.kubernetes.io/"

func registerStep(name string) string { return nodeStep(name, "register") }

// manifest is a distribution's manifest, decoded.
type manifest struct {
	distro.Manifest
	objects []kube.Object
	// nodes are those on which its pods must run well.
	nodes []string
}

func (s *survey) manifests() ([]manifest, error) {
	rendered, err := s.distro.Manifests(&s.draft.Cluster)
	if err != nil {
		return nil, err
	}
	manifests := make([]manifest, len(rendered))
	for i, m := range rendered {
		manifests[i].Manifest = m
		for _, n := range s.draft.Nodes {
			manifests[i].nodes = append(manifests[i].nodes, n.Name)
		}
		if manifests[i].objects, err = kube.Decode(m.YAML); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

func registration(n *distro.Node) kube.Registration {
	r := kube.Registration{Name: n.Name, Labels: map[string]string{}, Taints: slices.Clone(n.Pool.Taints)}
	for _, role := range n.Pool.Roles {
		r.Labels[rolePrefix+string(role)] = ""
	}
	maps.Copy(r.Labels, n.Pool.Labels)
	reserved := config.Taint{Key: rolePrefix + string(config.ControlPlane), Effect: "NoSchedule"}
	// The API allows one taint for each key and effect, whatever the values.
	given := slices.ContainsFunc(r.Taints, func(t config.Taint) bool { return t.Key == reserved.Key && t.Effect == reserved.Effect })
	if !n.Has(config.Worker) && !given {
		r.Taints = append(r.Taints, reserved)
	}
	if n.PodRange.IsValid() {
		r.PodRange = n.PodRange.String()
	}
	return r
}

// withAPI retries work against whichever API server is ready.
func (p *planner) withAPI(ctx context.Context, what string, work func(context.Context, api) error) error {
	var controlPlanes []string
	for _, n := range p.draft.With(config.ControlPlane) {
		controlPlanes = append(controlPlanes, n.Name)
	}
	return wait.Until(ctx, what, apiLimit, func(ctx context.Context) error {
		client, err := p.readyAPI(ctx, controlPlanes)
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
	// With no API to ask, a new cluster's objects are all to be made, and an old one's are checked later.
	ready, _ := p.readyAPI(ctx, p.soundControlPlanes())
	client := ready.Client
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
		step.After = slices.Concat(step.After, []string{recordStep, certificatesStep}, p.needed(distro.Etcd), p.needed(distro.APIServer))
		step.Next = "see slipway status, then apply again"
		step.Run = func(ctx context.Context) error { return p.withAPI(ctx, "the API to accept "+subject, work) }
		if len(step.Changes) > 0 {
			steps = append(steps, step)
		}
	}
	for _, n := range p.draft.PodNodes() {
		r := registration(n)
		r.Annotations = p.distro.Annotations()
		step := plan.Step{ID: registerStep(n.Name), Node: n.Name, Summary: "register the Node with its labels and taints", Changes: r.Changes(live[n.Name])}
		add(step, "Node "+n.Name, func(ctx context.Context, client api) error { return client.Register(ctx, r) })
		if taint := distro.Unadopted().Key; kube.Tainted(live[n.Name], taint) {
			admit := plan.Step{
				ID: nodeStep(n.Name, "admit"), Node: n.Name, Summary: "let pods onto the adopted worker",
				After:   append(p.needed(base.NetworkService), registerStep(n.Name), nodeStep(n.Name, distro.Kubelet)),
				Changes: []plan.Change{{Action: plan.Delete, Subject: "taint " + taint}},
			}
			add(admit, "Node "+n.Name, func(ctx context.Context, client api) error { return client.Untaint(ctx, n.Name, taint) })
		}
	}
	for _, m := range manifests {
		step := plan.Step{ID: "addon/" + m.Name, Summary: "apply " + m.Title}
		for _, service := range m.Needs {
			step.After = append(step.After, p.needed(service)...)
		}
		if step.Changes, err = drift(ctx, client, m.objects); err != nil {
			return nil, err
		}
		step.After = append(step.After, "addon/"+m.After)
		add(step, m.Title, func(ctx context.Context, client api) error {
			if i := slices.IndexFunc(manifests, func(other manifest) bool { return other.Name == m.After }); i >= 0 {
				if err := manifests[i].healthy(ctx, client.Client); err != nil {
					return err
				}
			}
			var failures []error
			for _, object := range m.objects {
				failures = append(failures, client.Apply(ctx, object))
			}
			return errors.Join(failures...)
		})
	}
	return steps, nil
}

func drift(ctx context.Context, client *kube.Client, objects []kube.Object) ([]plan.Change, error) {
	var changes []plan.Change
	for _, object := range objects {
		if client == nil {
			changes = append(changes, kube.Creation(object))
			continue
		}
		found, err := client.Drift(ctx, object)
		if err != nil {
			return nil, err
		}
		changes = append(changes, found...)
	}
	return changes, nil
}

// readySteps ends any real work by waiting until the cluster is fit for use.
func (p *planner) readySteps(work []plan.Step) []plan.Step {
	if len(work) == 0 {
		return nil
	}
	step := plan.Step{
		ID: "cluster/ready", Summary: "wait for the nodes, DNS and the API endpoint",
		After:   []string{infra.BalancerStep},
		Changes: []plan.Change{{Action: plan.Verify, Subject: "cluster health"}},
		Next:    "see slipway status",
		Run: func(ctx context.Context) error {
			if err := p.withAPI(ctx, "the cluster to be ready", p.ready); err != nil {
				return err
			}
			return p.withAPI(ctx, "the API endpoint", func(ctx context.Context, client api) error { return p.endpointReady(ctx, client.controlPlane) })
		},
	}
	for _, earlier := range work {
		step.After = append(step.After, earlier.ID)
	}
	return []plan.Step{step}
}

func (p *planner) ready(ctx context.Context, client api) error {
	live, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	// The user brings the pod network later, and until then no node can be Ready and no pod can run.
	awaitsNetwork := p.config.Network.CNI == config.CNINone
	var failures []error
	for _, m := range p.members {
		switch {
		case !m.RunsPods():
		case awaitsNetwork:
			failures = append(failures, m.named(kube.Reporting(live[m.Name])))
		default:
			failures = append(failures, m.named(kube.NodeReady(live[m.Name])))
		}
	}
	if err := errors.Join(failures...); err != nil || awaitsNetwork {
		return err
	}
	manifests, err := p.manifests()
	for _, m := range manifests {
		err = errors.Join(err, m.healthy(ctx, client.Client))
	}
	return err
}

func (m manifest) healthy(ctx context.Context, client *kube.Client) error {
	var failures []error
	for _, object := range m.objects {
		failures = append(failures, client.Healthy(ctx, object, m.nodes))
	}
	return errors.Join(failures...)
}
