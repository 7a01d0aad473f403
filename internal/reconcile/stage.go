package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// builder makes the steps of one stage. Its fields are set before the first step is made, and never change.
type builder struct {
	*model.Transition
	run Runner
	// machines are the provider's steps.
	machines []plan.Step
	// registrations and manifests hold what differs in the API, by the name of the node and of the manifest.
	registrations map[string]registration
	manifests     map[string][]plan.Change
	// artifactsID names the step that fetches the artifacts, if the stage has it.
	artifactsID []string
}

// builtStage is a stage's part of a plan.
type builtStage struct {
	steps []plan.Step
	// leftOver are the add-ons that have no place within the stage.
	leftOver Addons
	// onlyCopies is set if all that the stage does is to bring the copies of the state up to date.
	onlyCopies bool
}

// buildStage returns the stage's steps, in reading order.
func buildStage(t *model.Transition, run Runner, machines []plan.Step, addons Addons) (builtStage, error) {
	if err := checkNames(t); err != nil {
		return builtStage{}, err
	}
	b := &builder{Transition: t, run: run, machines: machines, registrations: registrations(t), manifests: manifestChanges(t)}
	b.artifactsID = idIf(len(b.newArtifacts()) > 0, ArtifactsStep)

	// Each section's steps wait for what they themselves need.
	state, certificates := b.stateSteps(), b.certificateSteps()
	provisioning := slices.Concat(b.artifactSteps(), b.joinTokenSteps(), b.machineSteps())
	inPlace := b.nodeSteps()
	updates := b.rollingUpdates()
	objects := slices.Concat(b.renewedSteps(), b.objectSteps())

	// Essential add-ons come before the first drain, or else before the wait for the nodes.
	var rolling []plan.Step
	if len(updates) > 0 {
		start := slices.Concat(plan.IDs(inPlace), b.balancerID())
		rolling = RollingUpdate(t, run, updates, slices.Concat(start, plan.IDs(addons.Essential)))
		rolling = append(plan.After(start, addons.Essential...), rolling...)
		addons.Essential = nil
	}
	removals := b.deadRemovalSteps(plan.IDs(slices.Concat(inPlace, rolling)))
	work := slices.Concat(provisioning, removals, inPlace, rolling, objects)
	work = append(work, b.cleanupSteps(slices.Concat(certificates, work))...)
	ready, leftOver := b.readySteps(slices.Concat(certificates, work), addons)

	// The phases order the sections, and the stage's opening and closing steps go around them all.
	saving := slices.Concat(state, certificates)
	own := b.inPhases(saving, slices.Concat(b.outageSteps(), work, ready))
	steps := b.withUpkeep(plan.Groups(b.openingSteps(), own, b.closingSteps()))

	final, err := b.finalCopySteps(steps)
	return builtStage{steps: append(steps, final...), leftOver: leftOver, onlyCopies: len(steps) == 0 && len(final) > 0}, err
}

// openingSteps must all have finished before the stage changes anything, its state included.
func (b *builder) openingSteps() []plan.Step {
	var backup, extra []plan.Step
	if b.Stage.BacksUp {
		backup = append(backup, Backup(b.backupsFolder(), b.run.BackUp))
	}
	if b.Stage.OpeningSteps != nil {
		extra = b.Stage.OpeningSteps(b.Transition)
	}
	removals := plan.Sequence(RemovalSteps(b.run, b.Stage.RemoveFirst, b.APIServers())...)
	return plan.Groups(b.pullSteps(), backup, removals, b.restoreOpeningSteps(), extra)
}

func (b *builder) closingSteps() []plan.Step {
	if b.Stage.ClosingSteps == nil {
		return nil
	}
	return b.Stage.ClosingSteps(b.Transition)
}

// backupsFolder says where automatic backups go. A path is left out, since it differs from one checkout to the next.
func (b *builder) backupsFolder() string {
	if cfg := b.Spec.Config; cfg.State.S3 != nil {
		return "in " + cfg.State.S3.BackupsURL(cfg.Name)
	}
	return "in the backups folder under state.path"
}

// Backup returns the step that saves etcd's data and the state as they are when it runs. where says where it goes.
func Backup(where string, run func(context.Context) error) plan.Step {
	return plan.Step{
		ID: BackupStep, Summary: "back up etcd, the keys and the cluster file", Phase: plan.Saving,
		Changes: []plan.Change{{Action: plan.Create, Subject: "encrypted backup", Detail: where}},
		Next:    again("see slipway status and the free disk space"),
		Run:     run,
	}
}

// machineSteps returns the provider's steps. The one for a machine that joins by itself waits for its token.
func (b *builder) machineSteps() []plan.Step {
	var steps []plan.Step
	for _, step := range plan.InPhase(plan.Provisioning, b.machines...) {
		var token []string
		if w := b.WorkOn(step.Node); w != nil && step.ID == infra.MachineStep(w.Name) {
			token = b.joinTokenID(w)
		}
		step.Effect = b.providerEffect(step)
		steps = append(steps, plan.After(token, step)...)
	}
	return steps
}

// machineID names the step after which the machine runs and its identity is recorded.
func (b *builder) machineID(machine string) []string { return b.providerID(infra.MachineStep(machine)) }

func (b *builder) balancerID() []string { return b.providerID(infra.BalancerStep) }

func (b *builder) providerID(id string) []string {
	return idIf(slices.ContainsFunc(b.machines, func(step plan.Step) bool { return step.ID == id }), id)
}

// checkNames fails on a distribution that makes a service or a manifest wait for one that does not exist.
// Such a misspelling would otherwise drop an edge without a word.
func checkNames(t *model.Transition) error {
	known := func(name string) bool {
		return distro.IsStandardService(name) || slices.ContainsFunc(t.Nodes, func(n *model.Node) bool { return n.Service(name) != nil })
	}
	var problems []error
	check := func(who string, names []string, exists func(string) bool) {
		for _, name := range names {
			if !exists(name) {
				problems = append(problems, fmt.Errorf("the distribution makes %s wait for %s, which does not exist", who, name))
			}
		}
	}
	for _, n := range t.Nodes {
		for _, s := range n.Services {
			check(NodeStep(n.Name, s.Name), s.After, func(name string) bool { return n.Service(name) != nil })
			check(NodeStep(n.Name, s.Name), s.Needs, known)
		}
	}
	for _, m := range t.Manifests {
		check(manifestStep(m.Name), m.Needs, known)
		isManifest := func(name string) bool { return model.FindManifest(t.Manifests, name) != nil }
		check(manifestStep(m.Name), idIf(m.After != "", m.After), isManifest)
	}
	return errors.Join(problems...)
}
