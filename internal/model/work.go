package model

import (
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

// Delta returns the work on a service, or on the one that has a part of that name. It is nil if there is none.
func (w *Work) Delta(service string) *node.Delta {
	i := slices.IndexFunc(w.Deltas, func(d node.Delta) bool { return d.Service.Is(service) && len(d.Changes) > 0 })
	if i < 0 {
		return nil
	}
	return &w.Deltas[i]
}

// Changes reports whether the stage changes the service on this node.
func (w *Work) Changes(service string) bool { return w.Delta(service) != nil }

// InUse reports whether the service has changes ahead and is healthy now.
// Such a service restarts on one node at a time, and is rolled back if its change fails.
func (w *Work) InUse(service string) bool { return w.inUse[w.ServiceName(service)] }

// NeedsDrain reports whether the service changes only during the node's rolling update, while it is drained.
func (w *Work) NeedsDrain(service string) bool { return w.needsDrain[w.ServiceName(service)] }

// servicesThatNeedDrain returns a kubelet or runtime that is in use and whose programs or resource managers change,
// and whatever follows them. The control plane's static pods are never among them, since no kubelet may be newer than they are.
func (w *Work) servicesThatNeedDrain() map[string]bool {
	if w.Changes(distro.Kubelet) && !w.InUse(distro.Kubelet) {
		// The node serves nobody, and its static pods may need this kubelet.
		return nil
	}
	found := map[string]bool{}
	for _, d := range w.Deltas {
		runsPods := d.Service.Is(distro.Kubelet) || d.Service.Name == distro.RuntimeService
		if runsPods && d.NeedsDrain() && w.InUse(d.Service.Name) {
			found[d.Service.Name] = true
		}
	}
	if found[distro.Kubelet] && w.InUse(distro.RuntimeService) {
		// New settings can wait until the node is empty, and has the pause image that they name.
		found[distro.RuntimeService] = true
	}
	follows := func(s *node.Service) bool {
		return slices.ContainsFunc(s.After, func(name string) bool { return found[name] })
	}
	for known := 0; known < len(found); {
		known = len(found)
		for _, d := range w.Deltas {
			if s := d.Service; s.Pod == "" && s.Name != distro.ImagesService && follows(s) {
				found[s.Name] = true
			}
		}
	}
	return found
}

// StopFirst returns the node's services that are stopped gracefully while the named one restarts, since that would hurt them more.
//
// An API server uses only the etcd member beside it, which spends seven seconds waiting for its watches before it stops.
// A new kubelet or runtime may kill the static pods some time after it reports healthy, when the next node's update has begun.
func (t *Transition) StopFirst(w *Work, service string) []*node.Service {
	apiServer := w.Service(distro.APIServer)
	if apiServer == nil || !w.InUse(service) {
		return nil
	}
	othersServe := len(t.Draft.With(config.ControlPlane)) > 1 && len(t.Draft.With(config.Etcd)) > 2
	runsPods := service == distro.Kubelet || service == distro.RuntimeService
	switch {
	case service == distro.Etcd && othersServe && w.Seen.Running(apiServer):
		return []*node.Service{apiServer}
	case runsPods && w.NeedsDrain(service) && (othersServe || w.needsDrain[distro.Kubelet]):
		return w.ServicesWhere(func(s *node.Service) bool { return s.Pod != "" })
	}
	return nil
}

// Workers returns the nodes that can take the pods of others.
func (t *Transition) Workers() []*Work {
	return slices.DeleteFunc(slices.Clone(t.Work), func(w *Work) bool { return !w.Has(config.Worker) || w.Leaving })
}

// WorkOn returns the work on the named node, or nil if the stage has no such node.
func (t *Transition) WorkOn(name string) *Work {
	i := slices.IndexFunc(t.Work, func(w *Work) bool { return w.Name == name })
	if i < 0 {
		return nil
	}
	return t.Work[i]
}

// Packages names the system packages that the stage installs on a node. Only a first stage installs any.
func (t *Transition) Packages(n *Node) []string {
	if t.Predicted {
		return nil
	}
	return base.Packages(&t.Draft.Cluster, n.Node).Names
}

// Artifacts lists what the stage sends to the machines that were read or are yet to be made.
func (t *Transition) Artifacts() []artifact.Ref {
	var refs []artifact.Ref
	for _, w := range t.Work {
		if !w.Unread() {
			refs = append(refs, artifactsIn(w.Deltas)...)
		}
	}
	return artifact.Distinct(refs)
}

// ArtifactsFor lists all that a blank machine needs for the services.
func ArtifactsFor(services []node.Service) []artifact.Ref {
	return artifactsIn(node.Compare(services, &node.Observed{}, node.AsExpected))
}

func artifactsIn(deltas []node.Delta) []artifact.Ref {
	var refs []artifact.Ref
	for _, d := range deltas {
		for _, program := range d.Programs {
			refs = append(refs, program.Ref)
		}
		refs = append(refs, d.Images...)
	}
	return refs
}
