package local

import (
	"bytes"
	"context"
	"io"
	"os"

	"slipway/internal/artifact"
	"slipway/internal/plan"
)

const imageStep = "infra/image"

// machineImage names the image of the machines, for the engine's architecture.
func (e *engine) machineImage(ctx context.Context) (artifact.Ref, error) {
	info, err := e.info(ctx)
	return artifact.Versions{}.Ref(artifact.NodeImage, info.arch), err
}

// imageSteps returns a step that builds or loads the machine image, or none if the engine has it.
func (p *Provider) imageSteps(ctx context.Context, e *engine) ([]plan.Step, error) {
	ref, err := e.machineImage(ctx)
	if err != nil {
		return nil, err
	}
	id, err := e.output(ctx, "image", "ls", "--quiet", ref.Image())
	if id != "" || err != nil {
		return nil, err
	}
	step := plan.Step{ID: imageStep, Changes: []plan.Change{{Action: plan.Create, Subject: "image " + ref.Image()}}}
	if p.Artifacts.HoldsImages() {
		step.Summary = "load the machine image from the bundle"
		step.Next = "check that " + e.name + " has disk space, then run the command again"
		step.Run = func(ctx context.Context) error { return p.loadImage(ctx, e, ref) }
		return []plan.Step{step}, p.Artifacts.Check(ctx, ref)
	}
	step.Summary = "build the machine image from Debian's"
	step.Next = "check that " + e.name + " can reach the internet, or pass --bundle"
	step.Run = func(ctx context.Context) error {
		return e.run(ctx, bytes.NewReader(artifact.NodeContainerfile()), nil, "build", "--tag", ref.Image(), "-")
	}
	return []plan.Step{step}, nil
}

func (p *Provider) loadImage(ctx context.Context, e *engine, ref artifact.Ref) error {
	file, err := p.Artifacts.Fetch(ctx, ref)
	if err != nil {
		return err
	}
	archive, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	return e.run(ctx, archive, nil, "load")
}

// AddToBundle implements infra.Provider with the machine image, for the engine's own architecture.
func (p *Provider) AddToBundle(ctx context.Context, dir string) error {
	e, err := p.engineFor(ctx, p.Store.Read())
	if err != nil {
		return err
	}
	ref, err := e.machineImage(ctx)
	if err != nil {
		return err
	}
	steps, err := p.imageSteps(ctx, e)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := step.Run(ctx); err != nil {
			return err
		}
	}
	archive, saved := io.Pipe()
	defer func() { _ = archive.Close() }()
	go func() { saved.CloseWithError(e.run(ctx, nil, saved, "save", ref.Image())) }()
	return artifact.AddToBundle(dir, ref, archive)
}
