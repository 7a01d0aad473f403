package reconcile

import (
	"context"

	"slipway/internal/artifact"
	"slipway/internal/model"
	"slipway/internal/plan"
)

// pullSteps fetch the new versions of the images that nodes run, so that no component is down while it waits for a registry.
func (b *builder) pullSteps() []plan.Step {
	var steps []plan.Step
	for _, w := range b.Work {
		var images []artifact.Ref
		for _, d := range w.Deltas {
			images = append(images, d.Pulls...)
		}
		if len(images) > 0 {
			steps = append(steps, b.pullStep(w, images))
		}
	}
	return steps
}

func (b *builder) pullStep(w *model.Work, images []artifact.Ref) plan.Step {
	step := plan.Step{
		ID: NodeStep(w.Name, "pull"), Node: w.Name, Phase: plan.Preparing, Summary: "pull the new images", Plumbing: true,
		Next: again("check that the node reaches the registry, and that the registry has the image") +
			"; apply any edit of registries or proxy first, by itself",
		Run: func(ctx context.Context) error { return b.run.Pull(ctx, w, images) },
	}
	for _, image := range images {
		step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "image " + image.Image()})
	}
	return step
}
