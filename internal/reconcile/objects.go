package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// objectSteps returns the steps that write objects to the API. Only the manifests can differ in a later stage.
func (b *builder) objectSteps() []plan.Step {
	if b.Predicted {
		return b.manifestSteps()
	}
	var nodes []plan.Step
	for _, w := range b.Work {
		nodes = slices.Concat(nodes, b.registerSteps(w), b.admitSteps(w))
	}
	return slices.Concat(nodes, b.manifestSteps(), b.revokeSteps(), b.pauseSteps())
}

// apiID names the steps after which the stage has nothing left to do to etcd and the API servers.
func (b *builder) apiID() []string { return b.everywhereID(distro.Etcd, distro.APIServer) }

// unverified stands for an object that could not be read. It is then checked during the run.
func unverified(subject string) []plan.Change {
	return []plan.Change{{Action: plan.Verify, Subject: subject, Detail: "the API does not answer now"}}
}

// manifestChanges returns what differs in each manifest that slipway applies, by its name.
func manifestChanges(t *model.Transition) map[string][]plan.Change {
	changes := map[string][]plan.Change{}
	for _, m := range t.Manifests {
		switch {
		case m.Watched || t.APIOnly():
		case t.Predicted:
			changes[m.Name] = m.ChangesSince(t.Previous.Manifests)
		case t.API != nil:
			changes[m.Name] = t.API.Drift[m.Name]
		case t.APIIsDown():
			changes[m.Name] = unverified(m.Title)
		default:
			for _, object := range m.Objects {
				changes[m.Name] = append(changes[m.Name], kubeobj.Creation(object))
			}
		}
	}
	return changes
}

func (b *builder) manifestID(name string) []string {
	return idIf(len(b.manifests[name]) > 0, manifestStep(name))
}

func (b *builder) manifestSteps() []plan.Step {
	var steps []plan.Step
	for _, m := range b.Manifests {
		if b.manifestID(m.Name) == nil {
			continue
		}
		steps = append(steps, plan.Step{
			ID: manifestStep(m.Name), Summary: "apply " + m.Title, Changes: b.manifests[m.Name],
			Effect: b.unlessNewCluster("Applies", m.Title), Itemised: b.Before.HoldsData() && !b.APIIsDown(),
			After: slices.Concat(b.apiID(), b.manifestID(m.After), b.everywhereID(m.Needs...)),
			Next:  seeStatus,
			Run:   func(ctx context.Context) error { return b.run.ApplyManifest(ctx, m) },
		})
	}
	return steps
}

// pauseSteps makes the programs in the cluster that reboot nodes follow updates.rebootsPaused.
func (b *builder) pauseSteps() []plan.Step {
	paused := b.Spec.Config.Updates.RebootsPaused
	step := plan.Step{
		ID: rebootsPausedStep, Summary: "let the update operator and kured reboot nodes again", After: b.apiID(),
		Next: seeStatus,
		Run:  b.run.PauseReboots,
	}
	step.Effect = plan.Effect{Verb: "Resumes", Object: "automatic reboots"}
	if paused {
		step.Effect.Verb = "Pauses"
		step.Summary = "keep the update operator and kured from rebooting nodes"
	}
	api := cmp.Or(b.API, &model.API{})
	nodes := map[string]*kubeobj.Node{}
	maps.Copy(nodes, api.Nodes)
	for _, w := range b.Work {
		if w.RunsPods() {
			nodes[w.Name] = b.LiveNode(w.Node)
			step.After = append(step.After, b.registerID(w)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		step.Changes = append(step.Changes, kubeobj.NodePause(name, nodes[name], paused)...)
	}
	step.Changes = append(step.Changes, api.KuredChanges...)
	if len(step.Changes) == 0 {
		return nil
	}
	return []plan.Step{step}
}
