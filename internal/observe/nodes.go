package observe

import (
	"context"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// Nodes reads each running machine with two commands: one for its facts, and one for its files and units.
// A machine that cannot be read within loginLimit is not an error here: the failure goes in its node's Trouble.
func (o *Observer) Nodes(ctx context.Context, inv *model.Inventory, stage model.Stage, loginLimit time.Duration) (*model.Snapshot, error) {
	s, err := o.newSnapshot(ctx, inv, stage, loginLimit)
	if err == nil {
		o.readNodes(ctx, s)
	}
	return s, err
}

// newSnapshot starts a snapshot. It reads the machines' facts, which decide what each should hold, and drafts the cluster.
func (o *Observer) newSnapshot(
	ctx context.Context, inv *model.Inventory, stage model.Stage, loginLimit time.Duration,
) (*model.Snapshot, error) {
	stage.Layout = stage.Layout.Clone()
	layout := stage.Layout
	facts, troubles := wait.Map(layout.Nodes, func(n config.Node) (*hostinfo.Facts, error) {
		if inv.IsSkipped(n.Name) {
			return nil, nil
		}
		return o.facts(ctx, inv, n.Name, layout.Machines[n.Name], loginLimit)
	})
	for i, n := range layout.Nodes {
		machine := layout.Machines[n.Name]
		machine.Facts = facts[i]
		layout.Machines[n.Name] = machine
	}

	s := &model.Snapshot{Spec: o.Spec, Inventory: inv, Before: inv.State, Draft: model.NewDraft(o.Spec, inv, stage)}
	if stage.Restore != nil {
		// etcd starts anew, so what the state said of its members no longer counts.
		s.Before = stage.Patched(inv.State)
	}
	for i, described := range s.Draft.Nodes {
		if inv.IsSkipped(described.Name) {
			continue
		}
		selfJoined := inv.IsSelfJoined(described.Name)
		s.Nodes = append(s.Nodes, &model.Node{
			Node: described, Status: layout.Machines[described.Name].Status, Trouble: troubles[i],
			UserOwned: layout.UserOwned || selfJoined, SelfJoined: selfJoined, Leaving: stage.IsLeaving(described.Name),
		})
	}
	var err error
	s.Manifests, err = s.Draft.Manifests(&s.Draft.Cluster)
	return s, err
}

// facts logs in to a machine and reads its facts, unless the provider has already. It returns nil if the machine does not run.
func (o *Observer) facts(
	ctx context.Context, inv *model.Inventory, name string, machine infra.Machine, limit time.Duration,
) (*hostinfo.Facts, error) {
	switch {
	case machine.Trouble != nil:
		return nil, machine.Trouble
	case machine.Facts != nil || machine.Status != infra.Running:
		return machine.Facts, nil
	}
	if err := o.Remote.AwaitLogin(ctx, name, limit); err != nil {
		return nil, withAdvice(err, inv, name)
	}
	facts, err := o.Remote.Host(name).Facts(ctx)
	if err != nil {
		return nil, err
	}
	return &facts, nil
}

// withAdvice says what to do about a worker that joined by itself and does not answer. No provider can say that.
func withAdvice(err error, inv *model.Inventory, name string) error {
	switch {
	case !inv.IsSelfJoined(name) || fail.HasNext(err):
		return err
	case inv.State.CertsExpired(inv.Now):
		return fail.Refused.Errorf("%w", err).Then("certificates have expired; run slipway certs renew, which goes on without it")
	}
	return fail.Refused.Errorf("%w", err).Then("bring it back; if it is gone for good, run kubectl delete node %s", name)
}

// readNodes renders each node's services, and reads what its machine holds of them.
func (o *Observer) readNodes(ctx context.Context, s *model.Snapshot) {
	eachUntroubled(s.Nodes, func(n *model.Node) (err error) {
		n.Services, n.Certificates, err = s.Draft.Render(n.Node)
		if err == nil && n.Status == infra.Running {
			n.Seen, err = node.Observe(ctx, o.Remote.Host(n.Name), n.Services)
		}
		return err
	})
}

// eachUntroubled calls work in parallel for each node whose Trouble is nil, and stores any failure there.
func eachUntroubled(nodes []*model.Node, work func(*model.Node) error) {
	_ = wait.All(nodes, func(n *model.Node) error {
		if n.Trouble == nil {
			n.Trouble = work(n)
		}
		return nil
	})
}

// CheckState refuses a state that does not descend from the copies that the snapshot's control planes hold.
func (o *Observer) CheckState(s *model.Snapshot) error { return o.compareCopies(s.StateReplicas()) }

func (o *Observer) compareCopies(replicas []*model.Node) error {
	for _, n := range replicas {
		if n.Seen == nil {
			continue
		}
		if err := o.Copies.Compare(n.Name, n.Seen.CopyRevision()); err != nil {
			return err
		}
	}
	return nil
}
