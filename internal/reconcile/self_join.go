package reconcile

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// A cloud's worker may join by itself, with a token in its user data. Pods can read that, and whoever has the token can pass
// for any node. So the worker is tainted until the token is gone. A machine deletes its own token once it has joined,
// and these steps delete those that are left.

// needsJoinToken reports whether the stage makes a machine that joins by itself.
func needsJoinToken(t *model.Transition, n *model.Node) bool {
	return t.JoinsAtFirstBoot(n) && n.Status == infra.Absent && t.Stage.Layout.UserData != nil
}

func (b *builder) joinTokenID(w *model.Work) []string {
	return idIf(needsJoinToken(b.Transition, w.Node), NodeStep(w.Name, "invite"))
}

// joinTokenSteps give each such machine a token of its own, once the API takes them.
func (b *builder) joinTokenSteps() []plan.Step {
	var steps []plan.Step
	for _, w := range b.Work {
		if b.joinTokenID(w) == nil {
			continue
		}
		steps = append(steps, plan.Step{
			ID: NodeStep(w.Name, "invite"), Node: w.Name, Summary: "make a join token for the user data",
			// The user data holds the programs' digests.
			After: slices.Concat(b.apiID(), b.artifactsID, b.manifestID(distro.AccessManifest)),
			Changes: []plan.Change{{
				Action: plan.Create, Subject: "join token", Detail: "until it is used, at most " + model.JoinTokenLife.String(),
			}},
			Next: seeStatus,
			Run:  func(ctx context.Context) error { return b.run.CreateJoinToken(ctx, w) },
		})
	}
	return steps
}

// tokenHolders lists the machines that join in this run, and those whose tokens an earlier run left behind.
func (b *builder) tokenHolders() []string {
	var names []string
	for _, token := range cmp.Or(b.API, &model.API{}).Tokens {
		if token.Node != "" {
			names = append(names, token.Node)
		}
	}
	for _, n := range b.Nodes {
		if b.JoinsAtFirstBoot(n) {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (b *builder) revokeID(node string) []string {
	return idIf(slices.Contains(b.tokenHolders(), node), NodeStep(node, "revoke"))
}

func (b *builder) revokeSteps() []plan.Step {
	var steps []plan.Step
	for _, name := range b.tokenHolders() {
		steps = append(steps, plan.Step{
			ID: NodeStep(name, "revoke"), Node: name, Summary: "delete the join token that is in its user data",
			After:   slices.Concat(b.apiID(), b.machineID(name)),
			Changes: []plan.Change{{Action: plan.Revoke, Subject: "join token"}},
			Next:    seeStatus,
			Run:     func(ctx context.Context) error { return b.run.RevokeJoinTokens(ctx, name) },
		})
	}
	return steps
}

func (b *builder) admitID(w *model.Work) []string {
	tainted := b.JoinsAtFirstBoot(w.Node) || kubeobj.Tainted(b.LiveNode(w.Node), distro.Unadopted().Key)
	return idIf(tainted && !w.Leaving, NodeStep(w.Name, "admit"))
}

// admitSteps lift the taint once the token is gone, and all nodes have routes to the worker.
func (b *builder) admitSteps(w *model.Work) []plan.Step {
	if b.admitID(w) == nil {
		return nil
	}
	step := plan.Step{
		ID: NodeStep(w.Name, "admit"), Node: w.Name, Summary: "let pods onto the worker that joined by itself",
		After: slices.Concat(
			b.apiID(), b.everywhereID(distro.NetworkService), b.registerID(w), b.revokeID(w.Name), serviceID(w, distro.Kubelet),
		),
		Changes: []plan.Change{{Action: plan.Update, Subject: "Node " + w.Name, Detail: "the taint " + distro.Unadopted().Key + " is lifted"}},
		Next:    seeStatus,
		Run:     func(ctx context.Context) error { return b.run.Admit(ctx, w) },
	}
	if b.APIIsDown() {
		step.Changes = unverified("Node " + w.Name)
	}
	return []plan.Step{step}
}
