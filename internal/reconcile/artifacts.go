package reconcile

import (
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/plan"
)

// newArtifacts lists the artifacts that the stage sends, and of which the state has no digest yet.
func (b *builder) newArtifacts() []artifact.Ref {
	return slices.DeleteFunc(b.Artifacts(), func(ref artifact.Ref) bool { return len(b.Before.Digests[ref.String()]) > 0 })
}

// artifactSteps returns the step that downloads and verifies the stage's artifacts, before any is sent to a node.
func (b *builder) artifactSteps() []plan.Step {
	if b.artifactsID == nil {
		return nil
	}
	step := plan.Step{
		ID: ArtifactsStep, Summary: "download and verify artifacts", Phase: plan.Preparing, Plumbing: true,
		Next: again("check the network or the bundle"),
		Run:  b.run.FetchArtifacts,
	}
	if b.Spec.Offline {
		step.Summary = "verify artifacts in the bundle"
	}
	for _, ref := range b.newArtifacts() {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "digest of " + ref.String()})
	}
	return []plan.Step{step}
}
