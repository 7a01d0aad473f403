package reconcile

import (
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// This file decides what the summary at the top of a plan says.

// addsNode and removesNode are the effects of the steps with which a node comes and goes.
var (
	addsNode    = plan.Effect{Verb: "Adds"}
	removesNode = plan.Effect{Verb: "Removes"}
)

// versionChanges lists the components that move. For a new cluster, it gives only the version of Kubernetes.
func versionChanges(c *Comparison) []plan.VersionChange {
	from, to := runningVersions(c.First()), c.Last().Draft.Versions
	if from.Kubernetes == "" {
		return []plan.VersionChange{{Component: "Kubernetes", To: to.Kubernetes}}
	}
	all := []plan.VersionChange{
		{Component: "Kubernetes", From: from.Kubernetes, To: to.Kubernetes},
		{Component: "etcd", From: from.Etcd, To: to.Etcd},
		{Component: "containerd", From: from.Containerd, To: to.Containerd},
		{Component: "runc", From: from.Runc, To: to.Runc},
		{Component: "CNI plugins", From: from.CNI, To: to.CNI},
		{Component: "crictl", From: from.Crictl, To: to.Crictl},
		{Component: "CoreDNS", From: from.CoreDNS, To: to.CoreDNS},
		{Component: "pause image", From: from.Pause, To: to.Pause},
	}
	if slices.ContainsFunc(c.Last().Nodes, func(n *model.Node) bool { return n.Service(distro.BalancerService) != nil }) {
		all = append(all, plan.VersionChange{Component: "HAProxy", From: from.HAProxy, To: to.HAProxy})
	}
	return slices.DeleteFunc(all, func(v plan.VersionChange) bool { return v.From == v.To || v.To == "" })
}

// runningVersions returns the versions that every node last ran, so that an unfinished upgrade still shows where it began.
func runningVersions(t *model.Transition) artifact.Versions {
	st := t.Before
	if restore := t.Stage.Restore; restore != nil && restore.Replaced != nil {
		st = restore.Replaced
	}
	if !st.HoldsData() {
		return artifact.Versions{}
	}
	return st.Progress().Settled
}

// isNew reports whether the stage makes the machine a node.
func (b *builder) isNew(w *model.Work) bool {
	installsNode := func(d node.Delta) bool {
		return d.Fresh && (d.Service.Is(distro.Kubelet) || d.Service.Is(distro.Etcd))
	}
	return !b.Before.HasNode(w.Name) || !w.Unread() && slices.ContainsFunc(w.Deltas, installsNode)
}

func (b *builder) serviceEffect(w *model.Work, d node.Delta) plan.Effect {
	name := d.Service.Name
	switch {
	case b.isNew(w):
		return addsNode
	case w.Unread():
		return plan.Effect{Verb: "Checks and repairs"}
	case d.Retired:
		return plan.Effect{Verb: "Uninstalls", Object: name}
	case d.Fresh && hasAction(d.Changes, plan.Create):
		return plan.Effect{Verb: "Installs", Object: name}
	case hasAction(d.Changes, plan.Start):
		return plan.Effect{Verb: "Starts", Object: name}
	case hasAction(d.Changes, plan.Restart) && d.Service.Disruption != "":
		return plan.Effect{Verb: "Restarts", Object: name}
	}
	return plan.Effect{Verb: "Updates", Object: name}
}

// providerEffect describes a provider's step. It passes over a new node's machine, and over a new cluster's network and firewalls.
func (b *builder) providerEffect(step plan.Step) plan.Effect {
	w := b.WorkOn(step.Node)
	if len(step.Changes) == 0 || step.Plumbing || w != nil && b.isNew(w) || !b.Before.HoldsData() {
		return plan.Effect{}
	}
	effect := plan.Effect{Verb: "Updates", Object: step.Changes[0].Subject}
	if step.Node != "" {
		effect.Object = ""
	}
	switch creates, removes := hasAction(step.Changes, plan.Create), deletes(step); {
	case hasAction(step.Changes, plan.Update):
	case creates && removes:
		effect.Verb = "Replaces"
	case creates:
		effect.Verb = "Adds"
	case removes:
		effect.Verb = "Removes"
	case hasAction(step.Changes, plan.Start):
		effect.Verb = "Starts"
	}
	return effect
}

// unlessNewCluster returns the effect, or none for a cluster that is still to be made. The plan's headline covers that.
func (b *builder) unlessNewCluster(verb, object string) plan.Effect {
	if !b.Before.HoldsData() {
		return plan.Effect{}
	}
	return plan.Effect{Verb: verb, Object: object}
}

func hasAction(changes []plan.Change, action plan.Action) bool {
	return slices.ContainsFunc(changes, func(change plan.Change) bool { return change.Action == action })
}
