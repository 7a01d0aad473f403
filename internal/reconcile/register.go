package reconcile

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// registration is what a Node should have, and how it differs from that.
type registration struct {
	kubeobj.Registration
	changes []plan.Change
	// early is set for a new Node where the API already answers. It gets its taints before its kubelet starts,
	// and so waits for no step of an API server, which that kubelet may have to start.
	early bool
}

// registrations returns the registration of each node that stays and runs pods, by name. Only a first stage has any.
func registrations(t *model.Transition) map[string]registration {
	all := map[string]registration{}
	for _, n := range t.Staying() {
		if !n.RunsPods() || t.Predicted || t.APIOnly() {
			continue
		}
		live := t.LiveNode(n)
		r := registration{Registration: wantedRegistration(t, n)}
		r.changes = r.Changes(live)
		if t.APIIsDown() {
			r.changes = unverified("Node " + n.Name)
		}
		registersItself := t.Spec.Traits.RegistersNodes || t.JoinsAtFirstBoot(n)
		r.early = t.API != nil && live == nil && !registersItself
		all[n.Name] = r
	}
	return all
}

func wantedRegistration(t *model.Transition, n *model.Node) kubeobj.Registration {
	r := kubeobj.Registration{
		Name: n.Name, Labels: map[string]string{}, Taints: n.Taints(),
		Annotations: t.Spec.Traits.Annotations, ProviderID: t.Spec.NodeProviderID(t.Before, n),
	}
	for _, role := range n.Pool.Roles {
		r.Labels[distro.RolePrefix+string(role)] = t.Spec.Traits.RoleValue
	}
	maps.Copy(r.Labels, n.Pool.Labels)
	if n.PodRange.IsValid() {
		r.PodRange = n.PodRange.String()
	}
	if r.ProviderID != "" && n.Status == infra.Absent {
		r.ProviderID = plan.Unknown
	}
	return r
}

// NeedsCloudController reports whether a running Node is about to be tainted until a cloud controller has seen it.
// The plan must then have that controller's add-on.
func (c *Comparison) NeedsCloudController() bool {
	t := c.First()
	return slices.ContainsFunc(t.Staying(), func(n *model.Node) bool {
		live := t.LiveNode(n)
		return live != nil && live.Spec.ProviderID == "" && t.Spec.NodeProviderID(t.Before, n) != ""
	})
}

func (b *builder) registerID(w *model.Work) []string {
	return idIf(len(b.registrations[w.Name].changes) > 0, NodeStep(w.Name, "register"))
}

func (b *builder) registerSteps(w *model.Work) []plan.Step {
	if b.registerID(w) == nil {
		return nil
	}
	r := b.registrations[w.Name]
	// After a restore, the snapshot may still have a Node of this name.
	after := idIf(b.deletesStaleNodes(), staleNodesStep)
	if !r.early {
		after = append(after, b.apiID()...)
	}
	if b.Spec.Traits.RegistersNodes && b.LiveNode(w.Node) == nil {
		after = append(after, serviceID(w, distro.Kubelet)...)
	}
	if b.JoinsAtFirstBoot(w.Node) || r.ProviderID == plan.Unknown {
		after = append(after, b.machineID(w.Name)...)
	}
	var effect plan.Effect
	if !b.isNew(w) && hasAction(r.changes, plan.Update) {
		effect = plan.Effect{Verb: "Updates", Object: "labels and taints"}
	}
	return []plan.Step{{
		ID: NodeStep(w.Name, "register"), Node: w.Name, Summary: "register the Node with its labels and taints",
		After: after, Changes: r.changes, Effect: effect,
		Next: seeStatus,
		Run:  func(ctx context.Context) error { return b.run.Register(ctx, w, r.Registration) },
	}}
}
