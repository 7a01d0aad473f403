package reconcile

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// serviceID names the step that changes a node's service, or the service that has a part of that name.
func serviceID(w *model.Work, service string) []string {
	return idIf(w.Changes(service), NodeStep(w.Name, w.ServiceName(service)))
}

func sendID(w *model.Work, d node.Delta) []string {
	return idIf(len(d.Programs) > 0 && !w.Unread(), NodeStep(w.Name, d.Service.Name+"/send"))
}

// instancesToAwait returns the nodes whose service of that name must be up before it is used: all that have it.
// In a new cluster the first API server is enough.
func (b *builder) instancesToAwait(service string) []*model.Work {
	having := slices.DeleteFunc(slices.Clone(b.Work), func(w *model.Work) bool { return w.Service(service) == nil })
	if service == distro.APIServer && !b.Before.HoldsData() {
		return having[:min(1, len(having))]
	}
	return having
}

// everywhereID names the steps to wait for before the services are used.
func (b *builder) everywhereID(services ...string) []string {
	var ids []string
	for _, service := range services {
		for _, w := range b.instancesToAwait(service) {
			ids = append(ids, serviceID(w, service)...)
		}
	}
	return ids
}

// nodeSteps returns all the work on the nodes that needs no drain.
func (b *builder) nodeSteps() []plan.Step {
	steps := b.moveSteps()
	for _, w := range b.Work {
		steps = append(steps, b.prepareSteps(w)...)
		prepared := slices.Concat(b.preparedID(w), b.certificatesID())
		// A node gets one transfer at a time, so that what others wait for arrives first.
		lastSend := b.artifactsID
		for _, d := range w.Deltas {
			if send := sendID(w, d); send != nil {
				steps = append(steps, plan.After(slices.Concat(prepared, lastSend), b.sendStep(w, d))...)
				lastSend = send
			}
			if len(d.Changes) > 0 && !w.NeedsDrain(d.Service.Name) {
				steps = append(steps, b.serviceSteps(w, d)...)
			}
		}
	}
	return steps
}

func (b *builder) sendStep(w *model.Work, d node.Delta) plan.Step {
	step := plan.Step{
		ID: NodeStep(w.Name, d.Service.Name+"/send"), Node: w.Name, Phase: plan.Preparing, Plumbing: true,
		Next: again("check the machine's free disk space"),
		Run:  func(ctx context.Context) error { return b.run.Send(ctx, w, d.Service.Name) },
	}
	var names []string
	for _, program := range d.Programs {
		name := path.Base(program.Path)
		names = append(names, name)
		step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "staged " + name})
	}
	step.Summary = "send " + strings.Join(names, ", ")
	if len(names) > 3 {
		step.Summary = "send " + names[0] + " and what it runs"
	}
	return step
}

// serviceSteps returns the step that changes the service. For a new etcd member, one that adds it as a learner comes first.
func (b *builder) serviceSteps(w *model.Work, d node.Delta) []plan.Step {
	step, needs := b.serviceStep(w, d), b.serviceNeeds(w, d)
	if !d.Service.Is(distro.Etcd) || !b.JoinsEtcd(w.Node) {
		return plan.After(needs, step)
	}
	step.Next = again(fmt.Sprintf("check that %d/tcp is open between the etcd hosts", distro.EtcdPeerPort)) +
		"; until then the member is a learner, and does not count towards quorum"
	return plan.Sequence(append(plan.After(needs, b.learnerStep(w)), step)...)
}

func (b *builder) serviceStep(w *model.Work, d node.Delta) plan.Step {
	s := d.Service
	step := plan.Step{
		ID: NodeStep(w.Name, s.Name), Node: w.Name, Summary: serviceSummary(w, d), Changes: slices.Clone(d.Changes),
		Effect: b.serviceEffect(w, d),
		Next:   again("fix the cause") + "; `slipway ssh " + w.Name + "` opens a shell there",
		Run:    func(ctx context.Context) error { return b.run.Converge(ctx, w, s.Name) },
	}
	if w.Unread() {
		step.Changes = []plan.Change{{Action: plan.Verify, Subject: s.Name, Detail: plan.Unknown, Basis: s.Revision()}}
	}
	if w.InUse(s.Name) {
		step.Disruption = s.Disruption
	}
	if hook := b.BeforeStart(w, w.Node.Node, s); hook != nil {
		step.Changes = append(step.Changes, hook.Change)
	}
	stopFirst := b.StopFirst(w, s.Name)
	for _, other := range stopFirst {
		step.Changes = append(step.Changes, plan.Change{
			Action: plan.Restart, Subject: other.Name, Detail: "stopped while " + s.Name + " restarts",
		})
	}
	if len(stopFirst) > 0 && s.Name != distro.Etcd {
		step.Disruption += "; " + w.Service(distro.APIServer).Disruption
	}
	return step
}

func serviceSummary(w *model.Work, d node.Delta) string {
	title := d.Service.Title
	switch {
	case w.Unread():
		return "check " + title + ", and repair it if it differs"
	case d.Retired:
		return "stop and remove " + title
	case d.Fresh:
		return "install " + title
	case len(d.Changes) == 1 && d.Changes[0].Action == plan.Start:
		return "start " + title
	}
	return "update " + title
}

// serviceNeeds names the steps that the change of a service waits for, apart from those of earlier phases and its node's drain.
func (b *builder) serviceNeeds(w *model.Work, d node.Delta) []string {
	s := d.Service
	ids := slices.Concat(b.preparedID(w), sendID(w, d), b.restartOrder(w, s), b.moveNeeds(w, s))
	if len(d.Images) > 0 {
		ids = append(ids, b.artifactsID...)
	}
	for _, other := range b.servicesBefore(w, s) {
		// What needs a drain comes after all else, so the others cannot wait for it.
		if w.NeedsDrain(s.Name) || !other.on.NeedsDrain(other.service) {
			ids = append(ids, serviceID(other.on, other.service)...)
		}
	}
	if s.Is(distro.Etcd) {
		ids = append(ids, b.deadMembersID(w)...)
	}
	if s.Is(distro.Kubelet) {
		ids = slices.Concat(ids, b.balancerID(), b.kubeletNeeds(w, s))
	}
	return ids
}

// instance is a service on a node.
type instance struct {
	on      *model.Work
	service string
}

// servicesBefore returns the services that must be healthy before this one changes, on this node and on others.
func (b *builder) servicesBefore(w *model.Work, s *node.Service) []instance {
	var before []instance
	everywhere := slices.Clone(s.Needs)
	for _, name := range s.After {
		before = append(before, instance{w, name})
		if name == distro.APIServer {
			// The API server may be away while etcd restarts. A leader would then exit, and its own change take the blame.
			everywhere = append(everywhere, distro.Etcd)
		}
	}
	for _, name := range everywhere {
		for _, other := range b.instancesToAwait(name) {
			before = append(before, instance{other, name})
		}
	}
	if s.Name == distro.APIServer && !b.Before.HoldsData() {
		before = append(before, b.firstAPIServer(w)...)
	}
	return before
}

// firstAPIServer returns what a new cluster's other API servers wait for.
// Those that start together on an empty etcd race to write the same few hundred objects.
func (b *builder) firstAPIServer(w *model.Work) []instance {
	first := b.instancesToAwait(distro.APIServer)[0]
	switch {
	case first == w:
		return nil
	case b.Spec.Traits.ControllersFirst:
		// kube-proxy's pods, and then DNS, wait for the first controller manager. It starts sooner where nodes share processors.
		return []instance{{first, distro.APIServer}, {first, distro.ControllerManager}}
	}
	return []instance{{first, distro.APIServer}}
}

// kubeletNeeds returns what must be done to a Node before its kubelet starts.
func (b *builder) kubeletNeeds(w *model.Work, kubelet *node.Service) []string {
	if b.Spec.Traits.RegistersNodes {
		// A worker cannot join under the name of a stale Node. A server must start all the same, since it runs the API.
		return idIf(w.IsWorkerOnly() && b.deletesStaleNodes(), staleNodesStep)
	}
	// A kubelet that must itself start the API server cannot wait to be registered there.
	if b.registrations[w.Name].early || slices.Contains(kubelet.Needs, distro.APIServer) {
		return b.registerID(w)
	}
	return nil
}
