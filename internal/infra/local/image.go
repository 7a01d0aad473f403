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

func (p *Provider) imageRef() (artifact.Ref, error) {
	t, err := p.traits()
	return artifact.Versions{}.Ref(artifact.NodeImage, t.arch), err
}

func (p *Provider) hasImage(ctx context.Context, ref artifact.Ref) (bool, error) {
	id, err := p.engine.output(ctx, "image", "ls", "--quiet", ref.Image())
	return id != "", err
}

func (p *Provider) imageSteps(ctx context.Context) ([]plan.Step, error) {
	ref, err := p.imageRef()
	if err != nil {
		return nil, err
	}
	if present, err := p.hasImage(ctx, ref); present || err != nil {
		return nil, err
	}
	step := plan.Step{
		ID:      imageStep,
		Summary: "build the machine image from Debian's",
		Changes: []plan.Change{{Action: plan.Create, Subject: "image " + ref.Image()}},
		Next:    "check that " + p.engine.name + " can reach the internet, or pass --bundle",
		Run:     func(ctx context.Context) error { return p.buildImage(ctx, ref) },
	}
	if p.Artifacts.HoldsImages() {
		step.Summary, step.Next = "load the machine image from the bundle", "check that "+p.engine.name+" has disk space, then apply again"
		step.Run = func(ctx context.Context) error { return p.loadImage(ctx, ref) }
		err = p.Artifacts.Check(ctx, ref)
	}
	return []plan.Step{step}, err
}

func (p *Provider) buildImage(ctx context.Context, ref artifact.Ref) error {
	return p.engine.run(ctx, bytes.NewReader(artifact.NodeContainerfile()), nil, "build", "--tag", ref.Image(), "-")
}

func (p *Provider) loadImage(ctx context.Context, ref artifact.Ref) error {
	file, err := p.Artifacts.Fetch(ctx, ref)
	if err != nil {
		return err
	}
	archive, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	return p.engine.run(ctx, archive, nil, "load")
}

// AddToBundle implements infra.Bundler with the machine image, for the engine's own architecture.
func (p *Provider) AddToBundle(ctx context.Context, dir string) error {
	if err := p.connect(ctx); err != nil {
		return err
	}
	ref, err := p.imageRef()
	if err != nil {
		return err
	}
	steps, err := p.imageSteps(ctx)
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
	go func() { saved.CloseWithError(p.engine.run(ctx, nil, saved, "save", ref.Image())) }()
	return artifact.AddToBundle(dir, ref, archive)
}
