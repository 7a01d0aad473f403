package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

// invitationLife covers a slow boot and slow downloads.
const invitationLife = time.Hour

// bootsIn reports whether the member's first boot, which joins it to the cluster, is still to end.
// A restore has no API to join, so it installs such a machine like any other.
func (p *planner) bootsIn(m *member) bool {
	return m.Pool.JoinsItself() && !p.stage.restores && (m.status == infra.Absent || m.status == infra.Unpinned)
}

func inviteStep(name string) string { return nodeStep(name, "invite") }

// inviteSteps gives each machine that joins by itself a token of its own, once the API takes them.
func (p *planner) inviteSteps() (steps []plan.Step, _ error) {
	for _, m := range p.members {
		if !p.bootsIn(m) || m.status != infra.Absent || p.stage.layout.UserData == nil {
			continue
		}
		// What user data cannot hold is refused now, and not once half the cluster exists.
		if _, err := p.sampleUserData(p.stage.layout, p.draft, m.Node); err != nil {
			return nil, m.named(err)
		}
		step := plan.Step{
			ID: inviteStep(m.Name), Node: m.Name, Summary: "make a join token for the user data", After: []string{artifactsStep, "addon/" + distro.AccessManifest},
			Changes: []plan.Change{{Action: plan.Create, Subject: "join token", Detail: "until it is used, at most " + invitationLife.String()}},
		}
		step = p.apiStep(step, "a join token", nil)
		step.Run = func(ctx context.Context) error { return p.invite(ctx, m) }
		steps = append(steps, step)
	}
	return steps, nil
}

func (p *planner) invite(ctx context.Context, m *member) error {
	var token kube.Token
	final := p.draft.final(p.ledger.read())
	err := p.withAPI(ctx, "the API to accept a join token", func(ctx context.Context, client api) error {
		// A machine does not join under the name of a Node, such as its predecessor's.
		if err := client.DeleteNode(ctx, m.Name); err != nil {
			return err
		}
		// Without a known predecessor, an earlier token may be that of a server which the cloud does not show yet.
		if p.before.Infra.Machines[m.Name].ID != "" {
			if err := client.RevokeTokens(ctx, m.Name); err != nil {
				return err
			}
		}
		token = kube.NewToken(p.distro.Joining(final).Groups, p.options.Now().Add(invitationLife))
		token.InUserData, token.Node, token.SingleUse = true, m.Name, true
		return client.CreateToken(ctx, token)
	})
	if err != nil {
		return err
	}
	invitation := newInvitation(p.closedToPods(m.Pool), m.Facts.Arch, m.Facts.OS.Family, token, p.digestOf(ctx))
	files, err := p.distro.Joining(final).Files(invitation)
	p.provided.joins.Store(m.Name, infra.JoinConfig{Files: files, Unit: distro.JoinUnit})
	return err
}

// closedToPods returns the pool with a taint that keeps pods off a new machine until its token is gone.
func (c *Cluster) closedToPods(pool *config.Pool) *config.Pool {
	if c.config.Network.CNI == config.CNIBuiltin {
		// Here every worker that joins by itself has that taint already.
		return pool
	}
	closed := *pool
	closed.Taints = append(slices.Clone(pool.Taints), distro.Unadopted())
	return &closed
}

// sampleUserData has stand-ins, of the real size, for the token and for the programs' digests.
func (c *Cluster) sampleUserData(layout *infra.Layout, d *draft, n *distro.Node) ([]byte, error) {
	if !n.Pool.JoinsItself() {
		return layout.UserData(n.Name, infra.JoinConfig{})
	}
	digest := func(ref artifact.Ref) (string, error) {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(ref.String()))), nil
	}
	token := kube.Token{ID: "masked", Secret: "(a join token)"}
	invitation := newInvitation(c.closedToPods(n.Pool), n.Facts.Arch, n.Facts.OS.Family, token, digest)
	files, err := c.distro.Joining(&d.Cluster).Files(invitation)
	if err != nil {
		return nil, err
	}
	return layout.UserData(n.Name, infra.JoinConfig{Files: files, Unit: distro.JoinUnit})
}
