package local

import (
	"context"
	"slices"

	"slipway/internal/plan"
)

// containerSpec is what differs between a machine and the load balancer.
type containerSpec struct {
	suffix, address string
	flags           []string
	// script is the first process. Values reach it only through args.
	script string
	args   []string
}

// containerStep creates or starts a container, according to what was observed.
func (p *Provider) containerStep(id string, spec containerSpec) plan.Step {
	name := p.containerName(spec.suffix)
	step := plan.Step{
		ID:    id,
		After: []string{imageStep, networkStep},
		Next:  "see `" + p.engine.name + " logs " + name + "`, then apply again",
	}
	c, exists := p.found[name]
	switch {
	case !c.hasRun():
		step.Summary = "create container " + name + " at " + spec.address
		step.Changes = []plan.Change{{Action: plan.Create, Subject: "container " + name, Detail: spec.address}}
		step.Run = func(ctx context.Context) error {
			if exists {
				if err := p.engine.change(ctx, p.engine.removeArgs(c)...); err != nil {
					return err
				}
			}
			return p.create(ctx, spec)
		}
	case c.runs():
		step.Run = func(context.Context) error { return nil }
	default:
		verb := "start"
		if c.State.Paused {
			verb = "unpause"
		}
		step.Summary = verb + " container " + name
		step.Changes = []plan.Change{{Action: plan.Start, Subject: "container " + name, Detail: "not running"}}
		step.Run = func(ctx context.Context) error { return p.engine.change(ctx, verb, c.ID) }
	}
	return step
}

func (p *Provider) create(ctx context.Context, spec containerSpec) error {
	image, err := p.imageRef()
	if err != nil {
		return err
	}
	t, err := p.traits()
	if err != nil {
		return err
	}
	var global, quirks []string
	if p.engine.name == podman && t.native && !t.rootless {
		global, quirks = PodmanQuirks()
	}
	return p.engine.change(ctx, slices.Concat(
		global,
		[]string{"run", "--detach", "--pull", "never", "--name", p.containerName(spec.suffix), "--hostname", spec.suffix},
		[]string{"--network", p.networkName(), "--ip", spec.address, "--restart", "unless-stopped"},
		p.labelFlags(), quirks, spec.flags,
		[]string{"--entrypoint", "/bin/sh", image.Image(), "-euc", spec.script, "entry"}, spec.args,
	)...)
}
