package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// membershipLimit allows for a learner that has a large database to copy.
const membershipLimit = 10 * time.Minute

// quorumLimit allows for an election, and for the 5 s that etcd wants members to have been in touch.
const quorumLimit = time.Minute

// assignFoundings keeps what each member with a seat was told. The others join one by one, in this order.
// In a new cluster all start together, or only one does where members join by themselves.
func assignFoundings(members []*distro.Node, r *record, joinsItself bool) {
	founded := func(n *distro.Node) bool {
		return r.Nodes[n.Name].Founding.Members != nil && !r.Nodes[n.Name].Founding.Joins
	}
	seated := map[string]string{}
	var unseated []*distro.Node
	for i, n := range members {
		recorded := r.Nodes[n.Name]
		founds := !r.holdsData() && (!joinsItself || i == 0 && !slices.ContainsFunc(members, founded))
		if n.Etcd = recorded.Founding; recorded.HoldsData || founded(n) || founds {
			seated[n.Name] = n.PrivateAddress
		} else {
			unseated = append(unseated, n)
		}
	}
	for _, n := range members {
		if !r.holdsData() {
			n.Etcd = distro.InitialCluster{Members: maps.Clone(seated)}
		}
	}
	for _, n := range unseated {
		seated[n.Name] = n.PrivateAddress
		n.Etcd = distro.InitialCluster{Members: maps.Clone(seated), Joins: true}
	}
}

// joins reports whether the member's etcd is still to get its vote.
func (p *planner) joins(m *member) bool { return m.Etcd.Joins && !p.before.Nodes[m.Name].HoldsData }

func joinStep(name string) string { return nodeStep(name, distro.Etcd+"/join") }

// joinStep gives the member a learner's seat, just before start, which is its etcd's own step.
// Each waits for the one before it to have a vote, and for every member that is down to be back.
func (p *planner) joinStep(m *member, start *plan.Step) plan.Step {
	step := plan.Step{
		ID: joinStep(m.Name), Node: m.Name, Summary: "add to etcd as a learner", After: start.After,
		Changes: []plan.Change{{Action: plan.Create, Subject: "etcd member " + distro.EtcdPeerURL(m.PrivateAddress), Detail: "it gets a vote once it has caught up"}},
		Next:    "see slipway status, then apply again",
		Run: func(ctx context.Context) error {
			return wait.Until(ctx, "etcd to take a learner", quorumLimit, func(ctx context.Context) error { return p.addLearner(ctx, m) })
		},
	}
	if p.distro.Etcd().JoinsItself() {
		step.Summary = "check that etcd can take a member"
	}
	reached := false
	for _, other := range p.members {
		if reached = reached || other == m; p.joins(other) && !reached || !p.joins(other) && !other.serves(distro.Etcd) {
			step.After = append(step.After, other.step(distro.Etcd))
		}
	}
	start.After = []string{step.ID}
	start.Next = fmt.Sprintf("check that %d/tcp is open between the etcd hosts, then apply again; until then the member has no vote and does no harm", distro.EtcdPeerPort)
	return step
}

func (p *planner) addLearner(ctx context.Context, m *member) error {
	council, err := p.convene(ctx, m.Name)
	if err != nil {
		return err
	}
	peerURL := distro.EtcdPeerURL(m.PrivateAddress)
	if _, seated := council.roster.Find(0, peerURL); seated {
		return nil
	}
	if err := errors.Join(council.ailing...); err != nil {
		return err
	}
	// etcd allows one learner. Another is left from a run that was cut short, and has no vote to lose.
	for _, seat := range council.roster {
		if seat.Learner {
			if err := council.any().Remove(ctx, seat.ID); err != nil {
				return err
			}
		}
	}
	// Data from an earlier seat would make etcd refuse to start.
	if err := p.installer(m.Name).Stop(ctx, m.service(distro.Etcd)); err != nil {
		return err
	}
	if err := p.conn(m.Name).Run(ctx, p.distro.Etcd().SetDataAside(m.Node)); err != nil || p.distro.Etcd().JoinsItself() {
		return err
	}
	return council.any().AddLearner(ctx, peerURL)
}

// seat records a member that has become healthy, having promoted it if it is a learner.
// From here on the node itself refuses to start the member without its data.
func (p *planner) seat(ctx context.Context, m *member) error {
	if err := p.conn(m.Name).Run(ctx, host.Command(base.CheckEtcdData(m.service(distro.Etcd).Data)...)); err != nil {
		return err
	}
	return wait.Until(ctx, "etcd to give "+m.Name+" its vote", membershipLimit, func(ctx context.Context) error {
		status, err := p.etcdStatus(ctx, m.Name)
		if err != nil {
			return err
		}
		// The ID is saved before the promotion, since quorum may depend on the member from then on.
		if recorded := p.ledger.read().Nodes[m.Name]; recorded.EtcdID != status.ID || !status.Learner {
			if err := p.ledger.write(ctx, func(r *record) {
				r.edit(m.Name, func(n *nodeRecord) { n.EtcdID, n.HoldsData = status.ID, !status.Learner })
			}); err != nil {
				return wait.Permanent(err)
			}
		}
		if !status.Learner {
			return nil
		}
		council, err := p.convene(ctx, m.Name)
		if err == nil {
			err = errors.Join(council.ailing...)
		}
		if err == nil {
			err = council.any().Promote(ctx, status.ID)
		}
		return errors.Join(errors.New("it is a learner"), err)
	})
}
